#include <algorithm>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/quantization.h"
#include "serialization/onnx/lowerings/windows.h"

// MatMul and Conv of 8-bit integers. Zero points become int32 terms beside the bare GEMM:
//   sum (a - za)(b - zb) = sum a b - za sum (b - zb) - zb sum a

namespace tiercel::onnx {
namespace {

// One operand, with its zero point in int32, or none if that is provably 0.
struct IntegerOperand {
  IntegerOperand(Tensor x, const std::optional<Tensor>& given_zero, bool make_signed) : bytes(x) {
    if (x.type() != kUint8 && x.type() != kInt8) {
      Invalid("expected uint8 or int8, found %s", x.Describe().c_str());
    }
    const int shift = make_signed && x.type() == kUint8 ? 128 : 0;
    if (shift != 0) bytes = Apply(kXor, x, shift).Cast(kInt8);
    const Tensor zero_point = given_zero.value_or(x.emit().Number(x.type(), 0));
    const std::optional<Ints> known = zero_point.KnownInts();
    if (known && std::ranges::count(*known, shift) == std::ssize(*known)) return;
    zero = shift != 0 ? zero_point.Cast(kInt32) - shift : zero_point.Cast(kInt32);
  }

  Tensor bytes;
  std::optional<Tensor> zero;
};

// The sum of (b - zb) over some axes, of `count` elements in all.
Tensor CenteredSum(const IntegerOperand& b, const Ints& axes, bool keep_dims, Tensor count) {
  const Tensor sum = b.bytes.Cast(kInt32).Reduce(ReduceKind::kSum, axes, keep_dims);
  return b.zero ? sum - *b.zero * count.Cast(kInt32) : sum;
}

// Moves a convolution's padding into its input, which has its channels last.
Tensor PadAhead(Window& window, Tensor x, Tensor w, Tensor fill) {
  for (int i = 0; i < window.strides.size(); ++i) {
    const bool same = window.pad_mode != PadMode::kExplicit;
    if (!same && window.pads_begin[i] + window.pads_end[i] == 0) continue;
    const Tensor last_start = (x.Dim(i + 1) - 1) / window.strides[i] * window.strides[i];
    const Tensor total =
        Max(last_start + (w.Dim(i + 1) - 1) * window.dilations[i] + 1 - x.Dim(i + 1), 0);
    const Tensor before = PadBefore(window, i, total);
    x = x.Pad(i + 1, before, same ? TensorOrNumber(total - before) : window.pads_end[i], fill);
    window.pads_begin[i] = window.pads_end[i] = 0;
  }
  window.pad_mode = PadMode::kExplicit;
  return x;
}

// The result has its channels last.
Tensor IntegerConv(Node& node, Tensor input, const std::optional<Tensor>& x_zero, Tensor weights,
                   const std::optional<Tensor>& w_zero) {
  Emitter& emit = node.emit();
  ConvOp op = ReadConv(node, input, weights);
  const int rank = weights.rank();
  IntegerOperand x(ChannelsLast(input, rank), x_zero, false);
  const IntegerOperand w(ChannelsLast(weights, rank), w_zero, true);
  if (x_zero) {
    x_zero->RequireShape("one zero point,", {});
    const std::optional<Ints> known = x_zero->KnownInts();
    op.pad_value = known ? known->front() : 0;
    if (!known) x.bytes = PadAhead(op.window, x.bytes, w.bytes, *x_zero);
  }
  Tensor y = emit.Add(op, {x.bytes, w.bytes});
  if (x.zero) y = y + -*x.zero * CenteredSum(w, Range(1, rank), false, w.bytes.Elements(1, rank));
  if (!w.zero) return y;
  const Tensor ones = emit.Number(kInt8, 1).Broadcast(Chain({op.groups}, w.bytes.DimList(1, rank)));
  Tensor sums = emit.Add(op, {x.bytes, ones});
  const Tensor filters = weights.Dim(0);
  if (op.groups > 1 && weights.KnownDim(0) != op.groups) {
    sums = sums.Gather(-1, emit.Iota(filters) / (filters / op.groups));
  }
  return y + sums * -*w.zero;
}

void ConvInteger(Node& node) {
  const Tensor y = IntegerConv(node, node.Input(0), ReadZeroPoint(node, 2), node.Input(1),
                               ReadZeroPoint(node, 3));
  node.Output(ChannelsFirst(y, y.rank()));
}

void MatMulInteger(Node& node) {
  node.Output(
      IntegerMatMul(node.Input(0), ReadZeroPoint(node, 2), node.Input(1), ReadZeroPoint(node, 3)));
}

Tensor PerRow(Tensor values) { return values.rank() == 1 ? values.Unsqueeze({1}) : values; }

// By the inputs that QLinearConv and QLinearMatMul share.
Tensor Requantize(Node& node, Tensor sum) {
  const auto scale = [&](int index) {
    return Quantization::Read(node, index).scale.Cast(kFloat32);
  };
  const Tensor factor = PerRow(scale(1)) * scale(4) / scale(6);
  return Quantization::Read(node, 6).Round(sum.Cast(kFloat32) * factor, node.Input(0).type());
}

void OutputQLinearConv(Node& node, int64_t channel_axis) {
  const Tensor x = channel_axis == 1 ? node.Input(0) : node.Input(0).MoveAxis(-1, 1);
  const Tensor sum =
      IntegerConv(node, x, ReadZeroPoint(node, 2), node.Input(3), ReadZeroPoint(node, 5));
  node.Output(Requantize(node, AddBias(sum, node.OptionalInput(8))).MoveAxis(-1, channel_axis));
}

void QLinearMatMul(Node& node) {
  const Tensor a = node.Input(0);
  const Tensor b = node.Input(3);
  if (IsInteger(a.type()) && IsInteger(b.type()) && IsInteger(node.Input(7).type())) {
    return node.Output(
        Requantize(node, IntegerMatMul(a, ReadZeroPoint(node, 2), b, ReadZeroPoint(node, 5))));
  }
  const Quantization rows = Quantization::Read(node, 1);
  const Quantization result = Quantization::Read(node, 6);
  const Tensor left = Quantization{PerRow(rows.scale), PerRow(node.Input(2))}.Dequantize(a);
  const Tensor y = GeneralMatMul(left, Quantization::Read(node, 4).Dequantize(b));
  const DType type = node.Input(7).type();
  if (IsInteger(type)) return node.Output(result.Quantize(y, type));
  const Tensor quotient = y / result.scale.Cast(kFloat32) + node.Input(7).Cast(kFloat32);
  node.Output(CastToNarrowFloat(node, quotient, type));
}

constexpr Operator kIntegerConvMatMulOperators[] = {
    {"ConvInteger", ConvInteger},
    {"MatMulInteger", MatMulInteger},
    {"QLinearConv", [](Node& n) { OutputQLinearConv(n, 1); }},
    {"QLinearMatMul", QLinearMatMul},
    {"com.microsoft.QLinearConv",
     [](Node& n) { OutputQLinearConv(n, n.Flag("channels_last") ? -1 : 1); }},
};

}  // namespace

Tensor IntegerMatMul(Tensor left, const std::optional<Tensor>& a_zero, Tensor right,
                     const std::optional<Tensor>& b_zero) {
  if (left.value()->rank() == 1)
    return IntegerMatMul(left.Unsqueeze({0}), a_zero, right, b_zero)
        .Squeeze({right.rank() == 1 ? -1 : -2});
  if (right.rank() == 1)
    return IntegerMatMul(left, a_zero, right.Unsqueeze({1}), b_zero).Squeeze({-1});
  std::optional<Tensor> added;
  if (!left.value()->has_rank()) left = Unsqueezed(left, added.emplace(AxisIfVector(left, -2)));
  const IntegerOperand a(left, a_zero, false);
  const IntegerOperand b(right, b_zero, true);
  Tensor y = MatMul(a.bytes, b.bytes);
  if (a.zero) y = y + -PerRow(*a.zero) * CenteredSum(b, {-2}, right.rank() > 2, right.Dim(-2));
  if (b.zero) y = y + left.Cast(kInt32).Reduce(ReduceKind::kSum, {-1}, true) * -*b.zero;
  return added ? Squeezed(y, *added) : y;
}

Operators IntegerConvMatMulOperators() { return kIntegerConvMatMulOperators; }

}  // namespace tiercel::onnx
