#include "tools/serve/row_rules.h"

#include <algorithm>

namespace tiercel::serve {
namespace {

// Decides whether a step's output is joined from its rows' own along `axis`, the one axis on which
// its two shapes differ. That is so if position i of that axis reads only the matching position of
// each operand that has rows, and reads the other operands in the same way for every i.
class RowRules {
 public:
  RowRules(std::span<const TracedValue* const> inputs,
           std::span<const std::vector<ShapeInput>> runs, const Dims& output, int axis)
      : inputs_(inputs), runs_(runs), output_(output), axis_(axis) {}

  // So a new operator is not batched until it has a rule.
  bool operator()(const auto& /*op*/) const { return false; }

  bool operator()(const MapOp&) const { return BroadcastsFrom(0); }
  bool operator()(const BitCastOp&) const { return BroadcastsFrom(0); }
  bool operator()(const BroadcastOp&) const { return Broadcasts(0); }

  bool operator()(const MatMulOp&) const {
    const int m = output_.size() - 2;
    return (axis_ == m + 1 ? IsShared(0) : Broadcasts(0)) &&
           (axis_ == m ? IsShared(1) : Broadcasts(1)) && BroadcastsFrom(kFirstEpilogueOperand);
  }
  bool operator()(const BlockMatMulOp&) const { return axis_ < output_.size() - 1 && Weighted(); }
  bool operator()(const ConvOp&) const { return axis_ == 0 && Weighted(); }
  bool operator()(const LocalConvOp&) const { return axis_ == 0 && Weighted(); }
  bool operator()(const PoolOp&) const { return axis_ == 0 && HasRowsOn(0, 0); }
  bool operator()(const GroupNormOp&) const { return axis_ == 0 && HasRowsOn(0, 0); }
  bool operator()(const AttentionOp&) const { return axis_ == 0 && BroadcastsFrom(0); }
  bool operator()(const TreesOp&) const { return axis_ == 0 && HasRowsOn(0, 0) && SharedFrom(1); }
  bool operator()(const LookupOp&) const { return HasRowsOn(0, axis_) && SharedFrom(1); }

  bool operator()(const SoftmaxOp& op) const { return AlongOtherAxis(op.axis); }
  bool operator()(const ResampleOp& op) const { return AlongOtherAxis(op.axis); }
  bool operator()(const TopKOp& op) const { return AlongOtherAxis(op.axis); }
  bool operator()(const ScanOp&) const { return AlongOtherAxis(Axes(1)[0]); }
  bool operator()(const NormOp& op) const { return axis_ < op.axis && AlongOtherAxis(op.axis); }
  bool operator()(const ReduceOp& op) const {
    const int from = inputs_[0]->row_axis;
    const std::vector<int64_t> axes = Axes(1);
    const auto dropped = std::ranges::count_if(axes, [&](int64_t axis) { return axis < from; });
    return from >= 0 && std::ranges::count(axes, from) == 0 && SharedFrom(1) &&
           axis_ == from - (op.keep_dims ? 0 : dropped);
  }

  bool operator()(const TransposeOp& op) const { return HasRowsOn(0, op.permutation[axis_]); }
  // The elements keep their order, so the axes before the rows' must hold as many as they did.
  bool operator()(const ReshapeOp&) const {
    const int from = inputs_[0]->row_axis;
    return from >= 0 && ElementCount(std::span(ShapeOf(0)).first(from)) ==
                            ElementCount(std::span(output_).first(axis_));
  }
  bool operator()(const ConcatOp& op) const {
    return op.axis != axis_ && std::ranges::all_of(inputs_, [&](const auto* input) {
             return input->row_axis == axis_;
           });
  }
  bool operator()(const SliceOp&) const {
    const SliceWalk one = ResolveSlice(runs_[kOneRow]);
    const SliceWalk all = ResolveSlice(runs_[kAllRows]);
    return HasRowsOn(0, axis_) && one.first == all.first && one.steps == all.steps &&
           all.first[axis_] == 0 && all.steps[axis_] == 1;
  }
  bool operator()(const PadOp&) const {
    return HasRowsOn(0, axis_) && SharedFrom(1) && runs_[kOneRow][2].host_values[axis_] == 0;
  }

  bool operator()(const GatherOp& op) const {
    if (op.mode != GatherMode::kSlices) return false;
    const int index_rank = ShapeOf(1).size();
    if (axis_ < op.axis) return HasRowsOn(0, axis_) && IsShared(1);
    if (axis_ < op.axis + index_rank) return IsShared(0) && HasRowsOn(1, axis_ - op.axis);
    return HasRowsOn(0, axis_ - index_rank + 1) && IsShared(1);
  }

 private:
  const Dims& ShapeOf(size_t input) const { return runs_[kOneRow][input].shape; }
  bool IsShared(size_t input) const { return inputs_[input]->row_axis == kShared; }

  bool HasRowsOn(size_t input, int64_t axis) const {
    return axis >= 0 && inputs_[input]->row_axis == axis && ShapeOf(input)[axis] == output_[axis_];
  }

  bool Broadcasts(size_t input) const {
    const int axis = axis_ - (output_.size() - ShapeOf(input).size());
    return IsShared(input) ? axis < 0 || ShapeOf(input)[axis] == 1 : HasRowsOn(input, axis);
  }

  bool AllFrom(size_t first, bool (RowRules::*holds)(size_t) const) const {
    for (size_t input = first; input < inputs_.size(); ++input) {
      if (!(this->*holds)(input)) return false;
    }
    return true;
  }
  bool BroadcastsFrom(size_t first) const { return AllFrom(first, &RowRules::Broadcasts); }
  bool SharedFrom(size_t first) const { return AllFrom(first, &RowRules::IsShared); }

  bool Weighted() const {
    return HasRowsOn(0, axis_) && IsShared(1) && BroadcastsFrom(kFirstEpilogueOperand);
  }
  bool AlongOtherAxis(int64_t axis) const {
    return axis != axis_ && HasRowsOn(0, axis_) && SharedFrom(1);
  }

  std::vector<int64_t> Axes(size_t input) const {
    std::vector<int64_t> axes;
    for (const int64_t axis : runs_[kOneRow][input].host_values)
      axes.push_back(axis < 0 ? axis + ShapeOf(0).size() : axis);
    return axes;
  }

  std::span<const TracedValue* const> inputs_;
  std::span<const std::vector<ShapeInput>> runs_;
  const Dims& output_;  // For one row.
  int axis_;
};

// The axis that is `rows` times as long for all the rows, if nothing else differs.
std::optional<int> GrownAxis(const TracedValue& value, int64_t rows) {
  const Dims& one = value.runs[kOneRow].shape;
  Dims all = value.runs[kAllRows].shape;
  const auto axis = static_cast<int>(std::ranges::mismatch(one, all).in1 - one.begin());
  if (one.size() != all.size() || axis == one.size() || all[axis] % rows != 0) return {};
  all[axis] /= rows;
  return all == one && ElementCount(one) > 0 ? std::optional(axis) : std::nullopt;
}

std::vector<TracedValue> TraceShapeExpr(const ShapeExprOp& op,
                                        std::span<const std::vector<ShapeInput>> runs) {
  TracedValue output = {.type = DType::kInt64};
  for (const int run : {kOneRow, kAllRows}) {
    const Result<ShapeExprValues> values = EvaluateShapeExpr(op, runs[run]);
    if (!values.ok()) return {};
    output.runs[run] = {op.scalar ? Dims() : Dims{values->size()},
                        std::vector(values->begin(), values->end())};
  }
  if (output.runs[kOneRow].integers == output.runs[kAllRows].integers) output.row_axis = kShared;
  return {output};
}

}  // namespace

std::vector<TracedValue> TraceStep(const Op& op, std::span<const TracedValue* const> inputs,
                                   int64_t rows) {
  const Operands operands = OperandsOf(op);
  std::array<std::vector<ShapeInput>, 2> runs;
  for (const int run : {kOneRow, kAllRows}) {
    for (const TracedValue* input : inputs) {
      const Trace& trace = input->runs[run];
      if (std::ssize(runs[run]) >= operands.first_host && !trace.integers) return {};
      runs[run].push_back({input->type, trace.shape});
      if (trace.integers) runs[run].back().host_values = *trace.integers;
    }
  }
  if (const auto* expression = std::get_if<ShapeExprOp>(&op))
    return TraceShapeExpr(*expression, runs);

  const Result<InferredOutputs> one = InferOutputs(op, runs[kOneRow]);
  const Result<InferredOutputs> all = InferOutputs(op, runs[kAllRows]);
  if (!one.ok() || !all.ok()) return {};
  const bool is_shared = !operands.varies && std::ranges::all_of(inputs, [](const auto* input) {
    return input->row_axis == kShared;
  });
  std::vector<TracedValue> outputs;
  for (int i = 0; i < one->size(); ++i) {
    TracedValue output = {(*one)[i].type, {Trace{(*one)[i].shape}, Trace{(*all)[i].shape}}};
    if (is_shared) {
      output.row_axis = kShared;
    } else if (const std::optional<int> axis = GrownAxis(output, rows)) {
      if (std::visit(RowRules(inputs, runs, (*one)[i].shape, *axis), op)) output.row_axis = *axis;
    }
    outputs.push_back(output);
  }
  return outputs;
}

}  // namespace tiercel::serve
