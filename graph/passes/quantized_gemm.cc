#include <algorithm>
#include <cmath>

#include "graph/passes/dequantized.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// So many products of two bytes cannot overflow an int32.
constexpr int64_t kMaxKSize = INT32_MAX / (255 * 255);

// Weights as a matrix whose column j makes output channel j.
struct Columns {
  int64_t Of(int64_t element) const { return leading ? element / k_size : element % count; }

  bool leading;
  int64_t count;
  int64_t k_size;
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
bool Center(const Value* weights, const Columns& columns, const std::vector<float>& zeros,
            std::vector<int8_t>& centered, std::vector<int32_t>& sums) {
  const auto* stored = reinterpret_cast<const Byte*>(weights->data());
  for (int64_t i = 0; i < std::ssize(centered); ++i) {
    const int64_t column = columns.Of(i);
    const float value = static_cast<float>(stored[i]) - zeros[column];
    if (!(value >= INT8_MIN && value <= INT8_MAX) || value != std::floor(value)) return false;
    centered[i] = static_cast<int8_t>(value);
    sums[column] += centered[i];
  }
  return true;
}

// Null unless the weights less their zero points fit int8, as those of a symmetric quantizer do.
Value* IntegerGemm(Rewriter& r, Op op, Value* x, int64_t zero, const Value* weights,
                   const Columns& columns, const std::vector<float>& zeros) {
  if (columns.k_size > kMaxKSize) return nullptr;
  std::vector<int8_t> centered(columns.count * columns.k_size);
  std::vector<int32_t> offsets(columns.count);
  const auto center = weights->type() == DType::kInt8 ? Center<int8_t> : Center<uint8_t>;
  if (!center(weights, columns, zeros, centered, offsets)) return nullptr;
  for (int32_t& offset : offsets) offset *= static_cast<int32_t>(-zero);
  if (auto* conv = std::get_if<ConvOp>(&op)) conv->pad_value = zero;

  Graph& graph = r.graph();
  Value* sum = r.Add(op, {x, graph.Constant(DType::kInt8, *weights->fixed_shape(),
                                            AdoptBytes(std::move(centered)))});
  sum = r.Apply(Opcode::kAdd, {sum, graph.Constant(DType::kInt32, {columns.count},
                                                   AdoptBytes(std::move(offsets)))});
  return r.Cast(sum, DType::kFloat32);
}

// The scales go into an epilogue at once, since a bare GEMM of float8 would be float8.
Value* Float8Gemm(Rewriter& r, Op op, Value* x, Value* weights, Value* scales) {
  ProgramBuilder epilogue;
  const int sum = epilogue.Input(0, DType::kFloat32);
  epilogue.Apply(Opcode::kMul, sum, epilogue.Input(1, DType::kFloat32));
  *EpilogueOf(op) = epilogue.program();
  return r.Add(op, {x, weights, scales});
}

Value* QuantizedGemm(Rewriter& r, const Node& node, const Dequantized& x, int64_t zero,
                     const Dequantized& w) {
  const bool is_conv = node.As<ConvOp>() != nullptr;
  const Dims shape = *w.bytes->fixed_shape();
  const int64_t elements = ElementCount(shape);
  if (elements == 0 || (!is_conv && shape.size() != 2)) return nullptr;
  const int64_t count = is_conv ? shape[0] : shape[1];
  const Columns columns = {is_conv, count, elements / count};
  const std::vector<float> zeros = ByColumn(w.zero, w.bytes, columns);
  std::vector<float> factors = ByColumn(w.scale, w.bytes, columns);
  if (zeros.empty() || factors.empty()) return nullptr;
  for (float& factor : factors) factor *= static_cast<float>(*ScalarOf(x.scale));
  Value* scales = r.graph().Constant(DType::kFloat32, {count}, AdoptBytes(std::move(factors)));
  if (IsByte(x.bytes->type())) {
    return r.Apply(Opcode::kMul,
                   {IntegerGemm(r, node.op(), x.bytes, zero, w.bytes, columns, zeros), scales});
  }
  const bool centered = std::ranges::count(zeros, 0.0f) == count;
  return centered ? Float8Gemm(r, node.op(), x.bytes, w.bytes, scales) : nullptr;
}

// A MatMul of 8-bit operands whose other operands are constants with an element for each column,
// and whose result can be a view.
bool IsMergeable(const Node& node) {
  if (node.As<MatMulOp>() == nullptr || !IsQuantized(node.input(0)->type()) ||
      !node.input(1)->is_constant() || node.input(1)->rank() != 2 || !node.output()->has_rank()) {
    return false;
  }
  for (int i = kFirstEpilogueOperand; i < node.input_count(); ++i) {
    if (!node.input(i)->is_constant() || !HasShape(node.input(i), {node.input(1)->shape()[1]}))
      return false;
  }
  // A Map may yet join the epilogue, perhaps through a Reshape.
  const auto copies = [](const Use& use) {
    return use.node->is_sink() || use.node->As<MapOp>() != nullptr;
  };
  return std::ranges::none_of(node.output()->uses(), [&](const Use& use) {
    return copies(use) || (use.node->As<ReshapeOp>() != nullptr &&
                           std::ranges::any_of(use.node->output()->uses(), copies));
  });
}

bool AreAlike(const Node& a, const Node& b) {
  return std::ranges::equal(*EpilogueOf(a.op()), *EpilogueOf(b.op())) &&
         std::ranges::equal(a.inputs(), b.inputs(), {}, &Value::type, &Value::type);
}

}  // namespace

bool MultiplyQuantized(Rewriter& r, Node& node) {
  const bool gemm = node.As<MatMulOp>() != nullptr || node.As<ConvOp>() != nullptr;
  if (!gemm || BareGemm(node.output()) == nullptr) return false;
  const std::optional<Dequantized> x = MatchDequantized(r, node.input(0));
  const std::optional<Dequantized> w = MatchDequantized(r, node.input(1));
  const std::optional<int64_t> zero = x ? ZeroPoint(*x) : std::nullopt;
  return zero && w && w->bytes->is_constant() &&
         IsByte(x->bytes->type()) == IsByte(w->bytes->type()) &&
         r.Replace(node, QuantizedGemm(r, node, *x, *zero, *w));
}

bool MergeQuantizedSiblings(Rewriter& r, Node& node) {
  if (!IsMergeable(node) || node.input(0)->is_constant()) return false;
  std::vector<Node*> siblings;
  for (const Use& use : node.input(0)->uses()) {
    if (use.index == 0 && !r.IsSettled(*use.node) && IsMergeable(*use.node) &&
        AreAlike(node, *use.node)) {
      siblings.push_back(use.node);
    }
  }
  if (siblings.size() < 2) return false;
  std::ranges::sort(siblings, {}, &Node::id);

  Values inputs = {node.input(0)};
  for (int i = 1; i < node.input_count(); ++i) {
    Values parts;
    for (const Node* sibling : siblings) parts.push_back(sibling->input(i));
    inputs.push_back(r.Add(ConcatOp{parts[0]->rank() - 1}, parts));
  }
  Value* merged = r.Repeat(node, inputs);
  bool changed = false;
  Dim start = 0;
  for (Node* sibling : siblings) {
    const Dim end = start + sibling->input(1)->shape()[1];
    changed |= r.Replace(*sibling, r.Slice(merged, node.output()->rank() - 1, start, end));
    start = end;
  }
  return changed;
}

}  // namespace tiercel::graph
