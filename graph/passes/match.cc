#include "graph/passes/match.h"

#include <algorithm>
#include <cmath>

#include "dnn/core/elements.h"
#include "dnn/core/views.h"

namespace tiercel::graph {

std::optional<Opcode> PrimitiveOpcode(const Node& node) {
  const auto* map = node.As<MapOp>();
  const int count = node.input_count();
  if (map == nullptr || std::ssize(map->program) != count + 1 ||
      OperandCount(map->program.back().opcode) != count) {
    return std::nullopt;
  }
  for (int i = 0; i < count; ++i) {
    const Instruction& load = map->program[i];
    if (load.opcode != Opcode::kInput || load.immediate != i ||
        map->program.back().operands[i] != i) {
      return std::nullopt;
    }
  }
  return map->program.back().opcode;
}

Node* Primitive(const Value* value, Opcode opcode) {
  Node* node = MadeBy<MapOp>(value);
  return node != nullptr && PrimitiveOpcode(*node) == opcode ? node : nullptr;
}

std::optional<double> ScalarOf(const Value* value) {
  if (value == nullptr || !value->is_constant() || value->rank() != 0) return std::nullopt;
  const Scalar scalar = LoadScalar(value->data(), value->type(), 0);
  return CastScalar(scalar, value->type(), DType::kFloat64).real;
}

bool IsZeros(const Value* value) {
  if (value == nullptr || !value->is_constant()) return false;
  const auto count = static_cast<int64_t>(value->byte_size() / SizeOf(value->type()));
  for (int64_t i = 0; i < count; ++i) {
    const Scalar element = LoadScalar(value->data(), value->type(), i);
    if (element.real != 0 || element.integer != 0) return false;
  }
  return count > 0;
}

std::optional<WithScalar> MatchWithScalar(const Value* value, Opcode opcode) {
  const Node* node = Primitive(value, opcode);
  const std::optional<double> scalar = node != nullptr ? ScalarOf(node->input(1)) : std::nullopt;
  if (!scalar) return std::nullopt;
  return WithScalar{node->input(0), *scalar};
}

std::optional<WithScalar> MatchScaled(const Value* value) {
  std::optional<WithScalar> scaled = MatchWithScalar(value, Opcode::kMul);
  if (const auto divided = MatchWithScalar(value, Opcode::kDiv)) {
    scaled = {divided->x, 1 / divided->scalar};
  }
  if (!scaled || !IsFloat(value->type()) || !std::isfinite(scaled->scalar)) return std::nullopt;
  return scaled;
}

bool HasOneUser(const Value* value) {
  if (value == nullptr || value->uses().empty()) return false;
  const Node* first = value->uses()[0].node;
  return std::ranges::all_of(value->uses(), [&](const Use& use) { return use.node == first; });
}

Node* OnlyUse(const Value* value) {
  if (value == nullptr || value->uses().size() != 1) return nullptr;
  Node* node = value->uses()[0].node;
  return node->is_sink() ? nullptr : node;
}

bool BecomesResult(const Value* value, int depth) {
  constexpr int kMaxDepth = 4;
  return std::ranges::any_of(value->uses(), [&](const Use& use) {
    if (use.node->is_sink()) return true;
    const bool passes = use.node->As<MapOp>() != nullptr || IsView(use.node->op());
    return passes && depth < kMaxDepth && BecomesResult(use.node->output(), depth + 1);
  });
}

bool HasShape(const Value* value, const Shape& shape) {
  return value != nullptr && value->has_rank() && value->shape() == shape;
}

bool SameShape(const Value* a, const Value* b) {
  return b != nullptr && b->has_rank() && HasShape(a, b->shape());
}

Shape Padded(const Shape& shape, int rank) {
  Shape padded(std::max(rank - shape.size(), 0), 1);
  for (const Dim& dim : shape) padded.push_back(dim);
  return padded;
}

Shape WithoutUnits(const Shape& shape) {
  Shape kept;
  for (const Dim& dim : shape) {
    if (dim != 1) kept.push_back(dim);
  }
  return kept;
}

Shape Permuted(const Shape& shape, const Dims& permutation) {
  Shape permuted;
  for (const int64_t axis : permutation) permuted.push_back(shape[axis]);
  return permuted;
}

Dims Inverse(const Dims& permutation) {
  Dims inverse = permutation;
  for (int i = 0; i < permutation.size(); ++i) inverse[permutation[i]] = i;
  return inverse;
}

std::optional<std::vector<int64_t>> AxesOf(const Value* operand, int rank) {
  std::optional<std::vector<int64_t>> axes = operand->integers();
  if (!axes || rank < 0) return std::nullopt;
  uint32_t seen = 0;
  for (int64_t& axis : *axes) {
    axis += axis < 0 ? rank : 0;
    if (axis < 0 || axis >= rank || ((seen >> axis) & 1) != 0) return std::nullopt;
    seen |= uint32_t{1} << axis;
  }
  return axes;
}

// float32 then rounds away every score below 10^12. Milder fills differ in rows that are masked
// throughout.
bool IsMaskFill(const Value* value) { return ScalarOf(value).value_or(0) <= -1e20; }

bool AlwaysSeesInput(const PoolOp& pool) {
  const Window& window = pool.window;
  bool sees = true;
  for (int i = 0; i < window.strides.size() && i < pool.kernel.size(); ++i) {
    sees &= window.dilations[i] == 1 &&
            std::max(window.pads_begin[i], window.pads_end[i]) < pool.kernel[i];
  }
  return sees;
}

bool IsLight(const Node& node) {
  return IsView(node.op()) || node.As<MapOp>() != nullptr || node.As<ConcatOp>() != nullptr ||
         node.As<PadOp>() != nullptr || node.As<GatherOp>() != nullptr ||
         node.As<ResampleOp>() != nullptr || node.As<ReduceOp>() != nullptr;
}

bool TouchesFloat32(const Node& node) {
  const auto is_float32 = [](const Value* value) { return value->type() == DType::kFloat32; };
  return std::ranges::any_of(node.inputs(), is_float32) ||
         std::ranges::any_of(node.outputs(), is_float32);
}

Node* BareGemm(const Value* value) {
  Node* node = value != nullptr ? value->producer() : nullptr;
  const ScalarProgram* epilogue = node != nullptr ? EpilogueOf(node->op()) : nullptr;
  return epilogue != nullptr && epilogue->empty() && value->has_rank() ? node : nullptr;
}

bool IsPerColumn(const Value* value, const Value* gemm) {
  if (!value->is_constant() || value->rank() > gemm->rank()) return false;
  const Dim count = Product(value->shape());
  if (count == 0) return false;  // Its other dimensions could be anything.
  return count == 1 || (count == value->shape().back() && count == gemm->shape().back());
}

}  // namespace tiercel::graph
