#include <algorithm>

#include "serialization/mge/node.h"

namespace tiercel::mge {
namespace {

struct Moments {
  Tensor mean;
  Tensor variance;
};

Moments MomentsOf(Tensor x, const Ints& axes) {
  const Tensor wide = x.Cast(DType::kFloat32);
  const Tensor mean = wide.Reduce(ReduceKind::kMean, axes, true);
  const Tensor centered = wide - mean;
  return {mean, (centered * centered).Reduce(ReduceKind::kMean, axes, true)};
}

// With three inputs it has no running statistics, and takes those of the batch.
void BatchNorm(Node& node) {
  const auto& p = node.Parameters<fb::BatchNorm>();
  const Tensor x = node.Input(0).Real();
  const auto input = [&](int index) { return node.Input(index).Real().Cast(DType::kFloat32); };
  Ints shared_axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (input(1).KnownDim(axis) == 1) shared_axes.push_back(axis);
  }
  const Moments moments =
      node.input_count() == 3 ? MomentsOf(x, shared_axes) : Moments{input(3), input(4)};
  const Tensor factor = input(1) / Apply(Opcode::kSqrt, moments.variance + p.epsilon());
  const Tensor shift = input(2) - moments.mean * factor;
  for (size_t i = 1; i < node.source().outputs.size(); ++i) node.SkipOutput();
  node.Output(x * factor.Cast(x.type()) + shift.Cast(x.type()));
}

// The two outputs that follow the result, over the axes from `axis` on.
void OutputMoments(Node& node, Tensor x, int axis, float epsilon) {
  const Moments moments = MomentsOf(x, Range(axis, x.rank()));
  const Sizes shape = axis > 0 ? x.DimList(0, axis) : Sizes{1};
  node.Output(moments.mean.Reshape(shape));
  node.Output((1 / Apply(Opcode::kSqrt, moments.variance + epsilon)).Reshape(shape));
}

void LayerNorm(Node& node) {
  const auto& p = node.Parameters<fb::LayerNorm>();
  const Tensor x = node.Input(0).Real();
  const int axis = x.Axis(-std::clamp<int64_t>(static_cast<int64_t>(p.axes()), 1, kMaxRank + 1));
  Tensors inputs = {x};
  for (int i = 1; p.affine() && i < 3; ++i) {
    inputs.push_back(node.Input(i).Real().Cast(x.type()).Reshape(x.DimList(axis, x.rank())));
  }
  node.Output(node.emit().Add(NormOp{axis, p.epsilon()}, inputs));
  OutputMoments(node, x, axis, p.epsilon());
}

void GroupNorm(Node& node) {
  const auto& p = node.Parameters<fb::GroupNorm>();
  if (p.format() != fb::Format::Nchw) Unsupported("expected the layout NCHW");
  const Tensor x = node.Input(0).Real();
  const Tensor grouped =
      x.Reshape({x.Dim(0), p.groups(), x.Dim(1) / p.groups(), x.Elements(2, x.rank())});
  const Tensor y = node.emit().Add(NormOp{2, p.epsilon()}, {grouped}).Reshape({x.Shape()});
  const auto per_channel = [&](int index) {
    return node.Input(index).Real().Cast(x.type()).Reshape({x.Dim(1)}).AlongAxis(1, x.rank());
  };
  node.Output(p.affine() ? y * per_channel(1) + per_channel(2) : y);
  OutputMoments(node, grouped, 2, p.epsilon());
}

void Softmax(Node& node) {
  const Tensor x = node.Input(0).Real();
  node.Output(node.emit().Add(SoftmaxOp{x.Axis(node.Parameters<fb::Softmax>().axis())}, {x}));
}

// Unlike ONNX's, its alpha multiplies the sum and not the mean.
void Lrn(Node& node) {
  const auto& p = node.Parameters<fb::Lrn>();
  const Tensor x = node.Input(0).Real();
  const int64_t size = p.window() / 2 * 2 + 1;
  const Tensor sums = MeanSquareOverChannels(x, size) * size;
  node.Output(x * Apply(Opcode::kPow, sums * p.alpha() + p.k(), -p.beta()));
}

constexpr Operator kNormalizationOperators[] = {
    {"BatchNorm", 1, BatchNorm}, {"GroupNorm", 0, GroupNorm}, {"LRN", 0, Lrn},
    {"LayerNorm", 0, LayerNorm}, {"Softmax", 0, Softmax},
};

}  // namespace

Operators NormalizationOperators() { return kNormalizationOperators; }

}  // namespace tiercel::mge
