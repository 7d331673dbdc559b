#pragma once

#include "dnn/cpu/simd/loops.h"

namespace tiercel::cpu::TIERCEL_ISA {

// Adjacent elements, whose taps all lie within the input.
TIERCEL_SIMD_INLINE float SumOfTaps(const float* x, const float* weights, int64_t taps) {
  if (taps == 2) return x[0] * weights[0] + x[1] * weights[1];
  Vec sum = Splat(0);
  ForEachVector(taps, [&](int64_t tap, auto lanes) TIERCEL_SIMD_LAMBDA {
    sum = MulAdd(lanes.Get(x + tap), lanes.Get(weights + tap), sum);
  });
  return SumOfLanes(sum);
}

inline void Resample(const ResampleArgs<float>& shared) {
  const ResampleArgs<float> args = shared;  // A copy, which the stores cannot alias.
  const auto clamp = [](int64_t n, int64_t low, int64_t high) {
    return n < low ? low : n > high ? high : n;
  };
  const float* weights = args.weights;
  for (int64_t i = 0; i < args.outputs; ++i, weights += args.taps) {
    const int64_t start = clamp(args.starts[i], -args.taps, args.first + args.size) - args.first;
    float* y = args.y + i * args.y_stride;
    if (args.x_stride == 1 && start >= 0 && start + args.taps <= args.size) {
      *y = SumOfTaps(args.x + start, weights, args.taps);
      continue;
    }
    const auto input = [&](int64_t tap) {
      return args.x + clamp(start + tap, 0, args.size - 1) * args.x_stride;
    };
    // Most filters have two taps, which stay in registers.
    const float* x[2] = {input(0), input(1)};
    const Vec first = Splat(weights[0]);
    const Vec second = Splat(weights[args.taps > 1]);
    for (int64_t run = 0; run < args.runs; ++run, y += args.run_stride) {
      ForEachVector(args.columns, [&](int64_t column, auto lanes) TIERCEL_SIMD_LAMBDA {
        const int64_t at = run * args.columns + column;
        Vec sum = lanes.Get(x[0] + at) * first;
        if (args.taps > 1) sum = MulAdd(lanes.Get(x[1] + at), second, sum);
        for (int64_t tap = 2; tap < args.taps; ++tap) {
          sum = MulAdd(lanes.Get(input(tap) + at), Splat(weights[tap]), sum);
        }
        lanes.Put(sum, y + column);
      });
    }
  }
}

}  // namespace tiercel::cpu::TIERCEL_ISA
