#pragma once

#include "dnn/cpu/simd/dot_product.h"
#include "dnn/cpu/simd/integer_gemm.h"
#include "dnn/cpu/simd/unroll.h"

// Winograd's F(4x4, 3x3) in integers, at the points 0, +-1, +-2 and infinity. Each weight line is
// scaled by 24 to clear the fractions. Transformed inputs and weights fit 16 bits. All else wraps
// at 32, where the outputs' factor of 576 = 9 * 64 costs only the highest six bits.

namespace tiercel::cpu::TIERCEL_ISA::winograd {

inline constexpr int kSpan = 6;
inline constexpr int kPoints = kSpan * kSpan;
inline constexpr int kVectors = kSumRegisters / 8;
inline constexpr int kWidth = kVectors * kAccumulatorLanes;
inline constexpr int kTileRows = 6;
inline constexpr int kPairs = kIntegerWinogradBlockK / 2;

template <class Vector>
struct TileLine {
  Vector at[kSpan];
};

template <class Element>
TIERCEL_DOT auto MakeLine(Element element) -> TileLine<decltype(element(0))> {
  return {{element(0), element(1), element(2), element(3), element(4), element(5)}};
}

// The even or the odd ones of a vector of int8. Channels meet their weights in this order.
TIERCEL_DOT Halves Widen(const void* bytes, int half, uint32_t flip = 0) {
  using Bits [[gnu::vector_size(sizeof(Accumulators))]] = uint16_t;
  const auto both = Bits(LoadAs<Words>(bytes) ^ flip);
  return Halves(half == 0 ? both << 8 : both) >> 8;
}

TIERCEL_DOT void Put(auto vector, int32_t* to) { __builtin_memcpy(to, &vector, sizeof(vector)); }

TIERCEL_DOT TileLine<Halves> InputLine(const TileLine<Halves>& line) {
  const Halves* d = line.at;
  const Halves near_even = d[4] - d[2] * 4;
  const Halves near_odd = d[3] - d[1] * 4;
  const Halves far_even = d[4] - d[2];
  const Halves far_odd = (d[3] - d[1]) * 2;
  return {{far_even + (d[0] - d[2]) * 4, near_even + near_odd, near_even - near_odd,
           far_even + far_odd, far_even - far_odd, d[5] - d[3] - far_odd * 2}};
}

// The last point lacks a factor of 2, for which 16 bits have no room.
TIERCEL_DOT TileLine<Halves> WeightLine(Halves g0, Halves g1, Halves g2) {
  const Halves near_even = (g0 + g2) * -4;
  const Halves far_even = g0 + g2 * 4;
  return {{g0 * 6, near_even - g1 * 4, near_even + g1 * 4, far_even + g1 * 2, far_even - g1 * 2,
           g2 * 12}};
}

// Gives four values.
TIERCEL_DOT TileLine<Words> OutputLine(const TileLine<Words>& line) {
  const Words* m = line.at;
  const Words near_even = m[1] + m[2];
  const Words near_odd = m[1] - m[2];
  const Words far_even = m[3] + m[4];
  const Words far_odd = m[3] - m[4];
  return {{m[0] + near_even + far_even, near_odd + far_odd * 2, near_even + far_even * 4,
           near_odd + far_odd * 8 + m[5] * 2, m[0], m[0]}};
}

inline void TransformInput(const uint8_t* const* pixels, int64_t channels, bool is_signed,
                           int32_t* points, int64_t point_stride) {
  const uint32_t flip = is_signed ? 0 : 0x80808080;
  for (int64_t pair = 0; pair < channels / 2; pair += kAccumulatorLanes) {
    const int half = static_cast<int>(pair / kAccumulatorLanes % 2);
    const int64_t channel = 2 * (pair - half * kAccumulatorLanes);
    TileLine<Halves> columns[kSpan];
    for (int x = 0; x < kSpan; ++x) {
      columns[x] = InputLine(MakeLine([&](int y) __attribute__((always_inline)) {
        return Widen(pixels[y * kSpan + x] + channel, half, flip);
      }));
    }
    int32_t* point = points + pair / kPairs * kPoints * point_stride + pair % kPairs;
    for (int y = 0; y < kSpan; ++y) {
      const auto row = InputLine(
          MakeLine([&](int x) __attribute__((always_inline)) { return columns[x].at[y]; }));
      TIERCEL_UNROLL for (int x = 0; x < kSpan; ++x, point += point_stride) Put(row.at[x], point);
    }
  }
}

// Of one vector of one half of four channels.
TIERCEL_DOT void TransformWeights(const int8_t* taps, int64_t tap_bytes, int half, int32_t* point) {
  TileLine<Halves> columns[3];
  TIERCEL_UNROLL for (int x = 0; x < 3; ++x, taps += tap_bytes) {
    columns[x] = WeightLine(Widen(taps, half), Widen(taps + 3 * tap_bytes, half),
                            Widen(taps + 6 * tap_bytes, half));
  }
  TIERCEL_UNROLL for (int y = 0; y < kSpan; ++y) {
    const auto row = WeightLine(columns[0].at[y], columns[1].at[y], columns[2].at[y]);
    TIERCEL_UNROLL for (int x = 0; x < kSpan; ++x) {
      Put(row.at[x], point + (y * kSpan + x) * (kPairs * kWidth + kIntegerWinogradSkew));
    }
  }
}

template <int kRows>
void MultiplyTile(const int32_t* a, const int32_t* b, int64_t pairs, bool accumulate, int32_t* c) {
  Accumulators acc[kRows][kVectors];
  TIERCEL_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
    acc[i / kVectors][i % kVectors] =
        accumulate ? LoadAs<Accumulators>(c + i * kAccumulatorLanes) : Accumulators{};
  }
  for (const int32_t* end = a + pairs; a != end; ++a, b += kWidth) {
    Accumulators weights[kVectors];
    TIERCEL_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] =
        LoadAs<Accumulators>(b + v * kAccumulatorLanes);
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      const Accumulators pair = Accumulators{} + a[r * kPairs];
      TIERCEL_UNROLL for (int v = 0; v < kVectors; ++v) {
        acc[r][v] = DotPairs(acc[r][v], pair, weights[v]);
      }
    }
  }
  TIERCEL_UNROLL for (int i = 0; i < kRows * kVectors; ++i) {
    Put(acc[i / kVectors][i % kVectors], c + i * kAccumulatorLanes);
  }
}

inline void Multiply(const IntegerWinogradArgs& args) {
  static constexpr decltype(&MultiplyTile<1>) kByRows[kTileRows] = {
      MultiplyTile<1>, MultiplyTile<2>, MultiplyTile<3>,
      MultiplyTile<4>, MultiplyTile<5>, MultiplyTile<6>};
  const int64_t strips = (args.tiles + kTileRows - 1) / kTileRows;
  const int64_t short_rows = args.tiles / strips;
  const int64_t tall_strips = args.tiles % strips;
  const int64_t tap_bytes = args.channels * kWidth;
  const int32_t* inputs = args.inputs;
  for (int64_t channel = 0; channel < args.channels; channel += kIntegerWinogradBlockK) {
    const bool last = channel + kIntegerWinogradBlockK >= args.channels;
    const int64_t pairs = last ? (args.channels - channel) / 2 : kPairs;
    const int8_t* taps = args.panel + kWidth * sizeof(int32_t) + channel * kWidth;
    for (int64_t word = 0; word < pairs / 2; ++word) {
      int32_t* even = args.weights + (word + word / kAccumulatorLanes * kAccumulatorLanes) * kWidth;
      for (int v = 0; v < kWidth; v += kAccumulatorLanes) {
        TransformWeights(taps + 4 * (word * kWidth + v), tap_bytes, 0, even + v);
        TransformWeights(taps + 4 * (word * kWidth + v), tap_bytes, 1,
                         even + kAccumulatorLanes * kWidth + v);
      }
    }

    // The taps that follow, of these filters or the next, arrive from memory meanwhile.
    constexpr int kShare = kIntegerWinogradBlockK * kWidth * 9 / kPoints;
    const uintptr_t next = reinterpret_cast<uintptr_t>(taps) + 2 * pairs * kWidth +
                           (last ? 8 * tap_bytes + kWidth * sizeof(int32_t) : 0);
    for (int point = 0; point < kPoints; ++point, inputs += args.input_stride) {
      const uintptr_t ahead = next + point % 9 * tap_bytes + point / 9 * kShare;
      for (int i = 0; i < kShare; i += 64)
        __builtin_prefetch(reinterpret_cast<void*>(ahead + i), 0, 2);
      const int32_t* b = args.weights + point * (kPairs * kWidth + kIntegerWinogradSkew);
      int32_t* c = args.products + point * args.product_stride;
      for (int64_t strip = 0, row = 0; strip < strips; ++strip) {
        const int64_t rows = short_rows + (strip < tall_strips ? 1 : 0);
        kByRows[rows - 1](inputs + row * kPairs, b, pairs, channel > 0, c + row * kWidth);
        row += rows;
      }
    }
  }
}

inline void TransformOutput(const IntegerWinogradArgs& args, int64_t tile, bool is_signed,
                            int32_t* acc, int64_t row_stride) {
  constexpr uint32_t kInverseOfNine = 0x38e38e39;
  const int64_t stride = args.product_stride;
  for (int v = 0; v < kWidth; v += kAccumulatorLanes) {
    const int32_t* products = args.products + tile * kWidth + v;
    const Words offset = LoadAs<Words>(args.panel + v * sizeof(int32_t)) * (is_signed ? 0U : 128U);
    TileLine<Words> columns[kSpan];
    for (int x = 0; x < kSpan; ++x) {
      columns[x] = OutputLine(MakeLine([&](int y) __attribute__((always_inline)) {
        return LoadAs<Words>(products + (y * kSpan + x) * stride);
      }));
    }
    for (int y = 0; y < 4; ++y) {
      const auto row = OutputLine(
          MakeLine([&](int x) __attribute__((always_inline)) { return columns[x].at[y]; }));
      TIERCEL_UNROLL for (int x = 0; x < 4; ++x) {
        Put(Words(Accumulators(row.at[x] * kInverseOfNine) >> 6) + offset,
            acc + y * row_stride + x * kWidth + v);
      }
    }
  }
}

// With VNNI, the direct algorithm multiplies twice as many terms at a time as this one.
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
inline constexpr int kMinTiles = 16;
#else
inline constexpr int kMinTiles = 4;
#endif

inline constexpr IntegerWinograd kKernels = {kMinTiles, TransformInput, Multiply, TransformOutput};

}  // namespace tiercel::cpu::TIERCEL_ISA::winograd
