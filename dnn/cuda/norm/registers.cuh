#pragma once

#include "dnn/cuda/device/params.h"

// Layer and RMS norm of rows that fit in the registers of kRowThreads threads, each of which holds
// kPacks packs of kPackSize elements. Also needs Input, Scale, Bias, Output, kCenter,
// kHasScale, kHasBias and kConstantWeights. Unless Code is void, the output is quantized to
// that, and with kKeepsFloats there is a second that is not.

namespace tiercel::cuda::norm {

inline constexpr int kMaxNormThreads = 512;

// Inputs: x, scale, bias.
struct NormParams {
  long long rows;
  long long row_stride;
  int width;
  float epsilon;
  Quantizing quantizing;
};

}  // namespace tiercel::cuda::norm

#ifdef __CUDACC_RTC__

#include "dnn/cuda/device/quantize.cuh"

namespace tiercel::cuda::norm {

// `slot` differs between calls, so that one barrier is enough for each.
inline float SumOverRow(float x, int slot) {
  if constexpr (kRowThreads <= kWarpSize) {
    return SumOverLanes<kRowThreads>(x);
  } else {
    __shared__ float parts[2][kMaxNormThreads / kWarpSize];
    x = SumOverLanes<kWarpSize>(x);
    if (Lane() == 0) parts[slot][threadIdx.x / kWarpSize] = x;
    __syncthreads();
    constexpr int kWarps = kRowThreads / kWarpSize;
    return SumOverLanes<kWarps>(parts[slot][threadIdx.x / kRowThreads * kWarps + Lane() % kWarps]);
  }
}

template <class T>
void StoreCodes(T* codes, long long index, const Quantizing& q, const float* values) {
  if constexpr (!kSame<T, void>) StorePack(codes + index, Quantize<T, kPackSize>(q, values));
}

extern "C" __global__ void __launch_bounds__(kMaxNormThreads)
    norm_rows(const Addresses a, const NormParams p) {
  ReleaseLaterKernels();
  // Threads past the last row repeat it, since all take part in the sums.
  const long long wanted =
      1LL * blockIdx.x * (blockDim.x / kRowThreads) + threadIdx.x / kRowThreads;
  const long long row = min(wanted, p.rows - 1);
  const auto for_each_pack = [&](auto visit) {
#pragma unroll
    for (int i = 0; i < kPacks; ++i) {
      const int column = (i * kRowThreads + threadIdx.x % kRowThreads) * kPackSize;
      if (i + 1 < kPacks || column < p.width) visit(i, column);
    }
  };
  const float inverse_width = 1.0f / p.width;
  Floats<Scale, kPackSize> scale[kPacks];
  Floats<Bias, kPackSize> bias[kPacks];
  Floats<Input, kPackSize> x[kPacks];

  if (!kConstantWeights) AwaitEarlierKernels();
  for_each_pack([&](int i, int column) {
    if (kHasScale) scale[i] = scale[i].Load(a.inputs[1], column);
    if (kHasBias) bias[i] = bias[i].Load(a.inputs[2], column);
  });
  const auto* source = static_cast<const Input*>(a.inputs[0]) + row * p.row_stride;
  auto* target = static_cast<Output*>(a.outputs[1]) + row * p.width;
  if (kConstantWeights) AwaitEarlierKernelsWith(source, target);
  for_each_pack([&](int i, int column) { x[i] = x[i].Load(source, column); });

  const auto mean_of = [&](int slot, auto term) {
    float sums[kPacks] = {};
    for_each_pack([&](int i, int) {
#pragma unroll
      for (int j = 0; j < kPackSize; ++j) sums[i] += term(x[i][j]);
    });
#pragma unroll
    for (int i = 1; i < kPacks; ++i) sums[0] += sums[i];
    return SumOverRow(sums[0], slot) * inverse_width;
  };
  const float mean = kCenter ? mean_of(0, [](float value) { return value; }) : 0;
  const float variance = mean_of(1, [&](float value) { return (value - mean) * (value - mean); });
  const float factor = rsqrtf(variance + p.epsilon);
  if (wanted != row) return;
  for_each_pack([&](int i, int column) {
    float y[kPackSize];
#pragma unroll
    for (int j = 0; j < kPackSize; ++j) {
      y[j] = (x[i][j] - mean) * factor;
      if (kHasScale) y[j] *= scale[i][j];
      if (kHasBias) y[j] += bias[i][j];
    }
    if (kKeepsFloats) Floats<Output, kPackSize>::Of(y).Store(target, column);
    StoreCodes(static_cast<Code*>(a.outputs[0]), row * p.width + column, p.quantizing, y);
  });
}

}  // namespace tiercel::cuda::norm

#endif  // __CUDACC_RTC__
