#include "dnn/testing/checker.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <list>

#include "dnn/testing/sample.h"
#include "dnn/testing/trial.h"

namespace tiercel::check {
namespace {

// Enough to keep a device's compiler threads busy, with little memory held at once.
constexpr size_t kBatchSize = 32;

struct Accepted {
  std::unique_ptr<Trial> trial;
  std::string algorithm;
  Report* report;
};

void Record(const Status& status, const std::string& culprit, Report& report) {
  if (!status.ok()) report.failures.push_back(culprit + ": " + status.message());
}

template <class Entry>
void Offer(Device& device, Sample& sample, const Entry& algorithm, Report& report,
           std::vector<Accepted>& accepted) {
  auto trial = std::make_unique<Trial>(device, sample);
  const Prepared& prepared = trial->Prepare(algorithm);
  Record(prepared.failure, algorithm.name, report);
  if (prepared.declined != nullptr) report.declined[algorithm.name] = prepared.declined;
  if (prepared.kernel == nullptr) return;
  report.accepted.emplace_back(algorithm.name);
  accepted.push_back({std::move(trial), algorithm.name, &report});
}

// For a slow tool that watches kernels, TIERCEL_CHECK_LAUNCHES=N launches each algorithm once and
// compares nothing. Where more than N accept a case, it takes N that are evenly spread.
bool IsLaunched(const Case& one, const Report& report, const std::string& algorithm) {
  const char* setting = std::getenv("TIERCEL_CHECK_LAUNCHES");
  if (setting == nullptr) return true;
  const size_t most = std::stoul(setting);
  const size_t count = report.accepted.size();
  const size_t place = std::ranges::find(report.accepted, algorithm) - report.accepted.begin();
  return (place + std::hash<std::string>()(one.name) % count) * most % count < most;
}

}  // namespace

void Checker::RunBatch(std::span<const Case> cases, Stream* stream, std::span<Report> reports) {
  std::list<Sample> samples;
  std::vector<Accepted> accepted;
  for (size_t i = 0; i < cases.size(); ++i) {
    Result<Sample> made = Sample::Make(cases[i]);
    Record(made.status(), "the case is invalid", reports[i]);
    if (!made.ok()) continue;
    Sample& sample = samples.emplace_back(*std::move(made));
    for (const Algorithm& algorithm : device_.algorithms()) {
      if (cases[i].group || algorithm.op_id != IdOf(cases[i].steps[0].op())) continue;
      Offer(device_, sample, algorithm, reports[i], accepted);
    }
    for (const GroupAlgorithm& algorithm : device_.group_algorithms()) {
      if (cases[i].group == algorithm.kind) Offer(device_, sample, algorithm, reports[i], accepted);
    }
  }
  const Status finished = device_.FinishPreparing();
  Record(finished, "preparing this case or one of the next", reports[0]);
  for (const auto& [trial, algorithm, report] : accepted) {
    ++accepted_[algorithm];
    if (finished.ok() && stream != nullptr &&
        IsLaunched(cases[report - reports.data()], *report, algorithm)) {
      Record(trial->Check(*stream, algorithm), algorithm, *report);
    }
  }
}

std::vector<Report> Checker::Run(std::span<const Case> cases) {
  std::vector<Report> reports(cases.size());
  Owned<Stream> stream;
  const Status entered = [&]() -> Status {
    if (mode_ == Mode::kPrepareOnly) return {};
    TIERCEL_ASSIGN(stream, device_.NewStream(nullptr));
    return stream->Enter();
  }();
  for (Report& report : reports) Record(entered, "opening a stream", report);
  if (!entered.ok()) return reports;
  for (size_t first = 0; first < cases.size(); first += kBatchSize) {
    const size_t count = std::min(kBatchSize, cases.size() - first);
    RunBatch(cases.subspan(first, count), stream.get(), std::span(reports).subspan(first, count));
  }
  if (stream) stream->Leave();
  return reports;
}

std::vector<Report> Checker::Expect(std::span<const Case> cases) {
  std::vector<Report> reports = Run(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    for (const std::string& failure : reports[i].failures) {
      ADD_FAILURE() << NameOf(cases[i].steps[0].op()) << " '" << cases[i].name << "' in "
                    << NameOf(cases[i].precision) << ", " << failure;
    }
  }
  return reports;
}

Report Checker::Expect(const Case& one) { return Expect(std::span(&one, 1))[0]; }

std::vector<std::string> Checker::Unexercised(const std::string& prefix) const {
  std::vector<std::string> names;
  for (const Algorithm& algorithm : device_.algorithms()) names.emplace_back(algorithm.name);
  for (const GroupAlgorithm& group : device_.group_algorithms()) names.emplace_back(group.name);
  std::erase_if(names, [&](const std::string& name) {
    return !name.starts_with(prefix) || accepted_.contains(name);
  });
  return names;
}

}  // namespace tiercel::check
