// Pooling, resampling and changes of layout.

#include <algorithm>
#include <functional>

#include "serialization/lowering/sampling.h"
#include "serialization/mge/node.h"

namespace tiercel::mge {
namespace {

using enum DType;

// Runs `operation` on the first input's stored elements, as NHWC. If it `blends` them, integers are
// given to it as float32 and rounded afterwards.
void OutputImage(Node& node, fb::Format format, bool blends,
                 const std::function<Tensor(Tensor)>& operation) {
  const Layouts layouts = LayoutsOf(format);
  const Variable image = node.Input(0).FromLayout(layouts.input);
  const Tensor x = Rearrange(image.Stored(), "NCHW", "NHWC");
  Tensor y = operation(blends && !IsFloat(x.type()) ? x.Cast(kFloat32) : x);
  const ElementType type = node.source().output_type.value_or(image.type());
  if (type != image.type() && (type.quantized || image.type().quantized)) {
    Unsupported("a change of quantization is not supported: dump without enable_fuse_preprocess");
  }
  if (IsFloat(y.type()) && !IsFloat(x.type())) y = RoundAway(y);
  node.Output({Rearrange(y.Cast(type.storage), "NHWC", "NCHW"), type, layouts.output});
}

PoolOp PoolOf(fb::PoolMode mode, const Dims& window, const Dims& strides, const Dims& pads) {
  if (mode > fb::PoolMode::AverageInside) Invalid("expected a way to pool, found another number");
  return {{strides, {1, 1}, pads, pads},
          mode == fb::PoolMode::Max ? PoolKind::kMax : PoolKind::kAverage,
          window,
          false,
          mode == fb::PoolMode::Average};
}

void Pooling(Node& node) {
  const auto& p = node.Parameters<fb::Pooling>();
  const PoolOp op = PoolOf(p.mode(), {p.window_h(), p.window_w()}, {p.stride_h(), p.stride_w()},
                           {p.pad_h(), p.pad_w()});
  // The padding holds the real number 0.
  const int zero = op.count_padding ? node.Input(0).type().zero_point : 0;
  OutputImage(node, p.format(), op.kind == PoolKind::kAverage, [&](Tensor x) {
    return zero != 0 ? node.emit().Add(op, {x - zero}) + zero : node.emit().Add(op, {x});
  });
}

// The height and the width that the last input asks for. One number stands for both.
Tensors OutputSize(Node& node) {
  const Tensor size = node.Input(std::max(node.input_count() - 1, 1)).Integers();
  size.RequireShape("a height and a width", {size.KnownDim(0) == 1 ? 1 : 2});
  return {size.Gather(0, 0), size.Gather(0, -1)};
}

// Unlike PyTorch's, its windows have one size and one stride.
void AdaptivePooling(Node& node) {
  const auto& p = node.Parameters<fb::AdaptivePooling>();
  const ReduceKind kind = p.mode() == fb::PoolMode::Max ? ReduceKind::kMax : ReduceKind::kMean;
  const Tensors size = OutputSize(node);
  OutputImage(node, p.format(), kind == ReduceKind::kMean, [&](Tensor x) {
    if (size[0].KnownInts() == Ints{1} && size[1].KnownInts() == Ints{1}) {
      return x.Reduce(kind, {1, 2}, true);
    }
    for (const int axis : {1, 2}) {
      const Tensor count = size[axis - 1];
      const Tensor stride = x.Dim(axis) / count;
      const Tensor window = x.Dim(axis) - (count - 1) * stride;
      const Tensor starts = node.emit().Iota(count).Unsqueeze({1}) * stride;
      x = x.Gather(axis, starts + node.emit().Iota(window)).Reduce(kind, {axis + 1});
    }
    return x;
  });
}

Filter FilterOf(fb::Interpolation interpolation) {
  if (interpolation == fb::Interpolation::Nearest) return {Filter::kNearest};
  if (interpolation == fb::Interpolation::Linear) return {Filter::kLinear};
  if (interpolation == fb::Interpolation::Cubic) return {Filter::kCubic};
  Unsupported("expected nearest, linear or cubic interpolation, found mode %u",
              static_cast<unsigned>(interpolation));
}

void Resize(Node& node) {
  const auto& p = node.Parameters<fb::Resize>();
  const Filter filter = FilterOf(p.interpolation());
  const bool nearest = filter.kind == Filter::kNearest;
  const Tensors size = OutputSize(node);
  OutputImage(node, p.format(), !nearest, [&](Tensor x) {
    for (const int axis : {1, 2}) {
      // In float32 and in this order, which decides what a pixel on a boundary is nearest to.
      const Tensor scale = size[axis - 1].Cast(kFloat32) / x.Dim(axis).Cast(kFloat32);
      const Tensor index = node.emit().Iota(size[axis - 1]).Cast(kFloat32);
      const Tensor at =
          nearest ? Apply(Opcode::kFloor, index / scale) : (index + 0.5) / scale - 0.5;
      x = Resample(x, axis, at, {filter});
    }
    return x;
  });
}

// x [N, H, W, C] at the points [N, P], each of which has a row and a column.
template <class Table>
Tensor SampleWithBorder(Tensor x, Tensors at, const Table& p) {
  const Filter filter = FilterOf(p.interpolation());
  if (filter.kind == Filter::kCubic) Unsupported("expected nearest or linear interpolation");
  switch (p.border()) {
    case fb::Border::Replicate:
      return SampleAt(x, at, filter, Border::kEdge);
    case fb::Border::Reflect:
      return SampleAt(x, at, filter, Border::kMirror);
    case fb::Border::Reflect101:
      return SampleAt(x, at, filter, Border::kMirrorCenters);
    case fb::Border::Constant:
      return SampleAt(x - p.border_value(), at, filter, Border::kZeros) + p.border_value();
    case fb::Border::Wrap:
      for (const int axis : {1, 2}) {
        const Tensor size = x.Dim(axis).Cast(kFloat32);
        at[axis - 1] = at[axis - 1] - Apply(Opcode::kFloor, at[axis - 1] / size) * size;
        x = Concat(axis, {x, x.Slice(axis, 0, 1)});
      }
      return SampleAt(x, at, filter, Border::kEdge);
  }
  Unsupported("expected a supported border, found mode %u", static_cast<unsigned>(p.border()));
}

// Each matrix [N, rows, 3] times each pixel (column, row, 1) of an image, as one [N, P] a row.
Tensors MapPixels(Tensor matrices, int rows, const Tensors& size) {
  matrices = matrices.Cast(kFloat32);
  matrices.RequireShape("matrices", {-1, rows, 3});
  const Tensor pixel = matrices.emit().Iota(size[0] * size[1]);
  Tensors mapped;
  for (int row = 0; row < rows; ++row) {
    const auto entry = [&](int column) {
      return matrices.Gather(1, row).Slice(1, column, column + 1);
    };
    mapped.push_back(entry(0) * Apply(Opcode::kRem, pixel, size[1]).Cast(kFloat32) +
                     entry(1) * (pixel / size[1]).Cast(kFloat32) + entry(2));
  }
  return mapped;
}

template <class Table>
Tensor Warped(Tensor x, const Tensors& at, const Tensors& size, const Table& p) {
  const Tensor y = SampleWithBorder(x.Cast(kFloat32), at, p);
  return y.Reshape({y.Dim(0), size[0], size[1], y.Dim(2)});
}

void WarpAffine(Node& node) {
  const auto& p = node.Parameters<fb::WarpAffine>();
  const Tensors size = OutputSize(node);
  const Tensors at = MapPixels(node.Input(1).Real(), 2, size);
  OutputImage(node, p.format(), true, [&](Tensor x) { return Warped(x, {at[1], at[0]}, size, p); });
}

void Remap(Node& node) {
  const auto& p = node.Parameters<fb::Remap>();
  const Tensor map = node.Input(1).Real().Cast(kFloat32);
  map.RequireShape("columns and rows", {-1, -1, -1, 2});
  const Tensor points = map.Reshape({map.Dim(0), map.Elements(1, 3), 2});
  OutputImage(node, p.format(), true, [&](Tensor x) {
    return Warped(x, {points.Gather(2, 1), points.Gather(2, 0)}, {map.Dim(1), map.Dim(2)}, p);
  });
}

// Its inputs are one or more images, the matrices, perhaps each matrix's image, and the size.
void WarpPerspective(Node& node) {
  const auto& p = node.Parameters<fb::WarpPerspective>();
  int next = 1;
  while (node.Input(next).Elements().rank() > 3) ++next;
  const Tensors size = OutputSize(node);
  const Tensors at = MapPixels(node.Input(next).Real(), 3, size);
  OutputImage(node, p.format(), true, [&](Tensor first) {
    Tensors images = {first};
    for (int i = 1; i < next; ++i) {
      const Variable image = node.Input(i).FromLayout(LayoutsOf(p.format()).input);
      images.push_back(Rearrange(image.Stored(), "NCHW", "NHWC").Cast(first.type()));
    }
    Tensor x = Concat(0, images);
    if (next + 2 < node.input_count()) x = x.Gather(0, node.Input(next + 1).Integers());
    return Warped(x, {at[1] / at[2], at[0] / at[2]}, size, p);
  });
}

// RelayoutFormat's modes for images. Its modes for filters are folded away when a model is dumped.
struct Relayout {
  uint32_t mode;
  fb::Format from;
  fb::Format to;
};

void RelayoutFormat(Node& node) {
  using enum fb::Format;
  static constexpr Relayout kRelayouts[] = {
      {0, Nhwc, Nhwcd4},  {1, Nhwcd4, Nhwc},  {2, Nhwc, Nhwcd4},  {3, Nchw, Nhwcd4},
      {4, Nchw, Nhwcd4},  {5, Nhwcd4, Nchw},  {6, Nhwcd4, Nchw},  {15, Nchw4, Chwn4},
      {16, Chwn4, Nchw4}, {20, Nchw, Nchw88}, {21, Nchw88, Nchw}, {22, Nchw, Nchw4},
      {23, Nchw, Nchw4},  {24, Nchw, Nchw4},  {25, Nchw4, Nchw},  {27, Nchw, Nchw64},
      {28, Nchw64, Nchw}, {29, Nchw, Nhwc},   {30, Nhwc, Nchw},   {31, Nhwcd4, Nhwc}};
  const auto& p = node.Parameters<fb::RelayoutFormat>();
  const Relayout* relayout = std::ranges::find(kRelayouts, p.mode(), &Relayout::mode);
  if (relayout == std::end(kRelayouts) || p.groups() != 1) {
    Unsupported("mode %u in %u groups is not supported: dump the model without layout options",
                p.mode(), p.groups());
  }
  const Layout to = LayoutsOf(relayout->to).input;
  Variable image = node.Input(0).FromLayout(LayoutsOf(relayout->from).input);
  if (const auto& type = node.source().output_type; type && *type != image.type()) {
    // This is how enable_fuse_preprocess takes 128 from the pixels.
    const bool centers = image.type() == ElementType{DType::kUint8} && type->quantized;
    image = Variable::FromReal(centers ? image.Real().Cast(DType::kFloat32) - 128 : image.Real(),
                               *type);
  }
  Tensor x = image.Stored();
  if (p.channels() != 0 && to.IsPlain()) x = x.Slice(1, 0, p.channels());
  if (const int64_t over = to.block > 1 ? x.FixedDim(1) % to.block : 0; over != 0) {
    x = x.Pad(1, 0, to.block - over, 0);
  }
  node.Output(image.With(x).InLayout(to));
}

constexpr Operator kImageOperators[] = {
    {"AdaptivePooling", 1, AdaptivePooling},
    {"Pooling", 1, Pooling},
    {"RelayoutFormat", 1, RelayoutFormat},
    {"Remap", 1, Remap},
    {"Resize", 2, Resize},
    {"WarpAffine", 2, WarpAffine},
    {"WarpPerspective", 2, WarpPerspective},
};

}  // namespace

Operators ImageOperators() { return kImageOperators; }

}  // namespace tiercel::mge
