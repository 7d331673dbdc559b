#include "graph/passes/dequantized.h"

#include <cmath>

namespace tiercel::graph {

bool Quantizes(const Node& node) {
  return node.As<MapOp>() != nullptr && node.input_count() == 1 &&
         AccumulatesInFloat32(node.input(0)->type()) && IsQuantized(node.output()->type());
}

std::optional<Dequantized> MatchDequantized(Rewriter& r, Value* value) {
  const Node* node = MadeBy<MapOp>(value);
  if (node == nullptr || value->type() != DType::kFloat32 || !value->has_rank() ||
      !IsQuantized(node->input(0)->type()) || !SameShape(node->input(0), value)) {
    return std::nullopt;
  }
  const std::optional<Opcode> opcode = PrimitiveOpcode(*node);
  if (opcode == Opcode::kCast) {
    return Dequantized{node->input(0), r.Scalar(DType::kFloat32, 1), r.Scalar(DType::kFloat32, 0)};
  }
  if (opcode != Opcode::kDequantize || !node->input(1)->is_constant() ||
      !node->input(2)->is_constant()) {
    return std::nullopt;
  }
  return Dequantized{node->input(0), node->input(1), node->input(2)};
}

std::optional<int64_t> ZeroPoint(const Dequantized& x) {
  if (!x.IsPerTensor()) return std::nullopt;
  const double zero = *ScalarOf(x.zero);
  const double scale = *ScalarOf(x.scale);
  const DType type = x.bytes->type();
  const bool in_range =
      IsByte(type) ? zero >= LowestQuantized(type) && zero <= HighestQuantized(type) : zero == 0;
  const bool sound = in_range && zero == std::floor(zero) && scale > 1e-30 && scale < 1e30;
  return sound ? std::optional(static_cast<int64_t>(zero)) : std::nullopt;
}

}  // namespace tiercel::graph
