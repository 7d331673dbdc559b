#include "serialization/onnx/lowerings/microsoft_quantized.h"

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/quantization.h"
#include "serialization/onnx/lowerings/windows.h"

// The operators that ONNX Runtime's quantizers write.

namespace tiercel::onnx {
namespace {

// Input `index`, by the scale and zero point that follow it.
Tensor Real(Node& node, int index) {
  return Quantization::Read(node, index + 1).Dequantize(node.Input(index));
}

// By the scale and zero point at input `index`, and by default in the type of input `like`.
void OutputQuantized(Node& node, Tensor y, int index, int like = 0) {
  node.Output(Quantization::Read(node, index).Quantize(y, node.Input(like).type()));
}

void QLinearLeakyRelu(Node& node) {
  const Tensor x = Real(node, 0);
  OutputQuantized(node, Select(x < 0, x * node.Float("alpha", 0.01f), x), 3);
}

void QLinearSoftmax(Node& node) {
  const Tensor x = Real(node, 0);
  const int axis = node.Axis(x, -1);
  const Tensor rows = node.Int("opset") < 13
                          ? x.Reshape(Chain(x.DimList(0, axis), {x.Elements(axis, x.rank())}))
                          : x;
  OutputQuantized(node, node.emit().Add(SoftmaxOp{axis}, {rows}).Reshape({x.Shape()}), 3);
}

void QLinearConcat(Node& node) {
  Tensors parts;
  for (int index = 2; index < node.input_count(); index += 3) parts.push_back(Real(node, index));
  OutputQuantized(node, Concat(node.Int("axis"), parts), 0, 2);
}

template <bool kGlobal>
void QLinearAveragePool(Node& node) {
  const bool last = node.Flag("channels_last");
  const Tensor x = Real(node, 0).MoveAxis(last ? -1 : 1, 1);
  const Tensor y =
      kGlobal ? x.Reduce(ReduceKind::kMean, Range(2, x.rank()), true) : AveragePool(node, x);
  OutputQuantized(node, y.MoveAxis(1, last ? -1 : 1), 3);
}

void QLinearReduceMean(Node& node) {
  const Tensor x = Real(node, 0);
  const Ints axes = node.IntList("axes");
  OutputQuantized(node,
                  x.Reduce(ReduceKind::kMean, axes.empty() ? Range(0, x.rank()) : axes,
                           node.Flag("keepdims", true)),
                  3);
}

void QGemm(Node& node) {
  const auto matrix = [&](int index, const char* flag) {
    return node.Input(index).Transpose(node.Flag(flag) ? Ints{1, 0} : Ints{0, 1});
  };
  const Quantization a = Quantization::Read(node, 1);
  const Quantization b = Quantization::Read(node, 4);
  Tensor sums = IntegerMatMul(matrix(0, "transA"), a.zero, matrix(3, "transB"), b.zero);
  if (const auto bias = node.OptionalInput(6)) sums = sums + *bias;
  const Tensor scale = a.scale * b.scale * node.Float("alpha", 1);
  if (!node.OptionalInput(7)) return node.Output(sums.Cast(kFloat32) * scale);
  const Quantization y = Quantization::Read(node, 7);
  node.Output(y.Round(sums.Cast(kFloat32) * (scale / y.scale), node.Input(0).type()));
}

void OutputScaled(Node& node, Tensor sums, Tensor scale, int bias_input) {
  const Tensor y = (sums.Cast(kFloat32) * Widened(scale)).Cast(scale.type());
  const std::optional<Tensor> bias = node.OptionalInput(bias_input);
  node.Output(bias ? y + *bias : y);
}

void DynamicQuantizeMatMul(Node& node) {
  const Quantization a = QuantizationByRange(node.Input(0));
  const Quantization b = Quantization::Read(node, 2);
  OutputScaled(node,
               IntegerMatMul(a.Quantize(node.Input(0), kUint8), a.zero, node.Input(1), b.zero),
               a.scale * b.scale, 4);
}

void MatMulIntegerToFloat(Node& node) {
  const Tensor sums =
      IntegerMatMul(node.Input(0), ReadZeroPoint(node, 4), node.Input(1), ReadZeroPoint(node, 5));
  OutputScaled(node, sums, node.Input(2) * node.Input(3), 6);
}

// As a [K, columns] matrix of floats. `groups` gives the block of each row.
Tensor DequantizedColumns(const PackedColumns& w, const std::optional<Tensor>& groups) {
  const int64_t blocks = (w.k_size + w.block - 1) / w.block;
  const auto per_block = [&](Tensor values) {
    const Tensor table = Unpacked(values.Reshape({w.columns, -1}), w.bits).Slice(1, 0, blocks);
    if (!groups) return table.Unsqueeze({2});
    return table.Gather(
        1, groups->Pad(0, 0, blocks * w.block - groups->Dim(0), 0).Reshape({blocks, w.block}));
  };
  const Quantization how = {
      per_block(w.scales),
      w.zero_points ? per_block(*w.zero_points) : w.codes.emit().Number(kUint8, 1 << (w.bits - 1))};
  const Tensor real = how.Dequantize(Unpacked(w.codes.Reshape({w.columns, blocks, -1}), w.bits));
  return real.Reshape({w.columns, blocks * w.block}).Slice(1, 0, w.k_size).Transpose({1, 0});
}

void MatMulNBits(Node& node) {
  if (node.Flag("weight_prepacked")) Unsupported("the weights are packed for another engine");
  const Tensor a = node.Input(0);
  const PackedColumns w = {.columns = PositiveInt(node, "N"),
                           .k_size = PositiveInt(node, "K"),
                           .block = PositiveInt(node, "block_size"),
                           .bits = ReadBits(node),
                           .codes = node.Input(1),
                           .scales = node.Input(2),
                           .zero_points = node.OptionalInput(3)};
  const bool may_round_input = MayRoundInput(node);
  const std::optional<Tensor> groups = node.OptionalInput(4);
  const Tensor y = groups ? GeneralMatMul(a, DequantizedColumns(w, groups).Cast(a.type()))
                          : MultiplyColumns(a, w, may_round_input);
  const std::optional<Tensor> bias = node.OptionalInput(5);
  node.Output(bias ? y + *bias : y);
}

// The values of bitsandbytes' codes, FP4's and then NF4's, as parts of a block's largest magnitude.
Tensor Bnb4Levels(Node& node) {
  const int64_t type = node.Int("quant_type");
  if (type != 0 && type != 1)
    Invalid("expected attribute 'quant_type' to be 0 or 1, found %" PRId64, type);
  if (type == 0) {
    const Tensor sizes = node.emit().Reals({0, 0.0625, 8, 12, 4, 6, 2, 3}) / 12;
    return Concat(0, {sizes, -sizes});
  }
  return node.emit().Reals({-1, -0.6961928f, -0.52507305f, -0.39491749f, -0.28444138f, -0.18477343f,
                            -0.091050036f, 0, 0.0795803f, 0.1609302f, 0.2461123f, 0.33791524f,
                            0.44070983f, 0.562617f, 0.72295684f, 1});
}

// The blocks run through the whole [N, K] matrix, and a byte's first code is its upper one.
void MatMulBnb4(Node& node) {
  node.Ignore({"training_mode"});
  if (!node.Flag("transB", true)) Unsupported("expected attribute 'transB' to be 1, found 0");
  const Tensor a = node.Input(0);
  const int64_t rows = PositiveInt(node, "N");
  const int64_t columns = PositiveInt(node, "K");
  const int64_t block = PositiveInt(node, "block_size");
  const int64_t count = rows * columns;
  const int64_t blocks = (count + block - 1) / block;
  const Tensor codes =
      Unpacked(node.Input(1).Reshape({(count + 1) / 2, 1}), 4).Reverse(1).Reshape({-1});
  const Tensor levels =
      Bnb4Levels(node).Gather(0, codes.Cast(kInt32)).Pad(0, 0, blocks * block - codes.Dim(0), 0);
  const Tensor scaled =
      levels.Reshape({blocks, block}) * Widened(node.Input(2)).Reshape({blocks, 1});
  const Tensor w = scaled.Reshape({-1}).Slice(0, 0, count).Reshape({rows, columns}).Cast(a.type());
  node.Output(GeneralMatMul(a, w.Transpose({1, 0})));
}

void GatherBlockQuantized(Node& node) {
  const Tensor data = node.Input(0);
  const int bits = ReadBits(node);
  if (data.Axis(node.Int("gather_axis", 0)) != 0 ||
      data.Axis(node.Int("quantize_axis", 1)) != data.rank() - 1 || data.rank() < 2) {
    Unsupported("expected to gather along the first axis, with blocks along the last");
  }
  const int64_t block_size = PositiveInt(node, "block_size", 128);
  if (const std::optional<Dims> shape = data.value()->fixed_shape(); shape && shape->size() == 2) {
    const PackedColumns table = {.columns = (*shape)[0],
                                 .k_size = (*shape)[1] * 8 / bits,
                                 .block = block_size,
                                 .bits = bits,
                                 .codes = data,
                                 .scales = node.Input(2),
                                 .zero_points = node.OptionalInput(3)};
    if (const std::optional<Tensor> y = GatherPacked(table, node.Input(1)))
      return node.Output(y->Cast(table.scales.type()));
  }
  const auto rows = [&](int index) {
    return Unpacked(node.Input(index).Gather(0, node.Input(1)), bits);
  };
  const Tensor q = rows(0);
  const Tensor block = node.emit().Iota(q.Dim(-1)) / block_size;
  const Quantization how = {
      rows(2).Gather(-1, block),
      node.OptionalInput(3)
          ? rows(3).Gather(-1, block)
          : node.emit().Number(kUint8, data.type() == kUint8 ? 1 << (bits - 1) : 0)};
  node.Output(how.Dequantize(q).Cast(how.scale.type()));
}

constexpr Operator kMicrosoftQuantizedOperators[] = {
    {"com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul},
    {"com.microsoft.GatherBlockQuantized", GatherBlockQuantized,
     "Gathers along the first axis, with blocks along the last"},
    {"com.microsoft.MatMulBnb4", MatMulBnb4, "The weights become floats, and `transB` is 1"},
    {"com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat},
    {"com.microsoft.MatMulNBits", MatMulNBits,
     "With `g_idx` or float zero points, the weights become floats"},
    {"com.microsoft.QGemm", QGemm},
    {"com.microsoft.QLinearAdd", [](Node& n) { OutputQuantized(n, Real(n, 0) + Real(n, 3), 6); }},
    {"com.microsoft.QLinearAveragePool", QLinearAveragePool<false>},
    {"com.microsoft.QLinearConcat", QLinearConcat},
    {"com.microsoft.QLinearGlobalAveragePool", QLinearAveragePool<true>},
    {"com.microsoft.QLinearLeakyRelu", QLinearLeakyRelu},
    {"com.microsoft.QLinearMul", [](Node& n) { OutputQuantized(n, Real(n, 0) * Real(n, 3), 6); }},
    {"com.microsoft.QLinearReduceMean", QLinearReduceMean},
    {"com.microsoft.QLinearSigmoid",
     [](Node& n) { OutputQuantized(n, Apply(kSigmoid, Real(n, 0)), 3); }},
    {"com.microsoft.QLinearSoftmax", QLinearSoftmax},
    {"com.microsoft.QLinearWhere",
     [](Node& n) { OutputQuantized(n, Select(n.Input(0), Real(n, 1), Real(n, 4)), 7, 1); }},
};

}  // namespace

Tensor MultiplyColumns(Tensor a, const PackedColumns& w, bool may_round_input) {
  if (const std::optional<Tensor> y = MultiplyPacked(a, w, may_round_input)) return *y;
  return GeneralMatMul(a, DequantizedColumns(w, std::nullopt).Cast(a.type()));
}

int ReadBits(Node& node, const char* name, int64_t absent) {
  const int64_t bits = node.Int(name, absent);
  if (bits != 2 && bits != 4 && bits != 8)
    Unsupported("expected 2, 4 or 8 bits, found %" PRId64, bits);
  return static_cast<int>(bits);
}

bool MayRoundInput(Node& node) {
  constexpr int64_t kInt8Accuracy = 4;
  return node.Int("accuracy_level", 0) == kInt8Accuracy;
}

Tensor Unpacked(Tensor bytes, int bits) {
  if (bytes.type() != kUint8 || bits == 8) return bytes;
  const Tensor shifts = (bytes.emit().Iota(8 / bits) * bits).Cast(kUint8);
  const Tensor fields = Apply(kShiftRight, bytes.Unsqueeze({-1}), shifts) & ((1 << bits) - 1);
  return fields.Reshape(Chain(bytes.DimList(0, bytes.rank() - 1), {bytes.Dim(-1) * (8 / bits)}));
}

Operators MicrosoftQuantizedOperators() { return kMicrosoftQuantizedOperators; }

}  // namespace tiercel::onnx
