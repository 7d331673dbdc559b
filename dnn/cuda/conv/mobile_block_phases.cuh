#pragma once

#include "dnn/cuda/conv/mobile_block_tile.cuh"
#include "dnn/cuda/device/activations.cuh"

// The pointwise convolutions of mobile_block.cuh, on one chunk of channels in shared memory.

namespace tiercel::cuda::conv {

// An entry of the table of those pixels of the halo that lie inside the image.
struct alignas(8) HaloPixel {
  int slot;   // In bytes, within a plane; negative after the last pixel.
  int index;  // Within the image.
};

// Rounding keeps order, so a clamp can follow it and work on both values at once.
template <class Activation>
unsigned ActivatePair(const float* pair, Bounds bounds) {
  if constexpr (!kSame<Activation, ClampFromZero>) {
    return NarrowPair<Element>(Activation::Of(pair[0], bounds), Activation::Of(pair[1], bounds));
  } else {
    unsigned result = NarrowPair<Element>(bounds.high, bounds.high);
    if constexpr (kSame<Element, Half>) {
      asm("{ .reg .b32 t; cvt.rn.relu.f16x2.f32 t, %2, %1; min.NaN.f16x2 %0, %0, t; }"
          : "+r"(result)
          : "f"(pair[0]), "f"(pair[1]));
    } else {
      asm("{ .reg .b32 t; cvt.rn.relu.bf16x2.f32 t, %2, %1; min.NaN.bf16x2 %0, %0, t; }"
          : "+r"(result)
          : "f"(pair[0]), "f"(pair[1]));
    }
    return result;
  }
}

// Fills the planes. A warp takes one group and every so many tiles of 16 pixels. The weights'
// columns are packed in an order that leaves each lane the 8 channels of one plane.
inline void Expand(int stage, int groups, int pixels, Bounds bounds) {
  const int lane = Lane();
  const int warp = Warp();
  const int group = warp % kChunkGroups;
  if (group >= groups) return;
  const auto bias =
      *Shared<Floats<float, 8>>(stage + kExpandBiasAt + group * kBiasBytes + lane % 4 * 32);
  const uint4* weights = Shared<uint4>(stage + group * kExpandBytes) + lane;
  // Few enough weights stay in registers for all the pixels.
  constexpr int kHeld = kInputTiles < 4 ? kInputTiles : 4;
  uint4 held[Larger(2 * kHeld, 1)];
#pragma unroll
  for (int i = 0; i < 2 * kHeld; ++i) held[i] = weights[i * kWarpSize];
  const int plane = kPlanesAt + (4 * group + lane % 4) * kPlaneBytes;
#pragma unroll 1
  for (int first = warp / kChunkGroups * 16; first < pixels;
       first += kTiling.warps() / kChunkGroups * 16) {
    const HaloPixel* table = Shared<HaloPixel>(kTableAt) + first + lane / 4;
    const int slots[] = {table[0].slot, table[8].slot};
    float acc[16];
#pragma unroll
    for (int i = 0; i < 16; ++i) acc[i] = bias[i / 4 * 2 + i % 2];
#pragma unroll
    for (int k = 0; k < kInputTiles; ++k) {
      const uint4 x =
          LoadMatrices(kInputAt + (first + lane % 16) * kInputPitch + lane / 16 * 16 + 32 * k);
#pragma unroll
      for (int i = 2 * k; i < 2 * k + 2; ++i) {
        MultiplyWide<Element>(acc + i % 2 * 8, x, k < kHeld ? held[i] : weights[i * kWarpSize]);
      }
    }
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const auto pair = [&](int j) {
        return ActivatePair<ExpandActivation>(acc + 4 * j + 2 * h, bounds);
      };
      const uint4 eight = {pair(0), pair(1), pair(2), pair(3)};
      if (slots[h] >= 0) *Shared<uint4>(plane + slots[h]) = eight;
    }
  }
}

using Accumulators = float[kRowPairs][8 * kOutputTiles];

inline void FilterAndProject(int stage, int tile, int strip, Bounds bounds, Accumulators& acc) {
  float raw[kRowPairs][8];
  Filter(stage, tile, strip, raw);
  uint4 filtered[kRowPairs];
#pragma unroll
  for (int r = 0; r < kRowPairs; ++r) {
    const auto pair = [&](int j) { return ActivatePair<FilterActivation>(raw[r] + 2 * j, bounds); };
    filtered[r] = {pair(0), pair(1), pair(2), pair(3)};
  }
  const uint4* weights = Shared<uint4>(stage + kProjectAt + tile * kProjectBytes / 2) + Lane();
#pragma unroll
  for (int n = 0; n < kOutputTiles; ++n) {
    const uint4 w = weights[n * kWarpSize];
#pragma unroll
    for (int r = 0; r < kRowPairs; ++r) MultiplyWide<Element>(acc[r] + 8 * n, filtered[r], w);
  }
}

}  // namespace tiercel::cuda::conv
