#pragma once

#include <cstddef>
#include <cstdint>

#include "dnn/core/dtype.h"
#include "dnn/cpu/simd/microkernels.h"

// Copying and converting two-dimensional blocks that fit the cache.

namespace tiercel::cpu {

template <class Void>
struct BasicBlock {
  // The block that starts at that element.
  BasicBlock At(int64_t row, int64_t column) const {
    return Moved(row * row_stride + column * column_stride);
  }
  BasicBlock Moved(int64_t elements) const {
    const uintptr_t address = reinterpret_cast<uintptr_t>(data) + elements * SizeOf(type);
    return {reinterpret_cast<Void*>(address), type, row_stride, column_stride};
  }
  BasicBlock Transposed() const { return {data, type, column_stride, row_stride}; }

  Void* data;
  DType type;
  // In elements. A source's may be zero or negative.
  int64_t row_stride;
  int64_t column_stride = 1;
};
using Source = BasicBlock<const void>;
using Target = BasicBlock<void>;

// The blocks have one type, or one is float32 and the other is float16, bfloat16 or E4M3. They do
// not overlap.
void CopyBlock(Source from, Target to, int64_t rows, int64_t columns);
// The same, but transposes with the processor's widest vectors.
void CopyBlock(const Microkernels& simd, Source from, Target to, int64_t rows, int64_t columns);

}  // namespace tiercel::cpu
