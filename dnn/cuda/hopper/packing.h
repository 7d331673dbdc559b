#pragma once

#include <cstddef>
#include <cstdint>

#include "dnn/core/dtype.h"
#include "dnn/core/function_ref.h"
#include "dnn/core/weight_cache.h"

// Weights as they will lie in shared memory, so that a plain bulk copy loads any tile of them and
// one packed form serves every plan.
//
// The reduction is cut into blocks of 64. A block has one row of 128 bytes for each output column,
// in the 128-byte swizzle. Each 32 rows are so ordered that a thread's sums are 8 neighbouring
// columns. Whatever lies past the last column or the end of the reduction is zero.

namespace tiercel::cuda::hopper {

struct PackedWeights {
  int64_t block_bytes() const;
  // With room for the widest tile to read past the last column.
  size_t bytes() const;
  // The position, in elements, of a column's weight at `depth` along the reduction.
  int64_t IndexOf(int column, int64_t depth) const;

  int columns = 0;
  int64_t blocks = 0;
  DType type = DType::kFloat16;  // Or bfloat16.
};

// Each of these writes all of layout.bytes().

// From a [depth, columns] matrix.
void PackMatrix(const Constant& matrix, const PackedWeights& layout, void* packed);

// From [columns, taps, channels]. The blocks run over the taps of 64 channels, then of the next 64.
void PackFilters(const Constant& filters, int taps, const PackedWeights& layout, void* packed);

// From [columns, ...]. Element i of each filter goes to depth_of(i).
void PackScattered(const Constant& filters, FunctionRef<int64_t(int64_t)> depth_of,
                   const PackedWeights& layout, void* packed);

}  // namespace tiercel::cuda::hopper
