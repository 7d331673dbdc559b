// Quantized files wrap float operators in pairs of steps:
//   dequantize(q) = (float(q) - zero) * scale
//   quantize(x)   = byte(clamp(round(x / scale) + zero))

#include <algorithm>
#include <cmath>

#include "dnn/core/elements.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// So many products of two bytes cannot overflow an int32.
constexpr int64_t kMaxDepth = INT32_MAX / (255 * 255);

// (float(bytes) + shift) * scale, where the last two are constants that do not enlarge it.
struct Dequantized {
  bool IsPerTensor() const { return shift->rank() == 0 && scale->rank() == 0; }

  Value* bytes;
  Value* shift;
  Value* scale;
};

// Steps back over `value opcode constant`. Gives the constant, or `neutral` if there is no such
// step.
Value* Peel(Rewriter& r, Value*& value, Opcode opcode, double neutral) {
  const Node* node = Primitive(value, opcode);
  if (node == nullptr || !node->input(1)->is_constant() || !SameShape(node->input(0), value)) {
    return r.Scalar(DType::kFloat32, neutral);
  }
  value = node->input(0);
  return node->input(1);
}

std::optional<Dequantized> MatchDequantized(Rewriter& r, Value* value) {
  if (value->type() != DType::kFloat32 || MadeBy<MapOp>(value) == nullptr) return std::nullopt;
  Value* scale = Peel(r, value, Opcode::kMul, 1);
  Value* shift = Peel(r, value, Opcode::kAdd, 0);
  const Node* cast = Primitive(value, Opcode::kCast);
  if (cast == nullptr || !IsByte(cast->input(0)->type()) || !value->has_rank()) return std::nullopt;
  return Dequantized{cast->input(0), shift, scale};
}

double Lowest(DType byte) { return byte == DType::kInt8 ? INT8_MIN : 0; }

// The zero point of a tensor with one, if it is a value of its type and the scale is sound.
std::optional<int64_t> ZeroPoint(const Dequantized& x) {
  if (!x.IsPerTensor()) return std::nullopt;
  const double zero = -*ScalarOf(x.shift);
  const double scale = *ScalarOf(x.scale);
  const double lowest = Lowest(x.bytes->type());
  const bool sound = zero == std::floor(zero) && zero >= lowest && zero <= lowest + UINT8_MAX &&
                     scale > 1e-30 && scale < 1e30;
  return sound ? std::optional(static_cast<int64_t>(zero)) : std::nullopt;
}

// Weights as a matrix whose column j makes output channel j.
struct Columns {
  int64_t Of(int64_t element) const { return leading ? element / depth : element % count; }

  bool leading;
  int64_t count;
  int64_t depth;
};

// Empty unless `parameter` has one value, or one for each column.
std::vector<float> ByColumn(const Value* parameter, const Value* weights, const Columns& columns) {
  const Shape shape = Padded(parameter->shape(), weights->rank());
  const Dim count = Product(shape);
  if (count != 1 && count != (columns.leading ? shape[0] : shape.back())) return {};
  const auto* first = reinterpret_cast<const float*>(parameter->data());
  if (count == 1) return std::vector<float>(columns.count, *first);
  return {first, first + columns.count};
}

template <class Byte>
bool Center(const Value* weights, const Columns& columns, const std::vector<float>& shifts,
            std::vector<int8_t>& centered, std::vector<int32_t>& sums) {
  const auto* stored = reinterpret_cast<const Byte*>(weights->data());
  for (int64_t i = 0; i < std::ssize(centered); ++i) {
    const int64_t column = columns.Of(i);
    const float value = static_cast<float>(stored[i]) + shifts[column];
    if (!(value >= INT8_MIN && value <= INT8_MAX) || value != std::floor(value)) return false;
    centered[i] = static_cast<int8_t>(value);
    sums[column] += centered[i];
  }
  return true;
}

// Null unless the weights less their zero points fit int8, as those of a symmetric quantizer do.
Value* IntegerProduct(Rewriter& r, const Node& node, const Dequantized& x, int64_t zero,
                      const Dequantized& w) {
  Op op = node.op();
  auto* conv = std::get_if<ConvOp>(&op);
  const Dims shape = *w.bytes->fixed_shape();
  const int64_t elements = ElementCount(shape);
  if (elements == 0 || (conv == nullptr && shape.size() != 2)) return nullptr;
  const int64_t count = conv != nullptr ? shape[0] : shape[1];
  const Columns columns = {conv != nullptr, count, elements / count};
  const std::vector<float> shifts = ByColumn(w.shift, w.bytes, columns);
  std::vector<float> scales = ByColumn(w.scale, w.bytes, columns);
  if (shifts.empty() || scales.empty() || columns.depth > kMaxDepth) return nullptr;

  std::vector<int8_t> centered(elements);
  std::vector<int32_t> offsets(count);
  const auto center = w.bytes->type() == DType::kInt8 ? Center<int8_t> : Center<uint8_t>;
  if (!center(w.bytes, columns, shifts, centered, offsets)) return nullptr;
  for (int32_t& offset : offsets) offset *= static_cast<int32_t>(-zero);
  for (float& scale : scales) scale *= static_cast<float>(*ScalarOf(x.scale));
  if (conv != nullptr) conv->pad_value = zero;

  Graph& graph = r.graph();
  Value* sum =
      r.Add(op, {x.bytes, graph.Constant(DType::kInt8, shape, AdoptBytes(std::move(centered)))});
  sum = r.Apply(Opcode::kAdd,
                {sum, graph.Constant(DType::kInt32, {count}, AdoptBytes(std::move(offsets)))});
  return r.Apply(Opcode::kMul,
                 {r.Cast(sum, DType::kFloat32),
                  graph.Constant(DType::kFloat32, {count}, AdoptBytes(std::move(scales)))});
}

}  // namespace

bool SinkDequantize(Rewriter& r, Node& node) {
  const auto* pool = node.As<PoolOp>();
  const bool transposes = node.As<TransposeOp>() != nullptr;
  const bool picks = node.As<ReshapeOp>() != nullptr || node.As<SliceOp>() != nullptr ||
                     node.As<GatherOp>() != nullptr ||
                     (pool != nullptr && pool->kind == PoolKind::kMax && AlwaysSeesInput(*pool));
  std::optional<Dequantized> x =
      transposes || picks ? MatchDequantized(r, node.input(0)) : std::nullopt;
  if (!x || (picks && !ZeroPoint(*x))) return false;
  for (Value** parameter : {&x->shift, &x->scale}) {
    if ((*parameter)->rank() == 0) continue;
    *parameter = r.Repeat(node, {r.RaiseRank(*parameter, x->bytes->rank())});
  }
  Values inputs = node.inputs();
  inputs[0] = x->bytes;
  Value* shifted =
      r.Apply(Opcode::kAdd, {r.Cast(r.Repeat(node, inputs), DType::kFloat32), x->shift});
  return r.Replace(node, r.Apply(Opcode::kMul, {shifted, x->scale}));
}

bool CancelRequantize(Rewriter& r, Node& node) {
  const DType type =
      PrimitiveOpcode(node) == Opcode::kCast ? node.output()->type() : DType::kUndefined;
  if (!IsByte(type)) return false;
  Value* value = node.input(0);
  const std::optional<double> high = ScalarOf(Peel(r, value, Opcode::kMin, INFINITY));
  const std::optional<double> low = ScalarOf(Peel(r, value, Opcode::kMax, -INFINITY));
  const std::optional<double> zero = ScalarOf(Peel(r, value, Opcode::kAdd, 0));
  const Node* round = Primitive(value, Opcode::kRound);
  if (round == nullptr || low != Lowest(type) || high != Lowest(type) + UINT8_MAX) return false;
  value = round->input(0);
  const Value* scale = Peel(r, value, Opcode::kDiv, 1);
  const std::optional<Dequantized> x = MatchDequantized(r, value);
  return x && ZeroPoint(*x) && x->scale == scale && zero == -*ScalarOf(x->shift) &&
         r.Replace(node, x->bytes);
}

bool MultiplyIntegers(Rewriter& r, Node& node) {
  const bool product = node.As<MatMulOp>() != nullptr || node.As<ConvOp>() != nullptr;
  if (!product || BareProduct(node.output()) == nullptr) return false;
  const std::optional<Dequantized> x = MatchDequantized(r, node.input(0));
  const std::optional<Dequantized> w = MatchDequantized(r, node.input(1));
  const std::optional<int64_t> zero = x ? ZeroPoint(*x) : std::nullopt;
  return zero && w && w->bytes->is_constant() &&
         r.Replace(node, IntegerProduct(r, node, *x, *zero, *w));
}

}  // namespace tiercel::graph
