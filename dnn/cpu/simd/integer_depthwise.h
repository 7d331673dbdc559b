#pragma once

#include "dnn/cpu/simd/dot_product.h"
#include "dnn/cpu/simd/integer_gemm.h"
#include "dnn/cpu/simd/unroll.h"

// A depthwise convolution by dot products. Each lane's word holds one channel of up to four pixels
// that lie one below another, and meets a column of the filter. The window slides along in
// registers, so each word is made once.

namespace tiercel::cpu::TIERCEL_ISA::depthwise {

template <int kSide>
struct Column {
  static constexpr int kWords = (kSide + 3) / 4;

  Words words[kWords];
};

template <int kSide, int kStride>
void Convolve(const IntegerDepthwiseArgs& shared) {
  using Pixels = Column<kSide>;
  const IntegerDepthwiseArgs args = shared;  // A copy, which the stores cannot alias.
  const int64_t channels = args.channels;
  const uint32_t flip = args.is_signed ? 0x80808080 : 0;
  for (int64_t next = 0; next < channels; next += kAccumulatorLanes) {
    // The last vector may overlap the one before.
    const int64_t channel =
        next + kAccumulatorLanes < channels ? next : channels - kAccumulatorLanes;
    const int32_t* packed = args.weights + channel;
    Pixels weights[kSide];
    TIERCEL_UNROLL for (Pixels& column : weights) {
      TIERCEL_UNROLL for (Words& word : column.words) {
        word = LoadAs<Words>(packed);
        packed += channels;
      }
    }
    const auto start = Accumulators(LoadAs<Words>(packed) * (args.is_signed ? -128U : 0));
    const auto read = [&](int64_t x) __attribute__((always_inline)) {
      Pixels column = {};
      if (__builtin_expect(x < 0 || x >= args.input_width, 0)) {
        TIERCEL_UNROLL for (Words& word : column.words) word += args.padding * 0x01010101U;
      } else {
        TIERCEL_UNROLL for (int y = 0; y < kSide; ++y) {
          column.words[y / 4] |= WidenBytes(args.rows[y] + x * channels + channel) << y % 4 * 8;
        }
      }
      TIERCEL_UNROLL for (Words& word : column.words) word ^= flip;
      return column;
    };

    Pixels window[kSide];
    int64_t x = args.left;
    TIERCEL_UNROLL for (int i = kStride; i < kSide; ++i) window[i] = read(x++);
    int32_t* c = args.c + channel;
    for (int64_t pixel = 0; pixel < args.pixels; ++pixel, c += channels) {
      Accumulators sum = start;
      TIERCEL_UNROLL for (int i = 0; i < kSide; ++i) {
        window[i] = i + kStride < kSide ? window[i + kStride] : read(x++);
        TIERCEL_UNROLL for (int w = 0; w < Pixels::kWords; ++w) {
          sum = DotLanes(sum, window[i].words[w], weights[i].words[w]);
        }
      }
      __builtin_memcpy(c, &sum, sizeof(sum));
    }
  }
}

inline IntegerDepthwise Find(int64_t side, int64_t stride) {
  if (stride > 2) return nullptr;
  if (side == 3) return stride == 1 ? Convolve<3, 1> : Convolve<3, 2>;
  if (side == 5) return stride == 1 ? Convolve<5, 1> : Convolve<5, 2>;
  return nullptr;
}

}  // namespace tiercel::cpu::TIERCEL_ISA::depthwise
