#pragma once

#include <cstdint>

#include "dnn/core/problem.h"
#include "dnn/cpu/blocks.h"
#include "dnn/cpu/cpu_device.h"
#include "dnn/cpu/workspace.h"

// Packing the right-hand side of a matrix product into the panels that GemmArgs describes. The
// packing depends on no other size, so one serves every input shape and algorithm.

namespace tiercel::cpu {

inline int64_t PackedFloats(const Microkernels& simd, int64_t depth, int64_t columns) {
  return depth * RoundUp<int64_t>(columns, simd.lanes);
}

// Packs those columns of a [depth, any] matrix, of any float type but float64. They begin on a
// panel, and end on one or with the matrix. `packed` addresses the whole matrix's panels.
void PackPanels(const Microkernels& simd, const Source& matrix, int64_t depth, Part columns,
                float* packed);

// An input of a step as a stack of packed matrices: made once if the input is constant, and
// otherwise on each run. Int8 elements are packed as integer_panels.h says, and counted in floats.
class PackedMatrices {
 public:
  // `layout` sees the input's elements as [..., depth, columns].
  static Result<PackedMatrices> Prepare(Problem& problem, int input, const TensorDesc& layout);

  int64_t floats_per_matrix() const { return floats_per_matrix_; }
  int64_t scratch_floats() const { return constant_ != nullptr ? 0 : count_ * floats_per_matrix_; }
  const float* Get(const RunArgs& args, float* scratch) const;

 private:
  void Pack(const void* data, DType type, float* packed) const;

  const CpuDevice* device_ = nullptr;
  int input_ = 0;
  TensorDesc layout_;
  int64_t count_ = 0;
  int64_t floats_per_matrix_ = 0;
  const float* constant_ = nullptr;
};

}  // namespace tiercel::cpu
