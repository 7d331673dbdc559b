#pragma once

#include "dnn/cuda/device/params.h"

// Needs X, uint8_t or int8_t, and kTapsY and kTapsX. A thread makes 16 channels of one pixel.

namespace tiercel::cuda::pool {

struct MaxPoolParams {
  Planes planes;
  int threads;
};

}  // namespace tiercel::cuda::pool

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::pool {

// The GPU compares pairs of 16 bits, and the high byte of each decides.
inline uint32_t MaxOfHighBytes(uint32_t a, uint32_t b) {
  return kIsSigned<X> ? __vmaxs2(a, b) : __vmaxu2(a, b);
}

TIERCEL_KERNEL(max_pool, MaxPoolParams) {
  ReleaseLaterKernels();
  const Planes& planes = p.planes;
  const uint32_t thread = ThreadNumber<uint32_t>();
  const uint32_t packs = planes.channels / 16;
  const uint32_t pixel = thread / packs;
  const uint32_t line = pixel / planes.x.output;
  const int top = line % planes.y.output * planes.taps_y.stride - planes.y.pad_begin;
  const int left = pixel % planes.x.output * planes.taps_x.stride - planes.x.pad_begin;
  const auto* image = static_cast<const uint4*>(at.inputs[0]) + thread % packs +
                      int64_t{line / planes.y.output} * planes.y.input * planes.x.input * packs;
  AwaitEarlierKernels();
  if (thread >= p.threads) return;

  constexpr uint32_t kLowest = kIsSigned<X> ? 0x80808080 : 0;
  uint32_t odd[4] = {kLowest, kLowest, kLowest, kLowest};
  uint32_t even[4] = {kLowest, kLowest, kLowest, kLowest};
#pragma unroll 9
  for (int tap = 0; tap < kTapsY * kTapsX; ++tap) {
    const uint32_t y = top + tap / kTapsX * planes.taps_y.dilation;
    const uint32_t x = left + tap % kTapsX * planes.taps_x.dilation;
    uint4 pack = {kLowest, kLowest, kLowest, kLowest};
    if (y < planes.y.input && x < planes.x.input)
      pack = image[(int64_t{y} * planes.x.input + x) * packs];
    const uint32_t words[] = {pack.x, pack.y, pack.z, pack.w};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      odd[i] = MaxOfHighBytes(odd[i], words[i]);
      even[i] = MaxOfHighBytes(even[i], words[i] << 8);
    }
  }
  const auto word = [&](int i) { return __byte_perm(even[i], odd[i], 0x7351); };
  static_cast<uint4*>(at.outputs[0])[thread] = {word(0), word(1), word(2), word(3)};
}

}  // namespace tiercel::cuda::pool

#endif  // __CUDACC_RTC__
