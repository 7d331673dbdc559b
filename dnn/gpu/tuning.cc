#include "dnn/gpu/tuning.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace tiercel::gpu {

Tuning::Tuning(const KernelCache& cache, int multiprocessors, Allocator& host)
    : cache_(cache), host_(host), choices_(host) {
  std::snprintf(name_, sizeof(name_), "tuning for %d", multiprocessors);
  Read();
}

Tuning::Choice* Tuning::Find(uint64_t key) const {
  Choice* found = std::ranges::find(choices_, key, &Choice::key);
  return found == choices_.end() ? nullptr : found;
}

int Tuning::Choose(uint64_t key, int count) {
  const MutexLock lock(mutex_);
  const Choice* known = Find(key);
  const int chosen = known != nullptr && known->count == count ? known->chosen : 0;
  if (survey_ != nullptr && count > 1 &&
      std::ranges::find(*survey_, key, &Choice::key) == survey_->end()) {
    // Without the memory, this step goes untuned.
    static_cast<void>(survey_->Append({key, count, chosen}));
  }
  return chosen;
}

Status Tuning::Set(const Choice& choice) {
  const MutexLock lock(mutex_);
  Choice* known = Find(choice.key);
  if (known == nullptr) return choices_.Append(choice);
  *known = choice;
  return {};
}

Status Tuning::Decide(Choice choice, FunctionRef<Result<double>()> measure,
                      FunctionRef<void()> advance) {
  const auto time = [&](int candidate) -> Result<double> {
    TIERCEL_TRY(Set({choice.key, choice.count, candidate}));
    Result<double> measured = measure();
    TIERCEL_TRY(Set(choice));
    return measured;
  };
  TIERCEL_ASSIGN(double best, time(choice.chosen));
  for (int candidate = 0; candidate < choice.count; ++candidate) {
    advance();
    if (candidate == choice.chosen) continue;
    TIERCEL_ASSIGN(double challenger, time(candidate));
    // A GPU's clock drifts as it warms, so a winner must also win two fresh comparisons.
    for (int again = 0; again < 2 && challenger < best; ++again) {
      TIERCEL_ASSIGN(best, time(choice.chosen));
      TIERCEL_ASSIGN(challenger, time(candidate));
    }
    if (challenger >= best) continue;
    best = challenger;
    choice.chosen = candidate;
  }
  return Set(choice);
}

Status Tuning::Search(FunctionRef<Result<double>()> measure,
                      FunctionRef<void(size_t, size_t)> report) {
  const MutexLock one_search(search_mutex_);
  Vector<Choice> met(host_);
  const auto survey_into = [&](Vector<Choice>* list) {
    const MutexLock lock(mutex_);
    survey_ = list;
  };
  survey_into(&met);
  Status surveyed = measure().status();
  survey_into(nullptr);
  TIERCEL_TRY(std::move(surveyed));

  size_t done = 0;
  size_t total = 0;
  for (const Choice& choice : met) total += choice.count;
  for (const Choice& choice : met) {
    TIERCEL_TRY(Decide(choice, measure, [&] { report(done++, total); }));
  }
  Write();
  report(total, total);
  return {};
}

void Tuning::Read() {
  const Buffer kept = cache_.Find(name_, host_);
  // What follows the list is shorter than an entry.
  for (size_t end = sizeof(Choice); end <= kept.size(); end += sizeof(Choice)) {
    Choice choice = {};
    std::memcpy(&choice, kept.data() + end - sizeof(Choice), sizeof(Choice));
    const bool fresh = choice.chosen >= 0 && choice.chosen < choice.count && !Find(choice.key);
    if (fresh && !choices_.Append(choice).ok()) return;
  }
}

void Tuning::Write() {
  const MutexLock lock(mutex_);
  Read();  // Other processes may have tuned other models meanwhile.
  cache_.Keep(name_, std::as_bytes(std::span(choices_)), host_);
}

}  // namespace tiercel::gpu
