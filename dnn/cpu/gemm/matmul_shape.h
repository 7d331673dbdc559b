#pragma once

#include <cstdint>

#include "dnn/core/tensor_desc.h"
#include "dnn/cpu/gemm/gemm_grid.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {

// A MatMul as a batch of GEMMs, with `a` and `b` broadcast to the same leading dimensions.
struct MatMulShape {
  static MatMulShape Of(const TensorDesc& a, const TensorDesc& b, const Dims& y);

  int64_t row_stride() const { return a.strides[a.rank() - 2]; }
  // In elements of `a`.
  int64_t RowOffset(int64_t batch, int64_t row) const {
    return OffsetOf(a, a.rank() - 2, batch) + row * row_stride();
  }
  // Which of b's matrices that GEMM of the batch uses.
  int64_t MatrixOf(int64_t batch) const { return OffsetOf(b_index, a.rank() - 2, batch); }

  GemmShape shape;
  TensorDesc a;
  TensorDesc b_index;  // Its offsets number b's matrices.
};

}  // namespace tiercel::cpu
