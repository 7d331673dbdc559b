#pragma once

#include <cstdint>

#include "dnn/cpu/simd/microkernels.h"

// The microkernels that one template gives for every type with a C++ counterpart. Strides count
// elements. Like microkernels.h, this header must define no function.

namespace tiercel::cpu {

// An ElementLoop of this table is quickest on a multiple of this many elements.
inline constexpr int kTypedLoopUnit = 64;

// Both are null for a type that has no loops.
struct FoldLoops {
  ElementLoop pairs;
  // y[i] = the fold of the i-th `length` elements of x. `length` is not 0.
  void (*lines)(const void* x, int64_t lines, int64_t length, void* y);
};

// c [rows, columns] = a [rows, k_size] b [k_size, columns], each with contiguous rows.
struct TypedGemmArgs {
  int64_t rows;
  int64_t columns;
  int64_t k_size;
  const void* a;
  int64_t a_stride;
  const void* b;
  int64_t b_stride;
  void* c;
  int64_t c_stride;
};
using TypedGemm = void (*)(const TypedGemmArgs& args);

// A smaller build has loops only for float32, bool, the bytes, int32 and int64, and no GEMM.
struct TypedKernels {
  // An instruction on operands of that type, or null if it has no vector form here. A bool is a
  // byte that holds 0 or 1. Microkernels::float_loop has most instructions on float32.
  // Quantize takes the type of its result.
  ElementLoop (*instruction)(Opcode opcode, DType operand);
  // As CastScalar; null where no bit changes. From a bool to a bool, it makes any byte 0 or 1. Of
  // the other types it has only float16, to and from float32, where the processor converts those.
  ElementLoop (*cast)(DType from, DType to);
  // Repeats one element of 1, 2, 4 or 8 bytes, over at least kTypedLoopUnit bytes.
  void (*fill)(const void* value, int64_t width, void* y, int64_t count);
  // Takes kMean as kSum, and a bool as a uint8.
  FoldLoops (*fold)(ReduceKind kind, DType type);
  // For float64 and the integers of 32 and 64 bits; otherwise null.
  TypedGemm (*gemm)(DType type);
};

}  // namespace tiercel::cpu
