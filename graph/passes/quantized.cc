#include <algorithm>
#include <cmath>

#include "dnn/core/views.h"
#include "graph/passes/dequantized.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {

namespace {

// byte(clamp(steps + zero)) over the byte's whole range, where a Round makes the steps.
struct Rounded {
  Value* steps;
  double zero;
};

std::optional<Rounded> MatchRounded(Rewriter& r, const Value* bytes) {
  const DType type = bytes->type();
  const Node* cast = IsByte(type) ? Primitive(bytes, Opcode::kCast) : nullptr;
  if (cast == nullptr) return std::nullopt;
  Value* value = cast->input(0);
  const std::optional<double> high = ScalarOf(Peel(r, value, Opcode::kMin, INFINITY));
  const std::optional<double> low = ScalarOf(Peel(r, value, Opcode::kMax, -INFINITY));
  const std::optional<double> zero = ScalarOf(Peel(r, value, Opcode::kAdd, 0));
  const bool whole = low == Lowest(type) && high == Lowest(type) + UINT8_MAX;
  if (!whole || !zero || Primitive(value, Opcode::kRound) == nullptr ||
      value->type() != DType::kFloat32)
    return std::nullopt;
  return Rounded{value, *zero};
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
  // No device has a kernel that looks up or compares float8.
  if (!IsByte(x->bytes->type()) && !IsView(node.op())) return false;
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
  const std::optional<Rounded> rounded =
      node.As<MapOp>() != nullptr ? MatchRounded(r, node.output()) : std::nullopt;
  if (!rounded) return false;
  Value* value = rounded->steps->producer()->input(0);
  const Value* scale = Peel(r, value, Opcode::kDiv, 1);
  const std::optional<Dequantized> x = MatchDequantized(r, value);
  return x && ZeroPoint(*x) && x->scale == scale && rounded->zero == -*ScalarOf(x->shift) &&
         r.Replace(node, x->bytes);
}

bool DropSign(Rewriter& r, Node& node) {
  if (node.As<MapOp>() == nullptr) return false;
  const std::optional<WithScalar> shifted = MatchWithScalar(node.output(), Opcode::kAdd);
  const Node* cast =
      shifted && shifted->scalar == -INT8_MIN ? Primitive(shifted->x, Opcode::kCast) : nullptr;
  if (cast == nullptr || node.output()->type() != DType::kFloat32) return false;
  const Value* bytes = cast->input(0);
  const auto widens = [](const Use& use) { return PrimitiveOpcode(*use.node) == Opcode::kCast; };
  const std::optional<Rounded> rounded = MatchRounded(r, bytes);
  if (!rounded || bytes->type() != DType::kInt8 || rounded->zero != INT8_MIN ||
      !std::ranges::all_of(bytes->uses(), widens)) {
    return false;
  }
  Value* clamped = r.Apply(Opcode::kMax, {rounded->steps, r.Scalar(DType::kFloat32, 0)});
  clamped = r.Apply(Opcode::kMin, {clamped, r.Scalar(DType::kFloat32, UINT8_MAX)});
  return r.Replace(node, r.Cast(r.Cast(clamped, DType::kUint8), DType::kFloat32));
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
