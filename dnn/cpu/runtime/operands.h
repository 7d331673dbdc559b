#pragma once

#include <cstdint>
#include <cstring>

#include "dnn/core/problem.h"

// Microkernels need no alignment, so these ask for a copy in fewer cases than Problem's own do.

namespace tiercel::cpu {

inline constexpr const char* kNotFloat = "types other than float32, float16 and bfloat16";
inline constexpr const char* kEmptyInput = "an input with no elements";

// Whether float32 arithmetic serves the type.
inline bool ComputesInFloat32(DType type) { return IsFloat(type) && type != DType::kFloat64; }

// Null, or the reason to decline a step whose first input or output is not of such a type, or that
// has an empty input.
const char* WhyNotFloatStep(const Problem& problem);

const TensorDesc& RequireDense(Problem& problem, int input, DType type = DType::kFloat32);
// Asks for the input with a contiguous last dimension.
const TensorDesc& RequireContiguousRows(Problem& problem, int input, DType type = DType::kFloat32);
// Likewise, but also with one stride between all rows. Returns that stride.
int64_t RequireMatrix(Problem& problem, int input, DType type = DType::kFloat32);
const TensorDesc& RequireFloatOutput(Problem& problem);
// Like RequireMatrix, for the first output of an algorithm that takes kOutputGaps.
int64_t RequireOutputMatrix(Problem& problem, DType type = DType::kFloat32);

// The type with a C++ counterpart that holds a number: float32 for the 16-bit floats.
inline DType NumberType(DType type) { return IsHalfWidth(type) ? DType::kFloat32 : type; }
// Asks for the first output in its NumberType, and gives that.
DType RequireNumberOutput(Problem& problem);

// A constant size becomes one move instead of a call.
inline void CopyElement(const std::byte* from, std::byte* to, int64_t bytes) {
  if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else if (bytes == 8) {
    std::memcpy(to, from, 8);
  } else {
    std::memcpy(to, from, bytes);
  }
}

// The product of dimensions [begin, end).
int64_t CountOf(const Dims& shape, int begin, int end);
// The offset of the `index`-th position, in row-major order, of the first `rank` dimensions.
int64_t OffsetOf(const TensorDesc& desc, int rank, int64_t index);

inline const float* FloatInput(const RunArgs& args, int index) {
  return static_cast<const float*>(args.inputs[index]);
}
inline float* FloatOutput(const RunArgs& args) { return static_cast<float*>(args.outputs[0]); }

}  // namespace tiercel::cpu
