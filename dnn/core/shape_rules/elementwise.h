#pragma once

#include "dnn/core/shape_rules/context.h"

// Shape rules of the operators of ops/elementwise.h.

namespace tiercel::shape_rules {

template <class C>
Status Infer(C& c, const MapOp& op) {
  InlineVector<DType, kMaxProgramInputs> types;
  Shape<C> shape;
  for (int i = 0; i < c.input_count(); ++i) {
    types.push_back(c.type(i));
    const auto joined = BroadcastShapes(c, shape, c.shape(i));
    if (!joined) {
      return Error(kInvalid, "shapes %s and %s do not broadcast together", c.Text(shape).c_str(),
                   c.Text(c.shape(i)).c_str());
    }
    shape = *joined;
  }
  TIERCEL_TRY(VerifyProgram(op.program, types));
  c.AddOutput(op.program.back().type, shape);
  return {};
}

template <class C>
Status Infer(C& c, const BitCastOp& op) {
  const auto plain = [](DType t) { return IsFloat(t) || IsInteger(t) || t == DType::kBool; };
  if (c.type(0) != op.from || !plain(op.from) || !plain(op.to) ||
      SizeOf(op.from) != SizeOf(op.to)) {
    return Error(kInvalid, "cannot read the bits of %s as %s", NameOf(c.type(0)), NameOf(op.to));
  }
  c.AddOutput(op.to, c.shape(0));
  return {};
}

template <class C>
Status Infer(C& c, const IotaOp& /*op*/) {
  TIERCEL_ASSIGN(const auto count, ReadCount(c, 0));
  c.AddOutput(DType::kInt64, {c.Max(count, typename C::Dim(0))});
  return {};
}

template <class C>
Status Infer(C& c, const RandomOp& op) {
  if (!IsFloat(op.type)) return Error(kInvalid, "expected a float type, found %s", NameOf(op.type));
  TIERCEL_ASSIGN(const Shape<C> shape, ReadShape(c, 0));
  c.AddOutput(op.type, shape);
  return {};
}

}  // namespace tiercel::shape_rules
