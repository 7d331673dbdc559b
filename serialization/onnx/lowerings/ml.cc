#include "serialization/onnx/lowerings/ml.h"

#include <numbers>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// The normal distribution's quantile: Winitzki's estimate of the inverse of erf, then Newton's
// steps.
Tensor Probit(Tensor p) {
  constexpr double kA = 0.147;
  const Tensor x = 2 * p.Cast(kFloat64) - 1;
  const Tensor log = Apply(kLog1p, -(x * x));
  const Tensor b = 2 / (std::numbers::pi * kA) + log / 2;
  Tensor y = Apply(kSign, x) * Apply(kSqrt, Apply(kSqrt, b * b - log / kA) - b);
  for (int i = 0; i < 2; ++i) {
    const Tensor step = (Apply(kErf, y) - x) * Apply(kExp, y * y) / (2 * std::numbers::inv_sqrtpi);
    y = Select(Apply(kAbs, x) < 1, y - step, x * INFINITY);
  }
  return (y * std::numbers::sqrt2).Cast(p.type());
}

}  // namespace

Tensor ReadList(Node& node, const std::string& prefix) {
  Emitter& emit = node.emit();
  // Some converters write the lists that they do not use, empty.
  std::optional<Tensor> list;
  const auto offer = [&](Tensor given) {
    if (!list || list->KnownDim(0) == 0) list = given;
  };
  for (const char* suffix : {"ints", "int64s"}) {
    if (const auto* x = node.Find<Ints>(prefix + suffix)) offer(emit.List(*x));
  }
  if (const auto* x = node.Find<std::vector<float>>(prefix + "floats")) offer(emit.Reals(*x));
  if (const auto* x = node.Find<std::vector<std::string>>(prefix + "strings"))
    offer(Strings(emit, {std::ssize(*x)}, *x));
  if (const auto* x = node.Find<SourceTensor>(prefix + "tensor")) {
    offer(Binding(emit, *x).tensor().Reshape({-1}));
  }
  if (!list) Invalid("expected an attribute '%s...', found none", prefix.c_str());
  return *list;
}

Tensor FindKeys(Tensor x, Tensor keys) {
  if ((x.type() == kString) != (keys.type() == kString)) {
    Invalid("expected an input like the keys, %s, found %s", NameOf(keys.type()),
            x.Describe().c_str());
  }
  // float64, because a lowered precision leaves it alone.
  const DType type = IsFloat(keys.type()) ? kFloat64 : kInt64;
  Emitter& emit = x.emit();
  const Tensor count = keys.Dim(0);
  const Tensors sorted =
      emit.AddNode(TopKOp{.smallest = true}, {keys.Cast(type).Reverse(0), count});
  return Concat(0, {count - 1 - sorted[1], emit.Join({count})})
      .Gather(0, emit.Add(LookupOp(), {x.Cast(type), sorted[0]}));
}

Tensor ReadFeatures(Node& node) {
  const Tensor x = node.Input(0).Cast(node.Input(0).type() == kFloat64 ? kFloat64 : kFloat32);
  if (!x.value()->has_rank()) return Unsqueezed(x, AxisIfVector(x, 0));
  if (x.rank() == 1) return x.Unsqueeze({0});
  x.RequireShape("rows of features", {-1, -1});
  return x;
}

std::string_view ReadTransform(Node& node) {
  return node.Choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Tensor Transformed(Tensor scores, std::string_view transform) {
  if (transform == "NONE") return scores;
  if (transform == "LOGISTIC") return Apply(kSigmoid, scores);
  if (transform == "PROBIT") return Probit(scores);
  if (transform == "SOFTMAX") return scores.emit().Add(SoftmaxOp{1}, {scores});
  const Tensor zero = Equal(scores, 0);
  return Select(zero, 0, scores.emit().Add(SoftmaxOp{1}, {Select(zero, -INFINITY, scores)}));
}

void OutputClasses(Node& node, Tensor scores) { OutputClasses(node, scores, scores); }

void OutputClasses(Node& node, Tensor ranking, Tensor scores) {
  node.Output(ReadList(node, "classlabels_").Gather(0, ArgExtreme(ranking, 1, false).Squeeze({1})));
  node.Output(Transformed(scores, ReadTransform(node)).Cast(kFloat32));
}

}  // namespace tiercel::onnx
