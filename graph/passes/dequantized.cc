#include "graph/passes/dequantized.h"

#include <cmath>

namespace tiercel::graph {

bool Quantizes(const Node& node) {
  return node.As<MapOp>() != nullptr && node.input_count() == 1 &&
         HasFloat32Sums(node.input(0)->type()) && IsQuantized(node.output()->type());
}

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
  if (cast == nullptr || !IsQuantized(cast->input(0)->type()) || !value->has_rank())
    return std::nullopt;
  return Dequantized{cast->input(0), shift, scale};
}

std::optional<int64_t> ZeroPoint(const Dequantized& x) {
  if (!x.IsPerTensor()) return std::nullopt;
  const double zero = -*ScalarOf(x.shift);
  const double scale = *ScalarOf(x.scale);
  const double lowest = Lowest(x.bytes->type());
  const double span = IsByte(x.bytes->type()) ? UINT8_MAX : 0;
  const bool sound = zero == std::floor(zero) && zero >= lowest && zero <= lowest + span &&
                     scale > 1e-30 && scale < 1e30;
  return sound ? std::optional(static_cast<int64_t>(zero)) : std::nullopt;
}

}  // namespace tiercel::graph
