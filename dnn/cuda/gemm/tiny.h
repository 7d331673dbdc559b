#pragma once

#include <cstdint>

#include "dnn/core/problem.h"

// GEMMs so small that a launch is most of their time, with any type and any epilogue.

namespace tiercel::cuda::gemm {

// An operand as the output's elements see it, and its step along K.
struct TinyOperand {
  TinyOperand(TensorDesc whole, int k_axis) : step(whole.strides[k_axis]), desc(whole) {
    desc.shape[k_axis] = 1;
  }

  int64_t step;
  TensorDesc desc;
};

Prepared PrepareTinyGemm(Problem& problem, const TinyOperand& a, const TinyOperand& b);
Prepared PrepareTinyMatMul(Problem& problem);

}  // namespace tiercel::cuda::gemm
