// The benchmark's plain kernels. Each walks its elements with a grid of any size.

#include <cuda_fp16.h>

#include <cstdint>

#include "dnn/cuda/gemm/benchmark/reference.h"

namespace tiercel::cuda::gemm {
namespace {

template <class Visit>
__device__ void ForEach(int64_t count, Visit visit) {
  asm volatile("griddepcontrol.wait;" ::: "memory");
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    visit(i);
  }
}

__device__ float Read(const void* data, int64_t i, bool is_float) {
  return is_float ? static_cast<const float*>(data)[i]
                  : __half2float(static_cast<const half*>(data)[i]);
}

template <class T>
__device__ float DotOfPixel(const ReferenceParams& p, int64_t image, int y, int x, int64_t first) {
  constexpr int kRun = 16 / sizeof(T);
  const T* weights = static_cast<const T*>(p.weights) + first;
  float sum = 0;
  if (p.planar) {
    for (int c = 0; c < p.channels; ++c) {
      const int64_t index = ((image * p.channels + c) * p.height + y) * p.width + x;
      sum += static_cast<const float*>(p.input)[index] * static_cast<float>(weights[c]);
    }
    return sum;
  }
  const T* pixel =
      static_cast<const T*>(p.input) + ((image * p.height + y) * p.width + x) * p.channels;
  for (int c = 0; c < p.channels; c += kRun) {
    const uint4 a = *reinterpret_cast<const uint4*>(pixel + c);
    const uint4 b = *reinterpret_cast<const uint4*>(weights + c);
    for (int i = 0; i < kRun; ++i) {
      sum += static_cast<float>(reinterpret_cast<const T*>(&a)[i]) *
             static_cast<float>(reinterpret_cast<const T*>(&b)[i]);
    }
  }
  return sum;
}

}  // namespace

// Values in [-1, 1) that float16 holds exactly, if `is_short`.
extern "C" __global__ void fill(void* data, int64_t count, bool is_float, bool is_short,
                                uint32_t seed) {
  ForEach(count, [&](int64_t i) {
    uint64_t bits = (i + (uint64_t{seed} << 40)) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 31) * 0xd6e8feb86659fd93;
    const float exact = static_cast<int>(bits >> 32) * 0x1p-31f;
    const half value = __float2half(exact);
    if (is_float) {
      static_cast<float*>(data)[i] = is_short ? __half2float(value) : exact;
    } else {
      static_cast<half*>(data)[i] = value;
    }
  });
}

extern "C" __global__ void convolve(ReferenceParams p) {
  ForEach(p.elements, [&](int64_t i) {
    const int column = i % p.columns;
    const int64_t line = i / p.columns / p.output_width;
    const int left = i / p.columns % p.output_width * p.stride - p.pad;
    const int top = line % p.output_height * p.stride - p.pad;
    float sum = p.bias[column];
    for (int tap = 0; tap < p.kernel * p.kernel; ++tap) {
      const int y = top + tap / p.kernel * p.dilation;
      const int x = left + tap % p.kernel * p.dilation;
      if (y < 0 || y >= p.height || x < 0 || x >= p.width) continue;
      const int64_t first = (int64_t{column} * p.kernel * p.kernel + tap) * p.channels;
      const int64_t image = line / p.output_height;
      sum += p.is_float ? DotOfPixel<float>(p, image, y, x, first)
                        : DotOfPixel<half>(p, image, y, x, first);
    }
    if (p.residual != nullptr) sum += Read(p.residual, i, p.is_float);
    if (p.activation == ReferenceActivation::kRelu) sum = fmaxf(sum, 0);
    if (p.activation == ReferenceActivation::kGelu) sum *= normcdff(sum);
    p.output[i] = sum;
  });
}

// Counts the results that are off by more than two roundings, or in float32 by more than this
// reference may be. Leaves NaNs for the next trial.
extern "C" __global__ void compare(const float* expected, void* found, int64_t count, bool is_float,
                                   unsigned* wrong) {
  ForEach(count, [&](int64_t i) {
    const float error = fabsf(Read(found, i, is_float) - expected[i]);
    const float size = fabsf(expected[i]);
    if (!(error <= (is_float ? 0x1p-16f * (size + 1) : 0x1p-10f * (size + 0.1f))))
      atomicAdd(wrong, 1);
    static_cast<half*>(found)[is_float ? 2 * i + 1 : i] = __ushort_as_half(0x7fff);
  });
}

// Pushes all else out of L2, and leaves no line there to be written back.
extern "C" __global__ void read_through(const uint4* data, int64_t count, unsigned* sink) {
  unsigned sum = 0;
  ForEach(count, [&](int64_t i) { sum += data[i].x; });
  if (sum == 1) *sink = sum;
}

}  // namespace tiercel::cuda::gemm
