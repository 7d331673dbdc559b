#include <cfloat>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

Tensor Mean(Tensor x, const Ints& axes) { return x.Reduce(ReduceKind::kMean, axes, true); }

Tensor Variance(Tensor x, const Ints& axes) {
  const Tensor centered = x - Mean(x, axes);
  return Mean(centered * centered, axes);
}

float Epsilon(Node& node) { return static_cast<float>(node.Float("epsilon", 1e-5f)); }

// Input `index`, which has one value for each channel of `x`, ready to broadcast against it.
Tensor PerChannel(Node& node, int index, const char* role, Tensor x) {
  const Tensor values = node.Input(index);
  values.RequireShape(role, {x.rank() > 1 ? x.KnownDim(1).value_or(-1) : 1});
  return values.AlongAxis(1, x.rank());
}

void BatchNormalization(Node& node) {
  node.Ignore({"is_test"});
  const bool per_position = !node.Flag("spatial", true);
  const double momentum = node.Float("momentum", 0.9f);
  const Tensor x = Widened(node.Input(0));
  const auto read = [&](int index, const char* role) {
    if (per_position) return node.Input(index).Reshape(x.DimList(1, x.rank())).Cast(x.type());
    return PerChannel(node, index, role, x).Cast(x.type());
  };
  const bool training = node.Flag("training_mode");
  Ints others = Range(2, x.rank());
  others.push_back(0);
  const Tensor given[] = {read(3, "a mean"), read(4, "a variance")};
  const Tensor used[] = {training ? Mean(x, others) : given[0],
                         training ? Variance(x, others) : given[1]};
  const Tensor factor = read(1, "a scale") / Apply(kSqrt, used[1] + Epsilon(node));
  const Tensor shift = read(2, "a bias") - used[0] * factor;
  const DType type = node.Input(0).type();
  node.Output(node.Input(0) * factor.Cast(type) + shift.Cast(type));
  for (int i = 0; training && i < 2; ++i) {
    const Tensor running = given[i] * momentum + used[i] * (1 - momentum);
    node.Output(running.Reshape({-1}).Cast(node.Input(3).type()));
  }
}

void InstanceNormalization(Node& node) {
  const Tensor x = node.Input(0);
  node.Output(node.emit().Add(NormOp{2, Epsilon(node)}, {x}) * PerChannel(node, 1, "a scale", x) +
              PerChannel(node, 2, "a bias", x));
}

void GroupNormalization(Node& node) {
  node.Ignore({"stash_type"});
  const Tensor x = node.Input(0);
  const int64_t groups = PositiveInt(node, "num_groups");
  const Tensor grouped = x.Reshape({x.Dim(0), groups, x.Dim(1) / groups, x.Elements(2, x.rank())});
  const Tensor normal = node.emit().Add(NormOp{2, Epsilon(node)}, {grouped});
  const auto affine = [&](Tensor y) {
    return y * PerChannel(node, 1, "a scale", y) + PerChannel(node, 2, "a bias", y);
  };
  // Opset 18 has a scale for each group, and opset 21 one for each channel.
  const bool per_group = node.opset() < 21 && node.Input(1).KnownDim(0) == groups;
  node.Output(per_group ? affine(normal).Reshape({x.Shape()})
                        : affine(normal.Reshape({x.Shape()})));
}

void LayerNormalization(Node& node) {
  const Tensor x = node.Input(0);
  const NormOp op = {node.Axis(x, -1), Epsilon(node)};
  const DType stash = ToDType(node.Int("stash_type", 1));
  node.Output(Normalize(op, x, node.Input(1), node.OptionalInput(2)));
  if (!node.Wants(1) && !node.Wants(2)) return;
  for (const Tensor& statistic : NormStatistics(op, x)) node.Output(statistic.Cast(stash));
}

void RmsNormalization(Node& node) {
  node.Ignore({"stash_type"});
  const Tensor x = node.Input(0);
  node.Output(Normalize({node.Axis(x, -1), Epsilon(node), false}, x, node.Input(1), std::nullopt));
}

void LpNormalization(Node& node) {
  const Tensor x = Widened(node.Input(0));
  const int64_t p = node.Int("p", 2);
  if (p != 1 && p != 2) Invalid("expected attribute 'p' to be 1 or 2, found %" PRId64, p);
  node.Output(ToUnitNorm(x, p, node.Axis(x, -1)).Cast(node.Input(0).type()));
}

void MeanVarianceNormalization(Node& node) {
  const Tensor x = Widened(node.Input(0));
  Ints axes = node.IntList("axes", Ints{0, 2, 3});
  if (axes.empty() || (node.opset() < 9 && node.Flag("across_channels"))) axes = Range(0, x.rank());
  Tensor y = x - Mean(x, axes);
  if (node.opset() >= 9 || node.Flag("normalize_variance", true))
    y = y / (Apply(kSqrt, Variance(x, axes)) + node.Float("epsilon", 1e-9f));
  node.Output(y.Cast(node.Input(0).type()));
}

void Lrn(Node& node) {
  const Tensor x = Widened(node.Input(0));
  const Tensor mean = MeanSquareOverChannels(x, PositiveInt(node, "size"));
  const Tensor base = mean * node.Float("alpha", 1e-4f) + node.Float("bias", 1);
  node.Output((x / Apply(kPow, base, node.Float("beta", 0.75))).Cast(node.Input(0).type()));
}

constexpr Operator kNormalizationOperators[] = {
    {"BatchNormalization", BatchNormalization, "No training outputs before opset 14"},
    {"GroupNormalization", GroupNormalization},
    {"InstanceNormalization", InstanceNormalization},
    {"LRN", Lrn},
    {"LayerNormalization", LayerNormalization},
    {"LpNormalization", LpNormalization},
    {"MeanVarianceNormalization", MeanVarianceNormalization},
    {"RMSNormalization", RmsNormalization},
};

}  // namespace

Tensor Normalize(const NormOp& op, Tensor x, const std::optional<Tensor>& scale,
                 const std::optional<Tensor>& bias) {
  // Norm itself takes operands of the normalised dimensions. Those that broadcast come after it.
  const auto fits = [&](const std::optional<Tensor>& operand) {
    bool exact = operand && operand->type() == x.type() && operand->rank() == x.rank() - op.axis;
    for (int i = 0; exact && i < operand->rank(); ++i) {
      exact = operand->KnownDim(i).value_or(1) != 1;
    }
    return exact;
  };
  Tensors inputs = {x};
  if (fits(scale)) inputs.push_back(*scale);
  if (fits(scale) && fits(bias)) inputs.push_back(*bias);
  Tensor y = x.emit().Add(op, inputs);
  if (scale && inputs.size() < 2) y = y.Cast(scale->type()) * *scale;
  return bias && inputs.size() < 3 ? y + *bias : y;
}

Tensor UnitOf(Tensor x, Tensor axes) {
  const Tensor peak = x.emit().Add(ReduceOp{ReduceKind::kMax, true}, {Apply(kAbs, x), axes});
  return x.type() == kFloat64 ? Clamp(peak, DBL_MIN, DBL_MAX) : Clamp(peak, FLT_MIN, FLT_MAX);
}

Tensor ToUnitNorm(Tensor x, int64_t p, int64_t axis) {
  const Tensor scaled = x / UnitOf(x, x.emit().List({axis}));
  const Tensor sum =
      (p == 1 ? Apply(kAbs, scaled) : scaled * scaled).Reduce(ReduceKind::kSum, {axis}, true);
  const Tensor norm = p == 1 ? sum : Apply(kSqrt, sum);
  return Select(Equal(norm, 0), 0, scaled / norm);
}

Tensors NormStatistics(const NormOp& op, Tensor x) {
  const Ints axes = Range(op.axis, x.rank());
  const Tensor wide = Widened(x);
  const Tensor spread = op.center ? Variance(wide, axes) : Mean(wide * wide, axes);
  return {Mean(wide, axes), 1 / Apply(kSqrt, spread + op.epsilon)};
}

Operators NormalizationOperators() { return kNormalizationOperators; }

}  // namespace tiercel::onnx
