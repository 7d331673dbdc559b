#include "dnn/core/problem.h"

namespace tiercel {
namespace {

constexpr size_t kVectorAlignment = 16;

const TensorDesc& Require(Operand& operand, DType type) {
  if (operand.desc.type != type || !operand.desc.IsDense() ||
      operand.alignment < kVectorAlignment) {
    operand.needs_copy = true;
    operand.alignment = kAlignment;
  }
  operand.desc = TensorDesc::Dense(type, operand.desc.shape);
  return operand.desc;
}

}  // namespace

const TensorDesc& Problem::RequireInput(int index, DType type) {
  return Require(inputs_[index], type);
}

const TensorDesc& Problem::RequireOutput(int index, DType type) {
  return Require(outputs_[index], type);
}

Result<const void*> Problem::Pack(int index, const Packing& packing, size_t bytes,
                                  PackFunction pack) {
  inputs_[index].unused = true;
  return context_.weights->Get(inputs_[index].constant, packing, bytes, pack, pool());
}

Result<Constant> Problem::Elements(int index) const {
  Constant constant = inputs_[index].constant;
  TIERCEL_ASSIGN(constant.data, context_.weights->GetOnHost(constant));
  return constant;
}

}  // namespace tiercel
