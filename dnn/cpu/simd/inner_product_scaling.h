#pragma once

#include "dnn/cpu/simd/gemm.h"
#include "dnn/cpu/simd/inner_product.h"

// Makes the operands of Winograd's inner product, and decides which rows may be paired.

namespace tiercel::cpu::TIERCEL_ISA {

// In each group, depths 0 and 1 are a pair, as are 4 and 5. The second pair's excess is negative,
// or the excess of a ReLU's outputs would grow with K until it swamped the sum.
inline constexpr int kGroupDepth = 6;
inline constexpr int kSliceVectors = kSlicePanelWidth / kLanes;

// The sign of each pair's excess, at the pair's first depth. Zeros follow.
struct PairSigns {
  constexpr PairSigns() {
    for (int k = 0; k < kMaxSliceDepth; k += kGroupDepth) {
      signs[k] = 1;
      signs[k + 4] = -1;
    }
  }
  // For a slice of that depth, whose last few terms may make no group.
  const float* For(int64_t depth) const {
    return signs + kMaxSliceDepth - depth / kGroupDepth * kGroupDepth;
  }

  float signs[kMaxSliceDepth + kGroupDepth + kLanes] = {};
};
inline constexpr PairSigns kPairSigns;

// The product of two scales within this is a normal number.
inline constexpr int kMaxScaleExponent = 63;
// A row's excess is summed before it is scaled, and must neither overflow nor underflow.
inline constexpr float kLeastPairedSquares = 0x1p-80f;
inline constexpr float kMostPairedSquares = 0x1p100f;
// A paired sum errs by a fraction of the row's norm times the column's, and a plain one by a
// fraction of its terms. The next three keep those within a small factor. Nearly all rows and
// columns of ResNet-50, ViT and BERT pass.
//
// A row's large elements must not meet only small weights.
inline constexpr float kLeastEnergy = 0.4f;
// A row must be spread over this many depths, and over one in this many if that is more.
inline constexpr float kLeastSpread = 16;
// A column may have only so many small weights, or a row's large elements could all meet those. A
// normal distribution has a tenth below the first size, and a fortieth below the second.
struct SmallWeights {
  float size;
  float most;
};
inline constexpr SmallWeights kSmallWeights[2] = {{1.0f / 8, 1.0f / 3}, {1.0f / 32, 1.0f / 7}};
// A plain row is scaled down only enough that it cannot overflow, which spares its small elements.
inline constexpr float kMostPlainSquare = 0x1p32f;

struct Scale {
  float factor;
  float inverse;
};

// The power of two that brings a mean square into [1/2, 2), or as near as is allowed.
inline Scale ScaleFor(float mean_square) {
  const auto power = [](int exponent) { return __builtin_bit_cast(float, (127 + exponent) << 23); };
  int exponent = ((__builtin_bit_cast(int32_t, mean_square) >> 23 & 0xff) - 126) >> 1;
  if (exponent > kMaxScaleExponent) exponent = kMaxScaleExponent;
  if (exponent < -kMaxScaleExponent) exponent = -kMaxScaleExponent;
  return {power(-exponent), power(exponent)};
}

// A vector of columns. Adds their squares at each depth to `energy`, and gives false if some column
// must not be paired.
inline bool ScaleColumns(float* weights, int64_t depth, Vec* energy, uint8_t* unscale,
                         float* correction) {
  const float* sign = kPairSigns.For(depth);
  Vec squares = Splat(0);
  Vec magnitudes = Splat(0);
  for (int64_t k = 0; k < depth; ++k) {
    const Vec weight = Load(weights + k * kSlicePanelWidth);
    squares = MulAdd(weight, weight, squares);
    magnitudes = magnitudes + Abs(weight);
  }
  float factors[kLanes];
  float sizes[kLanes];
  Store(squares, factors);
  Store(magnitudes, sizes);
  bool pairable = true;
  for (int i = 0; i < kLanes; ++i) {
    pairable &= factors[i] < kInfinity;
    const Scale scale = ScaleFor(factors[i] / static_cast<float>(depth));
    factors[i] = scale.factor;
    // A column of zeros gives exact zeros.
    unscale[i] = sizes[i] == 0 ? 0 : __builtin_bit_cast(uint32_t, scale.inverse) >> 23;
  }

  const Vec factor = Load(factors);
  Vec sum = Splat(0);
  Vec recent = Splat(0);
  Vec previous = Splat(0);
  Vec small[2] = {Splat(0), Splat(0)};
  for (int64_t k = depth - 1; k >= 0; --k) {
    const Vec weight = Load(weights + k * kSlicePanelWidth) * factor;
    Store(weight, weights + k * kSlicePanelWidth);
    energy[k] = MulAdd(weight, weight, energy[k]);
    recent = MulAdd(weight * Splat(sign[k]), previous, recent);
    // An error in this sum would be in every row's result, so it is made of short ones.
    if (k % 64 == 0) {
      sum = sum + recent;
      recent = Splat(0);
    }
    TIERCEL_UNROLL for (int i = 0; i < 2; ++i) {
      small[i] =
          small[i] + IfThenElse(Abs(weight) < Splat(kSmallWeights[i].size), Splat(1), Splat(0));
    }
    previous = weight;
  }
  Store(sum * Splat(-0.5f), correction);
  for (int i = 0; i < 2; ++i) {
    const Vec counted = IfThenElse(Splat(0) < magnitudes, small[i], Splat(0));
    pairable &= MaxOfLanes(counted) <= kSmallWeights[i].most * static_cast<float>(depth);
  }
  return pairable;
}

inline void ScaleWeights(const WeightSlice& slice, ScaledColumns* columns, SliceProfile& profile) {
  const int64_t depth = slice.depth;
  profile = {};
  Vec energy[kMaxSliceDepth];
  for (Vec& sum : energy) sum = Splat(0);
  for (int64_t panel = 0; panel < slice.panels; ++panel) {
    bool& pairable = columns[panel].pairable = true;
    for (int i = 0; i < kSlicePanelWidth; i += kLanes) {
      pairable &= ScaleColumns(slice.first + panel * slice.panel_stride + i, depth, energy,
                               columns[panel].unscale + i, columns[panel].correction + i);
    }
  }
  Vec total = Splat(0);
  for (int64_t k = 0; k < depth; ++k) total = total + energy[k];
  const float mean = SumOfLanes(total) / static_cast<float>(depth);
  profile.finite = mean < kInfinity;
  if (!profile.finite || mean == 0) return;
  for (int64_t k = 0; k < depth; ++k) {
    const float units = SumOfLanes(energy[k]) / mean / kEnergyUnit;
    profile.energy[k] = units < UINT8_MAX ? static_cast<uint8_t>(units) : UINT8_MAX;
  }
}

// Gives the place of those depths of a row, which is `spare` if they span several taps.
TIERCEL_SIMD_INLINE const float* JoinTaps(const GemmArgs& args, int64_t row, int64_t tap,
                                          int64_t offset, int64_t depth, float* spare) {
  for (int64_t done = 0; done < depth; ++tap, offset = 0) {
    const float* from[1];
    FindRows(args, row * args.a_stride + tap, from);
    const int64_t count = args.k_size - offset < depth - done ? args.k_size - offset : depth - done;
    if (count == depth) return from[0] + offset;
    CopyRows(from[0] + offset, 0, spare + done, 0, 1, count);
    done += count;
  }
  return spare;
}

inline void ScaleRows(const GemmArgs& shared, int64_t begin, int64_t depth,
                      const SliceProfile& profile, ScaledRow* rows) {
  const GemmArgs args = shared;  // A copy, which the stores cannot alias.
  const int64_t tap = begin / args.k_size;
  const int64_t offset = begin % args.k_size;
  const auto size = static_cast<float>(depth);
  const float least_spread =
      size / kLeastSpread > kLeastSpread ? size / kLeastSpread : kLeastSpread;
  const float* sign = kPairSigns.For(depth);
  ScaledRow* front = rows;
  ScaledRow* back = rows + args.rows;
  int32_t left_out[kMaxScaledRows];
  int32_t* next_left_out = left_out;
  for (int64_t index = 0; index < args.rows; ++index) {
    const float* x = JoinTaps(args, index, tap, offset, depth, front->terms);
    const float* later[1];
    FindRows(args, (index + 2 < args.rows ? index + 2 : index) * args.a_stride + tap, later);
    Vec squares = Splat(0);
    Vec magnitudes = Splat(0);
    Vec energy = Splat(0);
    Vec excess = Splat(0);
    ForEachVector(depth, [&](int64_t k, auto lanes) TIERCEL_SIMD_LAMBDA {
      __builtin_prefetch(later[0] + offset + k);
      const Vec term = lanes.Get(x + k);
      const Vec square = term * term;
      squares = squares + square;
      magnitudes = magnitudes + Abs(term);
      energy = MulAdd(square, IntegersToFloats(LoadBytes(profile.energy + k)), energy);
      excess = MulAdd(term * SwapNeighbours(term), Load(sign + k), excess);
    });
    const float norm = SumOfLanes(squares);
    const float magnitude = SumOfLanes(magnitudes);
    if (magnitude == 0 && profile.finite) {
      *next_left_out++ = static_cast<int32_t>(index);
      continue;
    }
    // NaN fails each of these.
    const bool paired = norm > kLeastPairedSquares && norm < kMostPairedSquares &&
                        SumOfLanes(energy) >= kLeastEnergy / kEnergyUnit * norm &&
                        magnitude * magnitude >= least_spread * norm;
    const float mean_square = norm * (1 / size);
    const Scale scale =
        ScaleFor(paired || mean_square < kMostPlainSquare ? mean_square : kMostPlainSquare);
    ScaledRow& row = paired ? *front++ : *--back;
    ForEachVector(depth, [&](int64_t k, auto lanes) TIERCEL_SIMD_LAMBDA {
      Store(lanes.Get(x + k) * Splat(scale.factor), row.terms + k);
    });
    row.unscale = scale.inverse;
    row.correction = -0.5f * SumOfLanes(excess) * scale.factor * scale.factor;
    row.index = static_cast<int32_t>(index);
    row.kind = paired ? RowKind::kPaired : RowKind::kPlain;
  }
  for (const int32_t* index = left_out; index != next_left_out; ++index, ++front) {
    front->unscale = 0;
    front->index = *index;
    front->kind = RowKind::kLeftOut;
  }
}

}  // namespace tiercel::cpu::TIERCEL_ISA
