#pragma once

#include "dnn/cuda/kernels/device/activations.cuh"
#include "dnn/cuda/kernels/device/block_params.h"
#include "dnn/cuda/kernels/device/mma.cuh"

// The three convolutions of block.cuh, on one chunk of channels in shared memory.

namespace tiercel::cuda::kernels {

constexpr BlockTiling kTiling = kLayout.tiling;
constexpr int kThreads = kTiling.warps() * kWarpSize;
constexpr int kRowPairs = kTiling.row_pairs;
constexpr int kChunkGroups = kTiling.chunk_groups;
constexpr int kInputTiles = Tiles(kLayout.inputs, 16);
constexpr int kOutputTiles = Tiles(kLayout.outputs, 16);
constexpr int kInputPitch = kLayout.input_pitch();
constexpr int kPlaneBytes = kLayout.plane_bytes();
constexpr int kRowSlots = kLayout.row_slots();
constexpr int kPhaseSlots = kLayout.phase_slots();
constexpr int kTableAt = kLayout.pixel_table();
constexpr int kPlanesAt = kLayout.planes();
constexpr int kInputAt = kLayout.input();

// Within a stage.
constexpr int kExpandBytes = kLayout.expand_bytes();
constexpr int kFilterBytes = kLayout.filter_bytes();
constexpr int kProjectBytes = kLayout.project_bytes();
constexpr int kBiasBytes = 4 * kGroupChannels;
constexpr int kFilterAt = kChunkGroups * kExpandBytes;
constexpr int kProjectAt = kFilterAt + kChunkGroups * kFilterBytes;
constexpr int kExpandBiasAt = kProjectAt + kChunkGroups * kProjectBytes;
constexpr int kFilterBiasAt = kExpandBiasAt + kChunkGroups * kBiasBytes;

// An entry of the table of those pixels of the halo that lie inside the image.
struct alignas(8) Pixel {
  int slot;   // In bytes, within a plane; negative after the last pixel.
  int index;  // Within the image.
};

// In bytes.
constexpr int SlotOf(unsigned row, unsigned column) {
  constexpr unsigned kStride = kLayout.x.stride;
  return 16 * (row * kRowSlots + column % kStride * kPhaseSlots + column / kStride);
}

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
    const Pixel* table = Shared<Pixel>(kTableAt) + first + lane / 4;
    const int slots[] = {table[0].slot, table[8].slot};
    float sums[16];
#pragma unroll
    for (int i = 0; i < 16; ++i) sums[i] = bias[i / 4 * 2 + i % 2];
#pragma unroll
    for (int k = 0; k < kInputTiles; ++k) {
      const uint4 x =
          LoadMatrices(kInputAt + (first + lane % 16) * kInputPitch + lane / 16 * 16 + 32 * k);
#pragma unroll
      for (int i = 2 * k; i < 2 * k + 2; ++i) {
        MultiplyWide<Element>(sums + i % 2 * 8, x, k < kHeld ? held[i] : weights[i * kWarpSize]);
      }
    }
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const auto pair = [&](int j) {
        return ActivatePair<ExpandActivation>(sums + 4 * j + 2 * h, bounds);
      };
      const uint4 eight = {pair(0), pair(1), pair(2), pair(3)};
      if (slots[h] >= 0) *Shared<uint4>(plane + slots[h]) = eight;
    }
  }
}

// The depthwise filter of the chunk's 16 channels number `tile`, on tensor cores: each tap is a
// product with a diagonal matrix. That costs fewer instructions than scalar arithmetic, and leaves
// the results as the projection takes them. Entry r is the strip's rows r and r + kRowPairs.
inline void Filter(int stage, int tile, int strip, Bounds bounds, uint4 (&filtered)[kRowPairs]) {
  constexpr Taps kY = kLayout.y;
  constexpr Taps kX = kLayout.x;
  const int lane = Lane();
  float sums[kRowPairs][8];
  const float2* bias = Shared<float2>(stage + kFilterBiasAt + tile * 64) + lane % 4;
#pragma unroll
  for (int i = 0; i < 4 * kRowPairs; ++i) {
    const float2 pair = bias[i % 4 / 2 * 4];
    sums[i / 4][i % 4 * 2] = pair.x;
    sums[i / 4][i % 4 * 2 + 1] = pair.y;
  }
  // A tap's word holds channel lane / 4 of both planes. Only lanes on the diagonal keep theirs.
  const auto* weights =
      Shared<Pack<unsigned, 4>>(stage + kFilterAt + tile * kFilterBytes / 2) + lane / 4;
  Pack<unsigned, 4> taps[Tiles(kY.count * kX.count, 4)];
#pragma unroll
  for (int i = 0; i < Tiles(kY.count * kX.count, 4); ++i) taps[i] = weights[8 * i];
  const unsigned unit = lane / 8 != lane % 4 ? 0 : lane / 4 % 2 == 0 ? 1 : 0x100;
  const unsigned selectors[] = {0x4444 - 0x34 * unit, 0x4444 - 0x12 * unit};

#pragma unroll
  for (int i = 0; i < kY.Reach(kRowPairs) * kX.count; ++i) {
    const int row = i / kX.count;
    const int column = i % kX.count;
    const uint4 x =
        LoadMatrices(strip + 2 * tile * kPlaneBytes + SlotOf(row, column * kX.dilation));
#pragma unroll
    for (int tap = 0; tap < kY.count; ++tap) {
      const int top = row - tap * kY.dilation;
      if (top < 0 || top % kY.stride != 0 || top / kY.stride >= kRowPairs) continue;
      const int index = tap * kX.count + column;
      const unsigned word = taps[index / 4].items[index % 4];
      float* sum = sums[top / kY.stride];
      Multiply8<Element>(sum, x.x, x.y, __byte_perm(word, 0, selectors[0]));
      Multiply8<Element>(sum + 4, x.z, x.w, __byte_perm(word, 0, selectors[1]));
    }
  }
#pragma unroll
  for (int r = 0; r < kRowPairs; ++r) {
    const auto pair = [&](int j) {
      return ActivatePair<FilterActivation>(sums[r] + 2 * j, bounds);
    };
    filtered[r] = {pair(0), pair(1), pair(2), pair(3)};
  }
}

using Sums = float[kRowPairs][8 * kOutputTiles];

inline void Project(int stage, int tile, const uint4 (&filtered)[kRowPairs], Sums& sums) {
  const uint4* weights = Shared<uint4>(stage + kProjectAt + tile * kProjectBytes / 2) + Lane();
#pragma unroll
  for (int n = 0; n < kOutputTiles; ++n) {
    const uint4 w = weights[n * kWarpSize];
#pragma unroll
    for (int r = 0; r < kRowPairs; ++r) MultiplyWide<Element>(sums[r] + 8 * n, filtered[r], w);
  }
}

}  // namespace tiercel::cuda::kernels
