#pragma once

#include "dnn/cuda/device/ptx.cuh"
#include "dnn/cuda/gemm/sm90_operands.cuh"
#include "dnn/cuda/gemm/sm90_params.h"

// The activations of the epilogue, which the kernel chooses among as it runs.

namespace tiercel::cuda::gemm {

// The erf form, as max(x, 0) - |x| Q(|x|) with Q the normal distribution's tail. The polynomial is
// a weighted minimax fit of log2 Q on [0, 6], and leaves an absolute error below 6e-7, which
// would show in float32.
__device__ __forceinline__ float Gelu(float x) {
  if (kFloat32) return x / 2 * (1 + erff(x * 0.70710678f));
  const float t = fminf(fabsf(x), 6.0f);
  float log_tail = fmaf(-0.000487562385f, t, 0.00719400449f);
  log_tail = fmaf(log_tail, t, -0.0521309339f);
  log_tail = fmaf(log_tail, t, -0.459620625f);
  log_tail = fmaf(log_tail, t, -1.15098214f);
  log_tail = fmaf(log_tail, t, -1.00000513f);
  return fmaf(-t, Exp2(log_tail), MaxKeepingNan(x, 0.0f));
}

__device__ __forceinline__ float Logistic(const EpilogueParams& p, float x) {
  const float gate = Reciprocal(1 + Exp2(x * fmaf(p.cubic * x, x, p.linear)));
  return fmaf(p.height == 0 ? x : p.height, gate, p.offset);
}

// Leaves kRelu to the store, which has it for free.
template <int kCount>
__device__ __forceinline__ void ApplyActivation(const EpilogueParams& p, float (&values)[kCount]) {
  if (p.activation <= ActivationKind::kRelu) return;
  if (p.activation == ActivationKind::kGelu) {
#pragma unroll
    for (float& x : values) x = Gelu(x);
  } else if (p.activation == ActivationKind::kClamp) {
#pragma unroll
    for (float& x : values) x = MinKeepingNan(MaxKeepingNan(x, p.low), p.high);
  } else if (p.activation == ActivationKind::kHardSwish) {
#pragma unroll
    for (float& x : values) x *= __saturatef(fmaf(x, 1.0f / 6, 0.5f));
  } else if (__builtin_expect(p.activation == ActivationKind::kLeakyRelu, false)) {
#pragma unroll
    for (float& x : values) x = x < 0 ? x * p.linear : x;
  } else if (kFloat32 && p.offset != 0) {
    // The offset cancels most bits of a small tanh.
#pragma unroll
    for (float& x : values) x = tanhf(x);
  } else {
#pragma unroll
    for (float& x : values) x = Logistic(p, x);
  }
}

}  // namespace tiercel::cuda::gemm
