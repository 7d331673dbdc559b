#pragma once

#include "dnn/cuda/device/vectors.cuh"

namespace tiercel::cuda {

// Quantizes the first kCount of `values` to uint8_t, int8_t or Float8.
template <class Code, int kCount, class Values>
Pack<Code, kCount> Quantize(const Quantizing& q, const Values& values) {
  Pack<Code, kCount> codes;
#if __CUDA_ARCH__ >= 890
  if constexpr (kSame<Code, Float8> && kCount % 2 == 0) {
    Pack<unsigned short, kCount / 2> pairs;
#pragma unroll
    for (int i = 0; i < kCount; i += 2) {
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;"
          : "=h"(pairs.items[i / 2])
          : "f"(values[i] * q.factor), "f"(values[i + 1] * q.factor));
    }
    memcpy(&codes, &pairs, sizeof(codes));
    return codes;
  }
#endif
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    float x = values[i] * q.factor;
    if constexpr (!kSame<Code, Float8>) x = rintf(x) + q.zero;
    x = -MaxKeepingNan(-MaxKeepingNan(x, q.bounds.low), -q.bounds.high);
    if constexpr (kSame<Code, Float8>) {
      codes.items[i] = Narrow<Float8>(x);
    } else {
      codes.items[i] = static_cast<Code>(__float2int_rn(x));
    }
  }
  return codes;
}

}  // namespace tiercel::cuda
