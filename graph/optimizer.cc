#include "graph/optimizer.h"

#include <algorithm>

#include "graph/ir/verifier.h"
#include "graph/named_steps.h"
#include "graph/passes/driver.h"
#include "graph/passes/precision.h"
#include "graph/passes/rules.h"
#include "graph/passes/schedule.h"

namespace tiercel::graph {
namespace {

// kWiden comes when no attention is left to recognise. kMerge is the part of kFuse that changes
// weights, for those who stop before fusing.
enum Phase : uint8_t { kSimplify = 1, kLayout = 2, kFuse = 4, kMerge = 8, kWiden = 16 };
constexpr int kUnfused = kSimplify | kLayout;
constexpr int kAlways = kUnfused | kFuse | kMerge;

struct PhasedRule {
  Rule rule;
  int phases;
};

constexpr Rule kRoundSum = {"round_sum", RoundSum};

// Within a phase, the first rule that applies to a node wins.
constexpr PhasedRule kRules[] = {
    {{"refine_facts", RefineFacts}, kAlways},
    {{"fold_shapes", FoldShapes}, kAlways},
    {{"drop_identity", DropIdentity}, kAlways},
    {{"merge_twins", EliminateCommonSubexpression}, kAlways},
    {{"fold_constants", FoldConstants}, kAlways},
    {{"dequantize_weights", DequantizeWeights}, kLayout | kFuse},
    {{"merge_views", MergeViews}, kAlways},
    {{"inline_if", InlineIf}, kAlways},
    {{"trim_regions", TrimRegions}, kAlways},
    {{"split_map", SplitMap}, kUnfused},
    {{"sink_broadcast", SinkBroadcast}, kUnfused},
    {{"simplify_arithmetic", SimplifyArithmetic}, kUnfused},
    {kRoundSum, kUnfused},
    {{"gather_as_view", GatherAsView}, kUnfused},
    {{"share_table", ShareTable}, kSimplify},
    {{"compare_indices", CompareIndices}, kUnfused},
    {{"recognize_activation", RecognizeActivation}, kUnfused},
    {{"recognize_log_softmax", RecognizeLogSoftmax}, kUnfused},
    {{"recognize_norm", RecognizeNorm}, kUnfused},
    {{"absorb_norm_affine", AbsorbNormAffine}, kUnfused},
    {{"drop_widening", DropWidening}, kUnfused},
    {{"recognize_attention", RecognizeAttention}, kUnfused},
    {{"shrink_mask", ShrinkMask}, kUnfused},
    {{"share_heads", ShareHeads}, kUnfused},
    {{"recognize_causal", RecognizeCausal}, kUnfused},
    {{"recognize_dequantize", RecognizeDequantize}, kSimplify},
    {{"sink_dequantize", SinkDequantize}, kSimplify},
    {{"drop_sign", DropSign}, kSimplify},
    {{"cancel_requantize", CancelRequantize}, kUnfused},
    {{"multiply_quantized", MultiplyQuantized}, kSimplify},
    {{"absorb_pad", AbsorbPad}, kLayout},
    {{"sink_transpose", SinkTranspose}, kLayout},
    {{"hoist_slice", HoistSlice}, kLayout},
    {{"sink_concat", SinkConcat}, kLayout},
    {{"fold_into_weights", FoldIntoWeights}, kLayout},
    {{"widen_scores", WidenScores}, kWiden},
    {{"merge_siblings", MergeSiblings}, kFuse | kMerge},
    {{"fuse_epilogue", FuseEpilogue}, kFuse},
    {{"fuse_integer_epilogue", FuseIntegerEpilogue}, kFuse},
    {{"merge_quantized_siblings", MergeQuantizedSiblings}, kFuse},
    {{"fuse_maps", FuseMaps}, kFuse},
    {{"swap_halves", SwapHalves}, kFuse},
    {{"fuse_halves", FuseHalves}, kFuse},
    {{"sink_map", SinkMap}, kFuse},
    {{"hoist_quantize", HoistQuantize}, kFuse},
    {{"hoist_transpose", HoistTranspose}, kFuse},
    {{"nest_concat", NestConcat}, kFuse},
    {{"pad_channels", PadChannels}, kFuse},
    {{"merge_repeats", MergeRepeats}, kFuse},
    {{"map_while_shuffling", MapWhileShuffling}, kFuse},
};
constexpr std::string_view kOrderForMemory = "order_for_memory";
constexpr std::string_view kMarkGroups = "mark_groups";

// Exported models take about three rewrites a node. Should rules ever undo each other, this ends
// it, with a graph that is still right.
constexpr int64_t kMaxStepsPerNode = 200;

bool IsEnabled(const OptimizeOptions& options, std::string_view name) {
  return options.optimize && std::ranges::count(options.disabled_rules, name) == 0;
}

Status CheckRuleNames(const OptimizeOptions& options) {
  const std::vector<std::string_view> names = RuleNames();
  for (const std::string& name : options.disabled_rules) {
    if (std::ranges::count(names, name) != 0) continue;
    std::string all;
    for (const std::string_view known : names) all.append(all.empty() ? "" : ", ").append(known);
    return Error(StatusCode::kInvalidArgument, "no optimizer rule is named '%s'; the rules are %s",
                 name.c_str(), all.c_str());
  }
  return {};
}

Status Rewrite(Graph& graph, const OptimizeOptions& options, std::initializer_list<Phase> phases) {
  const int64_t limit =
      options.step_limit >= 0 ? options.step_limit : kMaxStepsPerNode * graph.node_count();
  Driver driver = {graph, limit, options.verify_each_step, options.trace};
  for (const Phase phase : phases) {
    std::vector<Rule> rules;
    for (const auto& [rule, own] : kRules) {
      if ((own & phase) != 0 && IsEnabled(options, rule.name)) rules.push_back(rule);
    }
    TIERCEL_TRY(driver.RunToFixedPoint(rules));
    TIERCEL_TRY(Verify(graph));
  }
  if (options.verify_each_step && options.step_limit < 0 && driver.steps_left == 0) {
    return Error(StatusCode::kInternal, "the optimizer's rules reach no fixed point");
  }
  return {};
}

}  // namespace

Status Optimize(Graph& graph, const OptimizeOptions& options) {
  TIERCEL_TRY(CheckRuleNames(options));
  if (options.optimize) {
    TIERCEL_TRY(Rewrite(graph, options, {kSimplify, kLayout, kWiden, kFuse}));
  } else {
    // The CPU keeps 16-bit temporaries as float32 between steps too.
    Driver driver = {graph, graph.node_count(), options.verify_each_step, options.trace};
    TIERCEL_TRY(driver.RunToFixedPoint({&kRoundSum, 1}));
  }
  EraseDeadNodes(graph.main());
  MarkFp32Steps(graph);
  TIERCEL_TRY(KeepInFp32(graph, options.keep_fp32));
  if (IsEnabled(options, kOrderForMemory)) OrderForMemory(graph.main());
  if (IsEnabled(options, kMarkGroups)) MarkGroups(graph.main());
  return Verify(graph);
}

Status Simplify(Graph& graph, const OptimizeOptions& options) {
  TIERCEL_TRY(CheckRuleNames(options));
  TIERCEL_TRY(Rewrite(graph, options, {kSimplify, kLayout, kMerge}));
  EraseDeadNodes(graph.main());
  return {};
}

std::vector<std::string_view> RuleNames() {
  std::vector<std::string_view> names;
  for (const PhasedRule& entry : kRules) names.push_back(entry.rule.name);
  names.insert(names.end(), {kOrderForMemory, kMarkGroups});
  return names;
}

}  // namespace tiercel::graph
