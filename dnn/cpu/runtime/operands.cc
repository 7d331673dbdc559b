#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {

const char* WhyNotFloatStep(const Problem& problem) {
  if (!ComputesInFloat32(problem.input(0).type) || !ComputesInFloat32(problem.output().type)) {
    return kNotFloat;
  }
  for (int i = 0; i < problem.input_count() && i < OperandsOf(problem.op()).first_host; ++i) {
    if (problem.input(i).elements() == 0) return kEmptyInput;
  }
  return nullptr;
}

const TensorDesc& RequireDense(Problem& problem, int input, DType type) {
  TensorDesc& desc = problem.inputs()[input].desc;
  if (desc.type != type || !desc.IsDense()) return problem.RequireInput(input, type);
  return desc;
}

const TensorDesc& RequireContiguousRows(Problem& problem, int input, DType type) {
  const TensorDesc& desc = problem.input(input);
  const bool contiguous = desc.shape.back() == 1 || desc.strides.back() == 1;
  return desc.type == type && contiguous ? desc : RequireDense(problem, input, type);
}

int64_t RequireMatrix(Problem& problem, int input, DType type) {
  const TensorDesc& desc = RequireContiguousRows(problem, input, type);
  const int64_t columns = desc.shape.back();
  if (const auto matrix = Reshaped(desc, {desc.elements() / columns, columns})) {
    return matrix->strides[0];
  }
  RequireDense(problem, input, type);
  return columns;
}

const TensorDesc& RequireFloatOutput(Problem& problem) {
  const TensorDesc& desc = problem.output();
  return desc.type == DType::kFloat32 ? desc : problem.RequireOutput(0, DType::kFloat32);
}

int64_t RequireOutputMatrix(Problem& problem, DType type) {
  const TensorDesc& y = problem.output();
  const int64_t columns = y.shape.back();
  const auto matrix = Reshaped(y, {y.elements() / columns, columns});
  if (y.type != type || !matrix || (columns > 1 && matrix->strides[1] != 1)) {
    problem.RequireOutput(0, type);
  }
  return y.IsDense() || !matrix ? columns : matrix->strides[0];
}

DType RequireNumberOutput(Problem& problem) {
  return IsHalfWidth(problem.output().type) ? RequireFloatOutput(problem).type
                                            : problem.output().type;
}

int64_t CountOf(const Dims& shape, int begin, int end) {
  return ElementCount(std::span<const int64_t>(shape).subspan(begin, end - begin));
}

int64_t OffsetOf(const TensorDesc& desc, int rank, int64_t index) {
  int64_t offset = 0;
  for (int axis = rank - 1; axis >= 0 && index != 0; --axis) {
    offset += index % desc.shape[axis] * desc.strides[axis];
    index /= desc.shape[axis];
  }
  return offset;
}

}  // namespace tiercel::cpu
