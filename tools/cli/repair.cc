#include "tools/cli/repair.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>

#include "tools/cli/io/terminal.h"
#include "tools/cli/model.h"
#include "tools/cli/tier_file.h"

namespace tiercel::cli {
namespace {

// Half of float16's largest value, since other inputs will reach further than the samples.
constexpr float kLimit = 32752;

// Infinities lose nothing in 16 bits.
float LargestFinite(const Tensor& tensor, bool count_negative) {
  if (!tensor || tensor.type() != TIERCEL_FLOAT32) return 0;
  float largest = 0;
  for (const float x : std::span(tensor.data<float>(), tensor.element_count())) {
    if (std::isfinite(x)) largest = std::max(largest, count_negative ? std::abs(x) : x);
  }
  return largest;
}

float LargestOperand(const StepInfo& step, const std::vector<Tensor>& inputs,
                     const std::vector<Tensor>& outputs) {
  constexpr size_t kMaskOfAttention = 3;
  float largest = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    // What a mask hides stays hidden at minus infinity.
    const bool masked = step.op == "Softmax" || (step.op == "Attention" && i == kMaskOfAttention);
    largest = std::max(largest, LargestFinite(inputs[i], !masked));
  }
  for (const Tensor& output : outputs) largest = std::max(largest, LargestFinite(output, true));
  return largest;
}

struct Ranges {
  format::Outline outline;
  std::map<uint32_t, float> largest;  // For each node that ran.
  size_t samples = 0;
};

// Groups are off, since a GPU may store what passes between their members.
Ranges Measure(const CommonOptions& common, bool with_epilogues, Progress& progress) {
  ConvertOptions converting = ConvertOptionsOf(common.model);
  converting.disabled_rewrites.emplace_back("mark_groups");
  if (!with_epilogues) converting.disabled_rewrites.emplace_back("fuse_epilogue");
  const TierFile file(common.model.path, converting);
  Ranges ranges = {file.Outline(), {}};
  const auto observe = [&](const StepInfo& step, const auto& inputs, const auto& outputs) {
    // A copy that feeds a kernel says nothing that the kernel's own inputs do not.
    if (step.node_count == 0 ||
        (step.is_auxiliary && ranges.outline.nodes[step.first_node].op != "Concat"))
      return;
    float& largest = ranges.largest[step.first_node];
    largest = std::max(largest, LargestOperand(step, inputs, outputs));
  };
  const Model model = file.Load({.precision = "fp32", .observe = observe});
  const std::vector<TensorInfo> inputs = DescribeInputs(model, common.inputs);
  const InputFiles files(inputs, common.inputs, common.image);
  ranges.samples = files.run_count();
  Session session(model);
  for (size_t run = 0; run < ranges.samples; ++run) {
    progress(run + (with_epilogues ? 0 : ranges.samples), 2 * ranges.samples);
    const std::vector<Feed> feeds = files.Load(run);
    RequireEveryInput(inputs, feeds);
    NamedTensors outputs;
    RunOnFeeds(session, feeds, ToTensors(model, feeds), outputs);
  }
  return ranges;
}

}  // namespace

RepairReport FindOverflows(const CommonOptions& common) {
  Progress progress("Measuring ranges");
  const Ranges fused = Measure(common, true, progress);
  // A kernel that declines an epilogue stores the accumulators before it.
  const Ranges unfused = Measure(common, false, progress);

  std::map<std::string, float> overflows;
  for (const Ranges* ranges : {&fused, &unfused}) {
    for (const auto& [index, largest] : ranges->largest) {
      const format::NodeOutline& node = ranges->outline.nodes[index];
      if (largest <= kLimit || node.keep_fp32 || node.sources.empty()) continue;
      overflows[node.sources[0]] = std::max(overflows[node.sources[0]], largest);
    }
  }
  RepairReport report = {.samples = fused.samples, .steps = fused.largest.size()};
  std::set<std::string> listed;
  for (const auto& [index, largest] : fused.largest) {
    const format::NodeOutline& node = fused.outline.nodes[index];
    const auto overflows_in = [&](const std::string& name) { return overflows.contains(name); };
    const auto source = std::ranges::find_if(node.sources, overflows_in);
    if (node.keep_fp32 || source != node.sources.end()) ++report.fp32_steps;
    if (!node.keep_fp32 && source != node.sources.end() && listed.insert(*source).second)
      report.overflows.push_back({*source, node.op, overflows[*source]});
  }
  return report;
}

}  // namespace tiercel::cli
