#include "tools/cli/diff/culprits.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "tools/cli/io/terminal.h"
#include "tools/cli/model.h"
#include "tools/cli/workload.h"

namespace tiercel::cli {
namespace {

using Names = std::vector<std::string>;

// Rounding alone seldom raises the error this many times in one step.
constexpr double kJump = 10;
// Each costs a run.
constexpr size_t kMaxKernelsTried = 6;

void SetStep(const Suspect& suspect, const format::Outline& outline, const StepInfo& step,
             Departure& departure) {
  const std::vector<StepInfo>& steps = suspect.outcome.steps;
  departure.step = Report(step, SourcesOf(step, outline));
  departure.index = std::ranges::find_if(steps,
                                         [&](const StepInfo& other) {
                                           return other.first_node == step.first_node &&
                                                  other.is_auxiliary == step.is_auxiliary;
                                         }) -
                    steps.begin();
}

// The sources of the nodes that only one of the graphs has. Those of the operators in the plan are
// preferred, since a view that has moved carries the names of nodes far above it.
Names ChangedSources(const format::Outline& before, const format::Outline& after,
                     const std::vector<StepInfo>& plan) {
  const auto key_of = [](const format::NodeOutline& node) {
    return std::tuple(node.op, node.parameters_hash, node.sources, node.producers.size(),
                      node.weights.size());
  };
  std::map<decltype(key_of({})), int> surplus;
  for (const format::NodeOutline& node : before.nodes) ++surplus[key_of(node)];
  for (const format::NodeOutline& node : after.nodes) --surplus[key_of(node)];
  Names planned;
  Names others;
  for (const format::Outline* graph : {&before, &after}) {
    for (const format::NodeOutline& node : graph->nodes) {
      if (surplus[key_of(node)] == 0) continue;
      Names& names = std::ranges::count(plan, node.op, &StepInfo::op) > 0 ? planned : others;
      for (const std::string& name : node.sources) {
        if (std::ranges::count(names, name) == 0) names.push_back(name);
      }
    }
  }
  return planned.empty() ? others : planned;
}

// The sources of the nodes that depend on these.
std::set<std::string> Downstream(const format::Outline& graph, const Names& sources) {
  std::set<std::string> names;
  std::vector<bool> reached(graph.nodes.size());
  for (size_t i = 0; i < reached.size(); ++i) {
    const format::NodeOutline& node = graph.nodes[i];
    reached[i] = std::ranges::find_first_of(node.sources, sources) != node.sources.end() ||
                 std::ranges::any_of(node.producers, [&](uint32_t k) { return reached[k]; });
    if (reached[i]) names.insert(node.sources.begin(), node.sources.end());
  }
  return names;
}

// The first step that those source nodes went into or, if they were folded away, that uses them.
void FindStep(const Suspect& suspect, const TierFile& imported, Departure& departure) {
  const format::Outline outline = suspect.file.Outline();
  const Names& nodes = departure.rewritten_nodes;
  for (const std::set<std::string>& wanted :
       {std::set<std::string>(nodes.begin(), nodes.end()), Downstream(imported.Outline(), nodes)}) {
    const auto is_wanted = [&](const std::string& name) { return wanted.contains(name); };
    for (const StepInfo& step : suspect.outcome.steps) {
      if (!step.is_auxiliary && std::ranges::any_of(SourcesOf(step, outline), is_wanted))
        return SetStep(suspect, outline, step, departure);
    }
  }
}

// A run that fails counts as infinitely wrong.
double ErrorOf(const Suspect& suspect, const ConvertOptions& converting,
               const ModelOptions& loading) {
  try {
    const TierFile file(suspect.arguments.path, converting);
    return suspect.runner.Run(file, loading).ErrorAgainst(suspect.baseline);
  } catch (const RunFailure& failure) {
    if (failure.code() == TIERCEL_OUT_OF_MEMORY) throw;
    return INFINITY;
  }
}

// In order: those at which the error leaps, up to the first that is past the tolerance.
std::vector<const StepError*> Suspicious(const std::vector<StepError>& errors, double tolerance) {
  std::vector<const StepError*> steps;
  double before = tolerance / (kJump * kJump);
  for (const StepError& step : errors) {
    if (step.error > kJump * before || step.error > tolerance) steps.push_back(&step);
    if (step.error > tolerance) break;
    before = std::max(before, step.error);
  }
  return steps;
}

// Whether the step is far nearer to the recording without that kernel.
bool IsCuredWithout(const Suspect& suspect, const Recording& recording, const StepError& bad,
                    const ModelOptions& without) {
  const auto last_node = [](const StepInfo& step) { return step.first_node + step.node_count; };
  bool ran = false;
  for (const StepError& again : suspect.runner.Compare(suspect.file, without, recording)) {
    if (last_node(again.step) != last_node(bad.step)) continue;
    if (!(again.error < bad.error / kJump)) return false;
    ran = true;
  }
  return ran;
}

}  // namespace

ModelOptions OnReferenceKernels() { return {.precision = "fp32", .disabled_kernels = {"*"}}; }

Departure BlameRewrite(const Suspect& suspect, const TierFile& imported) {
  Progress progress("Bisecting the rewrites");
  progress(0, 0);
  Names rewrites;
  ConvertOptions converting = ConvertOptionsOf(suspect.arguments);
  converting.fp32_nodes.clear();
  converting.on_rewrite = [&](const char* name) { rewrites.emplace_back(name); };
  ConvertToBytes(suspect.arguments.path, converting);
  converting.on_rewrite = {};
  if (rewrites.empty()) return {};

  // The fast kernels will do, unless they are wrong too.
  ModelOptions loading = {.precision = "fp32", .threads = suspect.arguments.threads};
  if (suspect.runner.Run(imported, loading).ErrorAgainst(suspect.baseline) > suspect.tolerance)
    loading = OnReferenceKernels();
  size_t good = 0;
  size_t bad = rewrites.size();
  for (size_t round = 0; bad - good > 1; ++round) {
    progress(round, std::bit_width(rewrites.size()));
    converting.rewrite_limit = good + (bad - good) / 2;
    (ErrorOf(suspect, converting, loading) > suspect.tolerance ? bad : good) =
        converting.rewrite_limit;
  }

  const auto graph_after = [&](size_t count) {
    converting.rewrite_limit = count;
    return count == 0 ? imported.Outline() : TierFile(suspect.arguments.path, converting).Outline();
  };
  Departure departure = {.cause = Cause::kRewrite,
                         .culprit = rewrites[bad - 1],
                         .rewritten_nodes = ChangedSources(graph_after(good), graph_after(bad),
                                                           suspect.outcome.steps)};
  FindStep(suspect, imported, departure);
  converting.rewrite_limit = 0;
  converting.disabled_rewrites.push_back(departure.culprit);
  departure.error_without = ErrorOf(suspect, converting, ModelOptionsOf(suspect.arguments));
  return departure;
}

Departure BlameKernel(const Suspect& suspect, const Recording& recording, bool in_fp16) {
  const ModelOptions loading = ModelOptionsOf(suspect.arguments);
  const std::vector<StepError> errors = suspect.runner.Compare(suspect.file, loading, recording);
  const std::vector<const StepError*> suspicious = Suspicious(errors, suspect.tolerance);
  const auto blame = [&](Cause cause, const StepError& step) {
    Departure departure = {.cause = cause, .step_error = step.error};
    SetStep(suspect, suspect.file.Outline(), step.step, departure);
    return departure;
  };
  if (suspicious.empty()) return {};
  const StepError& last = *suspicious.back();
  if (in_fp16 && last.overflowed) return blame(Cause::kOverflow, last);

  size_t tried = 0;
  for (const StepError* step : suspicious) {
    for (const std::string& kernel : step->kernels) {
      if (kernel.starts_with("reference") || ++tried > kMaxKernelsTried) continue;
      ModelOptions without = loading;
      without.disabled_kernels.push_back(kernel);
      if (!IsCuredWithout(suspect, recording, *step, without)) continue;
      const double error = suspect.runner.Run(suspect.file, without).ErrorAgainst(suspect.baseline);
      // A kernel that merely rounds more than the next is not what spoils the outputs.
      if (step->error <= suspect.tolerance && error > suspect.tolerance) continue;
      Departure departure = blame(Cause::kKernel, *step);
      departure.culprit = kernel;
      departure.error_without = error;
      return departure;
    }
  }
  return last.error > suspect.tolerance ? blame(Cause::kRounding, last) : Departure();
}

}  // namespace tiercel::cli
