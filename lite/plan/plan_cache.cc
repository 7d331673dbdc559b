#include "lite/plan/plan_cache.h"

#include <algorithm>

namespace tiercel::lite {

Plan* PlanCache::Find(std::span<const int64_t> key) {
  auto* found = std::ranges::find_if(
      entries_, [&](const Owned<Entry>& entry) { return std::ranges::equal(entry->key, key); });
  if (found == entries_.end()) return nullptr;
  std::rotate(entries_.begin(), found, found + 1);
  return entries_[0]->plan.get();
}

Status PlanCache::Insert(std::span<const int64_t> key, Owned<Plan> plan) {
  TIERCEL_ASSIGN(Owned<Entry> entry,
                 MakeOwned<Entry>(host_, Vector<int64_t>(host_), std::move(plan)));
  TIERCEL_TRY(entry->key.Resize(key.size()));
  std::ranges::copy(key, entry->key.begin());
  TIERCEL_TRY(entries_.Append(std::move(entry)));
  std::rotate(entries_.begin(), entries_.end() - 1, entries_.end());
  return {};
}

}  // namespace tiercel::lite
