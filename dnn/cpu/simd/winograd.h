#pragma once

#include "dnn/cpu/simd/loops.h"

// The three transforms of F(4x4, 3x3): polynomials are evaluated at 0, +-kNear, +-kFar and
// infinity, multiplied there, and interpolated. Each is one line transform, down and then across.

namespace tiercel::cpu::TIERCEL_ISA {

// Points on both sides of 1 keep the powers near 1, and so lose fewer digits than +-1 and +-2.
// These have exact squares.
inline constexpr float kNear = 0.625f;
inline constexpr float kFar = 1.5f;
inline constexpr float kNear2 = kNear * kNear;
inline constexpr float kFar2 = kFar * kFar;

struct TileLine {
  Vec at[kWinogradSpan];
};

TIERCEL_SIMD_INLINE Vec AddTimes(Vec base, float factor, Vec x) {
  return MulAdd(Splat(factor), x, base);
}

// Each point's row holds the coefficients of the polynomial that vanishes at the other points.
TIERCEL_SIMD_INLINE TileLine TransformInputLine(const TileLine& line) {
  const Vec* d = line.at;
  const Vec near_even = AddTimes(d[4], -kFar2, d[2]);
  const Vec near_odd = AddTimes(d[3], -kFar2, d[1]);
  const Vec far_even = AddTimes(d[4], -kNear2, d[2]);
  const Vec far_odd = AddTimes(d[3], -kNear2, d[1]);
  return {{AddTimes(near_even, -kNear2, AddTimes(d[2], -kFar2, d[0])),
           AddTimes(near_even, kNear, near_odd), AddTimes(near_even, -kNear, near_odd),
           AddTimes(far_even, kFar, far_odd), AddTimes(far_even, -kFar, far_odd),
           AddTimes(AddTimes(d[5], -kFar2, d[3]), -kNear2, near_odd)}};
}

TIERCEL_SIMD_INLINE TileLine TransformWeightLine(Vec g0, Vec g1, Vec g2) {
  const Vec near_even = AddTimes(g0, kNear2, g2);
  const Vec far_even = AddTimes(g0, kFar2, g2);
  return {{g0, AddTimes(near_even, kNear, g1), AddTimes(near_even, -kNear, g1),
           AddTimes(far_even, kFar, g1), AddTimes(far_even, -kFar, g1), g2}};
}

// Gives four values. Interpolation's divisors are applied here, where they cost least.
TIERCEL_SIMD_INLINE TileLine TransformOutputLine(const TileLine& line) {
  constexpr float kZeroWeight = 1 / (kNear2 * kFar2);
  constexpr float kNearWeight = 1 / (2 * kNear2 * (kNear2 - kFar2));
  constexpr float kFarWeight = 1 / (2 * kFar2 * (kFar2 - kNear2));
  const Vec* m = line.at;
  const Vec near_even = (m[1] + m[2]) * Splat(kNearWeight);
  const Vec near_odd = (m[1] - m[2]) * Splat(kNearWeight * kNear);
  const Vec far_even = (m[3] + m[4]) * Splat(kFarWeight);
  const Vec far_odd = (m[3] - m[4]) * Splat(kFarWeight * kFar);
  return {{AddTimes(near_even + far_even, kZeroWeight, m[0]), near_odd + far_odd,
           AddTimes(near_even * Splat(kNear2), kFar2, far_even),
           AddTimes(AddTimes(m[5], kNear2, near_odd), kFar2, far_odd), m[0], m[0]}};
}

template <class Element>
TIERCEL_SIMD_INLINE TileLine MakeLine(Element element) {
  return {{element(0), element(1), element(2), element(3), element(4), element(5)}};
}

inline void WinogradInput(const float* const* pixels, int64_t offset, int64_t count, float* points,
                          int64_t point_stride) {
  ForEachVector(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    TileLine columns[kWinogradSpan];
    for (int x = 0; x < kWinogradSpan; ++x) {
      columns[x] = TransformInputLine(MakeLine([&](int y) TIERCEL_SIMD_LAMBDA {
        return lanes.Get(pixels[y * kWinogradSpan + x] + offset + i);
      }));
    }
    float* point = points + i;
    for (int y = 0; y < kWinogradSpan; ++y) {
      const TileLine row =
          TransformInputLine(MakeLine([&](int x) TIERCEL_SIMD_LAMBDA { return columns[x].at[y]; }));
      TIERCEL_UNROLL for (int x = 0; x < kWinogradSpan; ++x, point += point_stride) {
        lanes.Put(row.at[x], point);
      }
    }
  });
}

inline void WinogradWeights(const float* taps, int64_t tap_stride, int64_t count, float* points,
                            int64_t point_stride) {
  for (int64_t i = 0; i < count; i += kLanes) {
    TileLine columns[3];
    TIERCEL_UNROLL for (int x = 0; x < 3; ++x) {
      const float* top = taps + x * tap_stride + i;
      columns[x] =
          TransformWeightLine(Load(top), Load(top + 3 * tap_stride), Load(top + 6 * tap_stride));
    }
    float* point = points + i;
    TIERCEL_UNROLL for (int y = 0; y < kWinogradSpan; ++y) {
      const TileLine row =
          TransformWeightLine(columns[0].at[y], columns[1].at[y], columns[2].at[y]);
      TIERCEL_UNROLL for (int x = 0; x < kWinogradSpan; ++x, point += point_stride) {
        Store(row.at[x], point);
      }
    }
  }
}

inline bool WinogradOutput(const WinogradOutputArgs& shared) {
  const WinogradOutputArgs args = shared;  // A copy, which the stores cannot alias.
  Vec zero_if_finite = Splat(0);
  ForEachVector(args.channels, [&](int64_t channel, auto lanes) TIERCEL_SIMD_LAMBDA {
    TileLine columns[kWinogradSpan];
    for (int x = 0; x < kWinogradSpan; ++x) {
      columns[x] = TransformOutputLine(MakeLine([&](int y) TIERCEL_SIMD_LAMBDA {
        return lanes.Get(args.products + (y * kWinogradSpan + x) * args.point_stride + channel);
      }));
    }
    const Vec bias = GetOrZero(lanes, args.epilogue.bias, channel);
    for (int64_t y = 0; y < args.height; ++y) {
      const TileLine row = TransformOutputLine(
          MakeLine([&](int x) TIERCEL_SIMD_LAMBDA { return columns[x].at[y]; }));
      const Vec all = (row.at[0] + row.at[1]) + (row.at[2] + row.at[3]);
      zero_if_finite = MulAdd(all, Splat(0), zero_if_finite);
      TIERCEL_UNROLL for (int x = 0; x < kWinogradTile; ++x) {
        if (x >= args.width) break;
        const int64_t pixel = y * args.row_step + x * args.column_step;
        lanes.Put(Finish(row.at[x] + bias, args.epilogue, pixel, channel, lanes),
                  args.output + pixel * args.pixel_stride + channel);
      }
    }
  });
  return SumOfLanes(zero_if_finite) == 0;
}

}  // namespace tiercel::cpu::TIERCEL_ISA
