#pragma once

#include "dnn/cuda/attention/sequences.cuh"
#include "dnn/cuda/attention/weights.cuh"

// What both kernels for attention over sequences share. Needs kGroup, kHeadSize, kCausal, kCaps and
// kPaged.

namespace tiercel::cuda::attention {

// Positions [first, end).
struct KeyRange {
  // What the sequence's row of that number sees.
  static KeyRange Of(const SequenceParams& p, const Sequence& sequence, int row) {
    if (sequence.length == 0) return {0, 0};
    const int position = sequence.Position(row);
    return {max(position + 1 - p.window, 0),
            kCausal ? position + 1 : min(position + p.window, sequence.length)};
  }

  // The part of this block, in whole tiles but for the ends. It may be empty.
  KeyRange Share(const SequenceParams& p, int tile) const {
    if (!kPaged) return *this;
    const int each = Tiles(Tiles(end, tile) - first / tile, p.splits) * tile;
    const int start = first / tile * tile + static_cast<int>(blockIdx.z) * each;
    return {max(first, start), min(end, start + each)};
  }

  int first;
  int end;
};

// Of a product of a query and a key, as an exponent of 2.
inline float ScoreOf(const SequenceParams& p, float product) {
  if constexpr (kCaps) return tanhf(product * (p.scale / p.soft_cap)) * (p.soft_cap * kLog2E);
  return product * (p.scale * kLog2E);
}

// `row` counts the heads of all tokens.
inline float* PartialOf(const Addresses& at, const SequenceParams& p, int split, long long row) {
  const long long rows = 1LL * p.tokens * p.key_heads * kGroup;
  return static_cast<float*>(at.workspace) + (split * rows + row) * PartialSize(kHeadSize);
}

}  // namespace tiercel::cuda::attention
