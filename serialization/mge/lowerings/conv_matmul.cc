// Convolutions and matrix multiplications.

#include <functional>
#include <string>

#include "serialization/lowering/taps.h"
#include "serialization/lowering/transposed_conv.h"
#include "serialization/mge/node.h"

namespace tiercel::mge {
namespace {

// The sums that `multiply` makes of two operands. Quantized ones are multiplied as integers.
Variable MultiplyOperands(const Variable& a, const Variable& b,
                          const std::function<Tensor(Tensor, Tensor)>& multiply) {
  if (!a.type().quantized || !b.type().quantized) return multiply(a.Real(), b.Real());
  const bool shifted = a.type().zero_point != 0 || b.type().zero_point != 0;
  const auto operand = [&](const Variable& x) {
    return shifted ? x.Stored().Cast(DType::kInt32) - x.type().zero_point : x.Stored();
  };
  return {multiply(operand(a), operand(b)), {DType::kInt32, true, a.type().scale * b.type().scale}};
}

Variable AsRequested(Node& node, const Variable& accumulators) {
  const ElementType type = node.source().output_type.value_or(accumulators.type());
  return type == accumulators.type() ? accumulators : Variable::FromReal(accumulators.Real(), type);
}

void MatrixMul(Node& node) {
  const auto& p = node.Parameters<fb::MatrixMul>();
  if (p.packing() != 0) Unsupported("expected plain matrices, found packing %u", p.packing());
  node.Output(
      AsRequested(node, MultiplyOperands(node.Input(0), node.Input(1), [&](Tensor a, Tensor b) {
                    return MatMul(p.transpose_a() ? a.MoveAxis(-1, -2) : a,
                                  p.transpose_b() ? b.MoveAxis(-1, -2) : b);
                  })));
}

// One of the vectors may be a single number.
void Dot(Node& node) {
  node.Output((node.Input(0).Real() * node.Input(1).Real()).Reduce(ReduceKind::kSum, {0}, true));
}

template <class Table>
Window WindowOf(const Table& p) {
  const Dims pads = {p.pad_h(), p.pad_w()};
  return {{p.stride_h(), p.stride_w()}, {p.dilate_h(), p.dilate_w()}, pads, pads};
}

// The arrangements that a format's filters can have, which their rank tells apart.
// clang-format off
std::vector<std::string_view> FilterAxes(fb::Format format, bool grouped) {
  using enum fb::Format;
  using List = std::vector<std::string_view>;
  switch (format) {
    case Nchw: return {grouped ? "GOIHW" : "OIHW"};
    case Nhwc: return {grouped ? "GOHWI" : "OHWI"};
    case Chwn4: return {grouped ? "GIHWOi" : "IHWOi"};
    case Nhwcd4: return grouped ? List{"GIHWg", "GOHWIo", "GOHWIoi"} : List{"OHWIo", "OHWIoi"};
    case Nchw44Dot: return grouped ? List{"GOIHWg", "GOIHWoi"} : List{"OHWIo", "OIHWoi"};
    case Nchw44:
    case Nchw88: return grouped ? List{"GOIHWg", "GOIHWio"} : List{"OHWIo", "OIHWio"};
    default: return {grouped ? "GOIHWi" : "OIHWi"};
  }
}
// clang-format on

// As [G, O, H, W, I], for cross-correlation.
template <class Table>
Tensor ReadFilters(Tensor w, const Table& p) {
  const std::vector<std::string_view> choices = FilterAxes(p.format(), p.grouped() != 0);
  std::string_view axes = choices.back();
  for (const std::string_view choice : choices)
    axes = std::ssize(choice) == w.rank() ? choice : axes;
  w = Rearrange(w, axes, "GOHWI");
  return p.flipped() != 0 ? w.Reverse(2).Reverse(3) : w;
}

Tensor JoinGroups(Tensor w) { return w.Reshape(Chain({w.Elements(0, 2)}, w.DimList(2, 5))); }

// The sums as NCHW.
template <class Table>
Variable Convolve(Node& node, const Table& p) {
  Layout layout = LayoutsOf(p.format()).input;
  // A first layer reads a plain image, whatever it writes.
  if (layout.block > 1 && node.Input(0).Elements().rank() == 4) layout = {};
  return MultiplyOperands(
      node.Input(0).FromLayout(layout), node.Input(1), [&](Tensor x, Tensor filters) {
        const Tensor w = ReadFilters(filters, p);
        const ConvOp op = {WindowOf(p), w.FixedDim(0), {}};
        return Rearrange(node.emit().Add(op, {Rearrange(x, "NCHW", "NHWC"), JoinGroups(w)}), "NHWC",
                         "NCHW");
      });
}

void Convolution(Node& node) {
  const auto& p = node.Parameters<fb::Convolution>();
  node.Output(AsRequested(node, Convolve(node, p)).InLayout(LayoutsOf(p.format()).output));
}

void Convolution3D(Node& node) {
  const auto& p = node.Parameters<fb::Convolution3D>();
  if (p.channels_last() != 0) Unsupported("expected the layout NCDHW");
  Tensor w = p.grouped() != 0 ? node.Input(1).Real() : node.Input(1).Real().Unsqueeze({0});
  w.RequireShape("filters", Ints(6, -1));
  if (p.flipped() != 0) w = w.Reverse(3).Reverse(4).Reverse(5);
  const Dims pads = {p.pad_d(), p.pad_h(), p.pad_w()};
  const Window window = {{p.stride_d(), p.stride_h(), p.stride_w()},
                         {p.dilate_d(), p.dilate_h(), p.dilate_w()},
                         pads,
                         pads};
  const Tensor filters = w.Reshape(Chain({w.Elements(0, 2)}, w.DimList(2, 6))).MoveAxis(1, -1);
  const Tensor x = node.Input(0).Real().MoveAxis(1, -1);
  node.Output(node.emit().Add(ConvOp{window, w.FixedDim(0), {}}, {x, filters}).MoveAxis(-1, 1));
}

// Its inputs are the image, the filters, their offsets and a mask.
void DeformableConv(Node& node) {
  const auto& p = node.Parameters<fb::Convolution>();
  if (p.format() != fb::Format::Nchw || p.flipped() != 0)
    Unsupported("expected a cross-correlation in the layout NCHW");
  const Tensor w = ReadFilters(node.Input(1).Real(), p);
  const Tensor mask = node.Input(3).Real();
  const int64_t taps = w.FixedDim(2) * w.FixedDim(3);
  if (taps < 1 || mask.FixedDim(1) < taps)
    Invalid("expected a mask for each tap, found %s", mask.Describe().c_str());
  const Tensor x = node.Input(0).Real();
  node.Output(ConvolveDeformed({WindowOf(p), w.FixedDim(0), {}}, x,
                               Rearrange(JoinGroups(w), "OHWI", "OIHW"), mask.FixedDim(1) / taps,
                               node.Input(2).Real().Cast(DType::kFloat32), mask.Cast(x.type())));
}

// clang-format off
Tensor Activate(fb::Activation activation, Tensor x) {
  switch (activation) {
    case fb::Activation::Identity: return x;
    case fb::Activation::Relu: return Max(x, 0);
    case fb::Activation::Sigmoid: return Apply(Opcode::kSigmoid, x);
    case fb::Activation::HardSwish: return Apply(Opcode::kHardSwish, x);
  }
  Unsupported("expected a supported activation, found %u", static_cast<unsigned>(activation));
}
// clang-format on

void ConvBias(Node& node) {
  const auto& p = node.Parameters<fb::ConvBias>();
  const Layout layout = LayoutsOf(p.format()).output;
  const Variable accumulators = Convolve(node, p);
  Tensor y = accumulators.Real();
  for (int i = 2; i < node.input_count(); ++i) {
    y = y + node.Input(i).FromLayout(layout).Real().Cast(y.type());
  }
  const ElementType type = node.source().output_type.value_or(accumulators.type());
  node.Output(Variable::FromReal(Activate(p.activation(), y), type).InLayout(layout));
}

// The filters come first. A third input has the result's shape.
void ConvolutionBackwardData(Node& node) {
  const auto& p = node.Parameters<fb::Convolution>();
  const Layout layout = LayoutsOf(p.format()).input;
  const Window window = WindowOf(p);
  for (const uint32_t step : {p.stride_h(), p.stride_w(), p.dilate_h(), p.dilate_w()}) {
    if (step < 1 || step > INT16_MAX)
      Invalid("expected a possible stride and dilation, found %u", step);
  }
  const auto multiply = [&](Tensor x, Tensor filters) {
    const Tensor w = ReadFilters(filters, p);
    if (w.FixedDim(0) < 1) Invalid("expected filters, found %s", w.Describe().c_str());
    Tensor y = ConvolvePhases(Rearrange(x, "NCHW", "NHWC"),
                              Rearrange(JoinGroups(w), "OHWI", "OIHW"), window, w.FixedDim(0));
    for (int i = 0; i < 2; ++i) {
      const int64_t pad = window.pads_begin[i];
      const Tensor size = node.input_count() > 2
                              ? node.Input(2).FromLayout(layout).Elements().Dim(i + 2)
                              : (x.Dim(i + 2) - 1) * window.strides[i] - 2 * pad +
                                    (w.Dim(i + 2) - 1) * window.dilations[i] + 1;
      const Tensor lacking = Max(pad + size - y.Dim(i + 1), 0);
      if (lacking.KnownInts() != Ints{0}) y = y.Pad(i + 1, 0, lacking, 0);
      y = y.Slice(i + 1, pad, pad + size);
    }
    return Rearrange(y, "NHWC", "NCHW");
  };
  const Variable accumulators =
      MultiplyOperands(node.Input(1).FromLayout(layout), node.Input(0), multiply);
  node.Output(AsRequested(node, accumulators).InLayout(layout));
}

// In `axes`, Y and X count the tiles.
template <class Table>
Tensor ConvolveLocally(Node& node, const Table& p, std::string_view axes, bool flipped) {
  if (p.format() != fb::Format::Nchw) Unsupported("expected the layout NCHW");
  const Tensor x = Rearrange(node.Input(0).Real(), "NCHW", "NHWC");
  const Tensor w = Rearrange(node.Input(1).Real(), axes, "YXGHWIO");
  const LocalConvOp op = {WindowOf(p), {}};
  return node.emit().Add(op, {x, flipped ? w.Reverse(3).Reverse(4) : w});
}

template <bool kGrouped>
void Local(Node& node) {
  const auto& p = node.Parameters<fb::Convolution>();
  const Tensor y = ConvolveLocally(node, p, kGrouped ? "GYXIHWO" : "YXIHWO", p.flipped() != 0);
  // Each tile must be one pixel.
  const Tensor w = node.Input(1).Real();
  const Sizes shape = {y.Dim(0), w.Dim(-6), w.Dim(-5), y.Dim(3)};
  node.Output(Rearrange(y.Reshape(shape), "NHWC", "NCHW"));
}

void LocalShare(Node& node) {
  const auto& p = node.Parameters<fb::LocalShare>();
  const Tensor y = ConvolveLocally(node, p, p.grouped() != 0 ? "GYXIHWO" : "YXIHWO", false);
  node.Output(Rearrange(y, "NHWC", "NCHW"));
}

constexpr Operator kConvMatMulOperators[] = {
    {"BatchedMatrixMul", 2, MatrixMul},
    {"ConvBiasForward", 4, ConvBias},
    {"Convolution", 2, Convolution},
    {"Convolution3D", 0, Convolution3D},
    {"ConvolutionBackwardData", 2, ConvolutionBackwardData},
    {"DeformableConvForward", 1, DeformableConv},
    {"Dot", 0, Dot},
    {"GroupLocal", 2, Local<true>},
    {"Local", 2, Local<false>},
    {"LocalShareForward", 1, LocalShare},
    {"MatrixMul", 2, MatrixMul},
};

}  // namespace

Operators ConvMatMulOperators() { return kConvMatMulOperators; }

}  // namespace tiercel::mge
