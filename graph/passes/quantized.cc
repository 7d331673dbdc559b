#include <algorithm>
#include <span>

#include "dnn/core/views.h"
#include "graph/passes/dequantized.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {

bool RecognizeDequantize(Rewriter& r, Node& node) {
  if (PrimitiveOpcode(node) != Opcode::kMul || node.output()->type() != DType::kFloat32) {
    return false;
  }
  const Node* shift = Primitive(node.input(0), Opcode::kAdd);
  const Node* cast = Primitive((shift != nullptr ? shift : &node)->input(0), Opcode::kCast);
  if (cast == nullptr || !IsQuantized(cast->input(0)->type()) || !node.input(1)->is_constant() ||
      (shift != nullptr && !shift->input(1)->is_constant())) {
    return false;
  }
  Value* zero =
      shift != nullptr ? r.Apply(Opcode::kNeg, {shift->input(1)}) : r.Scalar(DType::kFloat32, 0);
  return r.Replace(node, r.Apply(Opcode::kDequantize, {cast->input(0), node.input(1), zero}));
}

bool SinkDequantize(Rewriter& r, Node& node) {
  const auto* pool = node.As<PoolOp>();
  const bool transposes = node.As<TransposeOp>() != nullptr;
  const bool picks = node.As<ReshapeOp>() != nullptr || node.As<SliceOp>() != nullptr ||
                     node.As<GatherOp>() != nullptr ||
                     (pool != nullptr && pool->kind == PoolKind::kMax && AlwaysSeesInput(*pool));
  std::optional<Dequantized> x =
      transposes || picks ? MatchDequantized(r, node.input(0)) : std::nullopt;
  if (!x || (picks && !ZeroPoint(*x))) return false;
  // No device has a kernel that looks up or compares float8.
  if (!IsByte(x->bytes->type()) && !IsView(node.op())) return false;
  const Node& dequantize = *node.input(0)->producer();
  Values inputs = node.inputs();
  inputs[0] = x->bytes;
  Values operands = dequantize.inputs();
  operands[0] = r.Repeat(node, inputs);
  for (Value*& parameter : std::span(operands).subspan(1)) {
    if (parameter->rank() == 0) continue;
    parameter = r.Repeat(node, {r.RaiseRank(parameter, x->bytes->rank())});
  }
  return r.Replace(node, r.Repeat(dequantize, operands));
}

bool CancelRequantize(Rewriter& r, Node& node) {
  if (PrimitiveOpcode(node) != Opcode::kQuantize || !IsByte(node.output()->type())) return false;
  const std::optional<Dequantized> x = MatchDequantized(r, node.input(0));
  return x && ZeroPoint(*x) && x->bytes->type() == node.output()->type() &&
         ScalarOf(x->scale) == ScalarOf(node.input(1)) &&
         ScalarOf(x->zero) == ScalarOf(node.input(2)) && r.Replace(node, x->bytes);
}

bool DropSign(Rewriter& r, Node& node) {
  const auto dequantizes = [](const Use& use) {
    return PrimitiveOpcode(*use.node) == Opcode::kDequantize;
  };
  if (PrimitiveOpcode(node) != Opcode::kDequantize || ScalarOf(node.input(2)) != INT8_MIN) {
    return false;
  }
  const Value* bytes = node.input(0);
  const Node* quantize = Primitive(bytes, Opcode::kQuantize);
  if (quantize == nullptr || bytes->type() != DType::kInt8 ||
      ScalarOf(quantize->input(2)) != INT8_MIN ||
      !std::ranges::all_of(bytes->uses(), dequantizes)) {
    return false;
  }
  Value* zero = r.Scalar(DType::kFloat32, 0);
  Value* codes = r.Quantize(quantize->input(0), quantize->input(1), zero, DType::kUint8);
  return r.Replace(node, r.Apply(Opcode::kDequantize, {codes, node.input(1), zero}));
}

bool HoistQuantize(Rewriter& r, Node& node) {
  const Node* reshape = Quantizes(node) ? MadeBy<ReshapeOp>(node.input(0)) : nullptr;
  if (reshape == nullptr || OnlyUse(reshape->output()) == nullptr) return false;
  Value* made = reshape->input(0);
  const auto multiplies = [](const Use& use) { return use.node->As<MatMulOp>() != nullptr; };
  return (MadeBy<AttentionOp>(made) != nullptr || MadeBy<NormOp>(made) != nullptr) &&
         std::ranges::all_of(node.output()->uses(), multiplies) &&
         r.Replace(node, r.Repeat(*reshape, {r.Repeat(node, {made}), reshape->input(1)}));
}

}  // namespace tiercel::graph
