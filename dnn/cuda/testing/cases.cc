#include "dnn/cuda/testing/cases.h"

#include <cmath>
#include <string>

#include "dnn/core/groups.h"

namespace tiercel::cuda {
namespace {

using check::Floats;
using check::Spec;

std::string Text(const Dims& dims) { return DimsText(dims).c_str(); }

Spec Weights(const Dims& shape) {
  const double bound = 2 / std::sqrt(ElementCount(shape) / shape[0]);
  return Floats(shape).Between(-bound, bound).Constant();
}

}  // namespace

check::Case AttentionCase(Precision precision, const AttentionShape& s) {
  const auto operand = [&](int64_t length, int64_t heads) {
    return Floats({s.batch, length, heads, s.head_size})
        .Between(-2, 2)
        .Within({s.batch, length, s.heads + 2 * s.key_heads, s.head_size});
  };
  std::vector<Spec> inputs = {operand(s.queries, s.heads), operand(s.keys, s.key_heads),
                              operand(s.keys, s.key_heads)};
  if (s.masked) {
    inputs.push_back(Floats({s.batch, 1, 1, s.keys})
                         .Values({0, 0, -1, -0x1.fep127, 0})
                         .StoredAs(DType::kFloat32));
  }
  return {"attention " + Text(inputs[0].shape) + " on " + Text({s.keys, s.key_heads}) +
              (s.masked ? " masked" : "") + (s.causal ? " causal" : ""),
          precision, AttentionOp{1 / std::sqrt(static_cast<float>(s.head_size)), s.causal}, inputs};
}

check::Case NormCase(Precision precision, int64_t rows, int64_t width) {
  const Spec factor = Floats({width}).Constant();
  return {"norm " + Text({rows, width}),
          precision,
          NormOp{1, 1e-5f},
          {Floats({rows, width}), factor, factor}};
}

check::Case BlockCase(Precision precision, const BlockShape& s) {
  const check::Fused activated = {.bias = true, .activation = s.activation, .high = 6};
  std::vector<check::Step> steps;
  Dims x = s.x;
  const auto add = [&](const Window& window, int64_t groups, const Dims& w,
                       const check::Fused& fused) {
    check::Step step =
        check::WithEpilogue(ConvOp{window, groups, {}}, {Floats(x), Weights(w)}, fused);
    if (!steps.empty()) step.inputs.erase(step.inputs.begin());
    steps.push_back(step);
    x = {x[0], CeilDiv(x[1], window.strides[0]), CeilDiv(x[2], window.strides[1]), w[0]};
  };
  if (s.expanded > 0) add(check::Sliding(1, 0), 1, {s.expanded, 1, 1, x[3]}, activated);
  add(check::Sliding(s.stride, s.kernel / 2 * s.dilation, s.dilation), x[3],
      {x[3], s.kernel, s.kernel, 1}, activated);
  add(check::Sliding(1, 0), 1, {s.outputs, 1, 1, x[3]},
      {.bias = true, .residual = s.stride == 1 && s.outputs == s.x[3]});
  return {"block " + Text(s.x) + " " + Text({s.expanded, s.outputs, s.stride, s.kernel}), precision,
          s.expanded > 0 ? GroupKind::kInvertedResidual : GroupKind::kDepthwisePointwise, steps};
}

}  // namespace tiercel::cuda
