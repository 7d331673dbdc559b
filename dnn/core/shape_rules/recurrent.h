#pragma once

#include "dnn/core/shape_rules/context.h"

namespace tiercel::shape_rules {

template <class C>
Status Infer(C& c, const RecurrentOp& op) {
  using Dim = typename C::Dim;
  using enum RecurrentOp::Input;
  const Shape<C>& x = c.shape(kX);
  const Shape<C>& w = c.shape(kWeights);
  if (!AccumulatesInFloat32(c.type(kX)) || x.size() != 4 || w.size() != 3 ||
      !c.RequireEqual(x[2], w[0]) || !c.RequireEqual(x[3], w[1]) ||
      !c.RequireEqual(w[1], w[2] * Dim(op.gates()))) {
    return Mismatch(c, "floats [T, B, D, G * H] and weights [D, G * H, H]", kX, kWeights);
  }
  for (const int input : {kWeights, kBias, kInitial}) TIERCEL_TRY(RequireSameType(c, input));
  if (!HasShape(c, kBias, {w[0], w[1]})) return Mismatch(c, "a bias [D, G * H]", kBias);
  const Shape<C> states = {Dim(op.states()), w[0], x[1], w[2]};
  if (!HasShape(c, kInitial, states)) return Mismatch(c, "states [S, D, B, H]", kInitial);
  if (c.input_count() > kLengths &&
      (c.type(kLengths) != DType::kInt32 || !HasShape(c, kLengths, {x[1]}))) {
    return Mismatch(c, "int32 lengths [B]", kLengths);
  }
  c.AddOutput(c.type(kX), {x[0], x[1], w[0], w[2]});
  c.AddOutput(c.type(kX), states);
  return {};
}

}  // namespace tiercel::shape_rules
