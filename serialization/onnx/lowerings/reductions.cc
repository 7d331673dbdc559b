#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// The axes and form of the Reduce operators.
class Reducer {
 public:
  explicit Reducer(Node& node, int64_t axes_input_since = 18)
      : keep_dims_(node.Flag("keepdims", true)), axes_(ReadAxes(node, axes_input_since)) {}

  Tensor operator()(ReduceKind kind, Tensor x) const { return Reduce(kind, x, keep_dims_); }
  Tensor Reduce(ReduceKind kind, Tensor x, bool keep_dims) const {
    return x.emit().Add(ReduceOp{kind, keep_dims}, {x, axes_});
  }
  Tensor axes() const { return axes_; }
  // For a tensor whose reduced axes have size 1, the form of a result.
  Tensor Shaped(Tensor x) const { return keep_dims_ ? x : Squeezed(x, axes_); }

 private:
  static Tensor ReadAxes(Node& node, int64_t since) {
    const std::optional<Tensor> axes = node.ListOrInput("axes", since, 1);
    const bool none_means_none = node.Flag("noop_with_empty_axes");
    Emitter& emit = node.emit();
    if (axes && (none_means_none || axes->rank() == 0 || axes->KnownDim(0).value_or(0) > 0))
      return *axes;
    if (!axes || axes->KnownDim(0))
      return emit.List(Range(0, none_means_none ? 0 : node.Input(0).rank()));
    // Only the run knows whether the list is empty, and so stands for all axes.
    const Tensor implied = Select(Equal(axes->Dim(0), 0), node.Input(0).Shape().Dim(0), 0);
    return emit.Join({*axes, emit.Iota(implied)});
  }

  bool keep_dims_;
  Tensor axes_;
};

template <ReduceKind kKind, int kAxesInputSince = 18>
void Plain(Node& node) {
  node.Output(Reducer(node, kAxesInputSince)(kKind, node.Input(0)));
}

// For a reduction of several steps. Those with kReal leave the integers on the way.
template <Tensor (*kFormula)(const Reducer&, Tensor), bool kReal>
void Composite(Node& node) {
  const Tensor x = node.Input(0);
  const Tensor wide = kReal && !IsFloat(x.type()) ? x.Cast(kFloat64) : Widened(x);
  node.Output(kFormula(Reducer(node), wide).Cast(x.type()));
}

Tensor L1(const Reducer& reduce, Tensor x) { return reduce(ReduceKind::kSum, Apply(kAbs, x)); }
Tensor SumSquare(const Reducer& reduce, Tensor x) { return reduce(ReduceKind::kSum, x * x); }
Tensor L2(const Reducer& reduce, Tensor x) { return Apply(kSqrt, SumSquare(reduce, x)); }
Tensor LogSum(const Reducer& reduce, Tensor x) { return Apply(kLog, reduce(ReduceKind::kSum, x)); }

// The squares of integers and of float16 values cannot leave the range of the wider type.
void ReduceL2(Node& node) {
  const DType type = node.Input(0).type();
  if (!IsFloat(type) || type == kFloat16) return Composite<L2, true>(node);
  const Reducer reduce(node);
  const Tensor x = Widened(node.Input(0));
  const Tensor unit = UnitOf(x, reduce.axes());
  node.Output((L2(reduce, x / unit) * reduce.Shaped(unit)).Cast(type));
}

Tensor LogSumExp(const Reducer& reduce, Tensor x) {
  const Tensor top = reduce.Reduce(ReduceKind::kMax, x, true);
  const Tensor shift = Select(Apply(kAbs, top) < INFINITY, top, 0);
  return LogSum(reduce, Apply(kExp, x - shift)) + reduce(ReduceKind::kMax, shift);
}

template <bool kSmallest>
void Arg(Node& node) {
  const Tensor x = node.Input(0);
  const int axis = node.Axis(x, 0);
  const Tensor index = ArgExtreme(x, axis, kSmallest, node.Flag("select_last_index"));
  node.Output(node.Flag("keepdims", true) ? index : index.Squeeze({axis}));
}

template <bool kProduct>
void Cumulative(Node& node) {
  Emitter& emit = node.emit();
  const Tensor axis = emit.Join({OneElement(node.Input(1))});
  const auto directed = [&](Tensor x) {
    if (!node.Flag("reverse")) return x;
    return emit.Add(SliceOp(), {x, emit.List({-1}), emit.List({INT64_MIN}), axis, emit.List({-1})});
  };
  const ScanOp op = {kProduct, node.Flag("exclusive")};
  const Tensor y = directed(emit.Add(op, {directed(node.Input(0)), axis}));
  // Reversing an axis that only the run knows hides the shape.
  node.Output(axis.KnownInts() ? y : y.Reshape({node.Input(0).Shape()}));
}

// log(exp(a) + exp(b))
Tensor LogAddExp(Tensor a, Tensor b) {
  const Tensor top = Max(a, b);
  return Select(Apply(kAbs, top) < INFINITY, top + Apply(kLog1p, Apply(kExp, Min(a, b) - top)),
                top);
}

// No one shift keeps the exponentials of every prefix in range, so this works on the logarithms.
// Each round doubles the number of elements that a result takes in.
void LogCumSumExp(Node& node) {
  Emitter& emit = node.emit();
  const Tensor x = node.Input(0);
  const int axis = node.Axis(x, 0);
  const Tensor reaches = Apply(kShiftLeft, 1, emit.Iota(63));
  const Tensor rounds = (reaches < x.Dim(axis)).Cast(kInt64).Reduce(ReduceKind::kSum, {0});
  const auto round = [&](Tensor done, const Tensors& carried) -> Tensors {
    const Tensor earlier = emit.Iota(x.Dim(axis)) - Apply(kShiftLeft, 1, done);
    const Tensor joined = LogAddExp(carried[0], carried[0].Gather(axis, Max(earlier, 0)));
    return {Select(earlier.AlongAxis(axis, x.rank()) < 0, carried[0], joined).Reshape({x.Shape()})};
  };
  node.Output(Repeat(rounds, {Widened(x)}, round)[0].Cast(x.type()));
}

// Before opset 13 these operators take all the dimensions from the axis on as one.
template <Tensor (*kAlong)(Tensor, int axis)>
void RowWise(Node& node) {
  const Tensor x = node.Input(0);
  const int axis = node.Axis(x, node.opset() < 13 && x.rank() > 1 ? 1 : -1);
  if (node.opset() >= 13 || axis == x.rank() - 1) return node.Output(kAlong(x, axis));
  const Tensor rows = x.Reshape({x.Elements(0, axis), x.Elements(axis, x.rank())});
  node.Output(kAlong(rows, 1).Reshape({x.Shape()}));
}

Tensor Softmax(Tensor x, int axis) { return x.emit().Add(SoftmaxOp{axis}, {x}); }
Tensor LogSoftmax(Tensor x, int axis) { return x.emit().Add(SoftmaxOp{axis, true}, {x}); }
Tensor Hardmax(Tensor x, int axis) {
  return Equal(Positions(x, axis), ArgExtreme(x, axis, false)).Cast(x.type());
}

// The sums are widened, since a count of targets can pass what 16 bits hold.
void OutputLoss(Node& node, Tensor log_probabilities) {
  Tensor target = node.Input(1).Cast(kInt64);
  Tensor counted = node.emit().Number(kBool, 1).Broadcast({target.Shape()});
  if (const auto* ignored = node.Find<int64_t>("ignore_index")) {
    counted = !Equal(target, *ignored);
    target = Select(counted, target, 0);
  }
  const std::optional<Tensor> weights = node.OptionalInput(2);
  const Tensor picked = Widened(node.emit().Add(GatherOp{GatherMode::kElements, 1},
                                                {log_probabilities, target.Unsqueeze({1})}));
  const Tensor weight = weights ? Select(counted, Widened(weights->Gather(0, target)), 0)
                                : counted.Cast(picked.type());
  const Tensor loss = Select(counted, -picked.Squeeze({1}) * weight, 0);
  const std::string_view reduction = node.Choice("reduction", {"mean", "sum", "none"});
  const auto total = [](Tensor x) { return x.Reduce(ReduceKind::kSum, Range(0, x.rank())); };
  const Tensor result = reduction == "none"  ? loss
                        : reduction == "sum" ? total(loss)
                                             : total(loss) / total(weight);
  node.Output(result.Cast(log_probabilities.type()));
}

void SoftmaxCrossEntropyLoss(Node& node) {
  const Tensor log_probabilities = LogSoftmax(node.Input(0), 1);
  OutputLoss(node, log_probabilities);
  node.Output(log_probabilities);
}

constexpr Operator kReductionOperators[] = {
    {"ArgMax", Arg<false>},
    {"ArgMin", Arg<true>},
    {"CumProd", Cumulative<true>},
    {"CumSum", Cumulative<false>},
    {"Hardmax", RowWise<Hardmax>},
    {"LogCumSumExp", LogCumSumExp},
    {"LogSoftmax", RowWise<LogSoftmax>},
    {"NegativeLogLikelihoodLoss", [](Node& n) { OutputLoss(n, n.Input(0)); }},
    {"ReduceL1", Composite<L1, false>},
    {"ReduceL2", ReduceL2},
    {"ReduceLogSum", Composite<LogSum, true>},
    {"ReduceLogSumExp", Composite<LogSumExp, true>},
    {"ReduceMax", Plain<ReduceKind::kMax>},
    {"ReduceMean", Plain<ReduceKind::kMean>},
    {"ReduceMin", Plain<ReduceKind::kMin>},
    {"ReduceProd", Plain<ReduceKind::kProduct>},
    {"ReduceSum", Plain<ReduceKind::kSum, 13>},
    {"ReduceSumSquare", Composite<SumSquare, false>},
    {"Softmax", RowWise<Softmax>},
    {"SoftmaxCrossEntropyLoss", SoftmaxCrossEntropyLoss},
};

}  // namespace

Operators ReductionOperators() { return kReductionOperators; }

}  // namespace tiercel::onnx
