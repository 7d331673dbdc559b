#pragma once

#include <cstdint>
#include <optional>

#include "dnn/core/tensor_desc.h"

namespace tiercel::cuda::gemm {

// Evenly spaced matrices, each stored as `lines` runs of `length` adjacent elements.
struct Matrices {
  bool transposed = false;  // The lines are columns.
  int64_t lines = 0;
  int64_t length = 0;
  int64_t line_stride = 0;
  int64_t batch_stride = 0;
};

// A MatMul in the terms of BLAS.
struct BatchedGemm {
  int64_t batches = 0;
  Matrices a;
  Matrices b;
  Matrices y;
};

// Nothing if the strides do not allow it. `y` is dense.
std::optional<BatchedGemm> AsBatchedGemm(const TensorDesc& a, const TensorDesc& b,
                                         const TensorDesc& y);

}  // namespace tiercel::cuda::gemm
