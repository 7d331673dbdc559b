#pragma once

#include <cstddef>
#include <cstdint>

#include "dnn/core/dtype.h"
#include "dnn/core/function_ref.h"
#include "dnn/core/problem.h"

// Weights as they will lie in shared memory, so that one linear TMA copy loads any tile of them and
// one packed form serves every plan.
//
// The reduction is cut into blocks. A block has one row of 128 bytes for each output column,
// in the 128-byte swizzle. Each 32 rows are so ordered that a thread's accumulators are 8
// neighbouring columns, or with float32 twice 4. Whatever lies past the last column or the end of K
// is zero.

namespace tiercel::cuda::gemm {

struct PackedWeights {
  int64_t block_bytes() const;
  // Padded, so that the widest tile may read past the last column.
  size_t bytes() const;
  // Where that byte of a column's weights lies.
  int64_t OffsetOf(int column, int64_t byte) const;

  int columns = 0;
  int64_t blocks = 0;
  DType type = DType::kFloat16;  // Or bfloat16, float32, int8 or float8.
};

// Each of these writes all of layout.bytes().

// From a [K, columns] matrix.
void PackMatrix(const Constant& matrix, const PackedWeights& layout, void* packed);

// From [columns, taps, channels]. The blocks run over the taps of one row of channels, then of the
// next.
void PackFilters(const Constant& filters, int taps, const PackedWeights& layout, void* packed);

// The same for groups of so many columns, each of which starts at a multiple of 32 in the layout.
void PackGroupedFilters(const Constant& filters, int taps, int group_columns,
                        const PackedWeights& layout, void* packed);

// From [columns, ...]. Element i of each filter goes to k_of(i).
void PackScattered(const Constant& filters, FunctionRef<int64_t(int64_t)> k_of,
                   const PackedWeights& layout, void* packed);

// Turns packed float32 weights into the form that float32_weights.cuh describes. PackWeights does
// this itself.
void EncodeFloat32(const PackedWeights& layout, void* packed);

// One packed form of the weights. `name` and `variant` tell it from the others of the same layout.
struct WeightForm {
  const char* name;
  FunctionRef<void(const Constant&, const PackedWeights&, void*)> pack;
  int64_t variant = 0;
};

// What PackMatrix writes, which the kernel for few rows reads too.
inline constexpr const char* kMatrixForm = "hopper matrix";

// The problem's input 1 in that form, on the device.
Result<const void*> PackWeights(Problem& problem, const PackedWeights& layout,
                                const WeightForm& form);

}  // namespace tiercel::cuda::gemm
