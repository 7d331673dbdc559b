#pragma once

#include "dnn/core/shape_rules/context.h"

namespace tiercel::shape_rules {

template <class C>
using ShapeStack = InlineVector<typename C::Dim, kMaxShapeExprStack>;

template <class C>
std::optional<typename C::Dim> Combine(C& c, int64_t opcode, const typename C::Dim& a,
                                       const typename C::Dim& b) {
  const auto is = [opcode](ShapeOpcode other) { return opcode == static_cast<int64_t>(other); };
  if (is(ShapeOpcode::kAdd)) return a + b;
  if (is(ShapeOpcode::kMul)) return a * b;
  if (is(ShapeOpcode::kFloorDiv)) return c.FloorDiv(a, b);
  if (is(ShapeOpcode::kMin)) return c.Min(a, b);
  if (is(ShapeOpcode::kMax)) return c.Max(a, b);
  if (is(ShapeOpcode::kBroadcast)) return c.Broadcast(a, b).value_or(a);
  return std::nullopt;
}

// The elements of a ShapeExpr's result.
template <class C>
Result<ShapeStack<C>> EvaluateShapeExpr(C& c, const ShapeExprOp& op) {
  ShapeStack<C> stack;
  size_t next = 0;
  // Reads an argument in [0, limit), or gives -1.
  const auto index = [&](int limit) {
    const int64_t word = next < op.code.size() ? op.code[next++] : -1;
    return word >= 0 && word < limit ? static_cast<int>(word) : -1;
  };
  const auto push = [&](const typename C::Dim& dim) {
    if (stack.full()) return false;
    stack.push_back(dim);
    return true;
  };
  bool valid = true;
  while (valid && next < op.code.size()) {
    const int64_t opcode = op.code[next++];
    if (opcode == static_cast<int64_t>(ShapeOpcode::kConstant)) {
      valid = next < op.code.size() && push(typename C::Dim(op.code[next++]));
    } else if (opcode == static_cast<int64_t>(ShapeOpcode::kDim)) {
      const int input = index(c.input_count());
      const int axis = input < 0 ? -1 : index(c.shape(input).size());
      valid = axis >= 0 && push(c.shape(input)[axis]);
    } else if (opcode == static_cast<int64_t>(ShapeOpcode::kAllDims)) {
      const int input = index(c.input_count());
      valid = input >= 0;
      for (int i = 0; valid && i < c.shape(input).size(); ++i) valid = push(c.shape(input)[i]);
    } else if (stack.size() < 2) {
      valid = false;
    } else {
      const auto result = Combine(c, opcode, stack[stack.size() - 2], stack.back());
      stack.resize(stack.size() - 2);
      valid = result && push(*result);
    }
  }
  if (valid && (!op.scalar || stack.size() == 1)) return stack;
  return Error(kInvalid, "a shape expression is malformed before its word %zu", next);
}

template <class C>
Status Infer(C& c, const ShapeExprOp& op) {
  TIERCEL_ASSIGN(const ShapeStack<C> stack, EvaluateShapeExpr(c, op));
  c.AddOutput(DType::kInt64, op.scalar ? Shape<C>() : Shape<C>{typename C::Dim(stack.size())});
  return {};
}

}  // namespace tiercel::shape_rules
