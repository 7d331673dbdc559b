#pragma once

#include "dnn/cuda/conv/mobile_block_params.h"
#include "dnn/cuda/device/sm80_mma.cuh"

// A tile of pixels in shared memory, and the depthwise filter over it. Needs Element and kLayout.

namespace tiercel::cuda::conv {

constexpr BlockTiling kTiling = kLayout.tiling;
constexpr int kThreads = kTiling.warps() * kWarpSize;
constexpr int kCluster = kTiling.cluster;
constexpr int kChannelWarps = kTiling.channel_warps;
constexpr int kWidth = kTiling.width();
constexpr int kHeight = kTiling.height();
constexpr int kHaloWidth = kLayout.halo_width();
constexpr int kHaloHeight = kLayout.halo_height();
constexpr int kStagesAt = kLayout.stages();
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

// In bytes.
constexpr int SlotOf(unsigned row, unsigned column) {
  constexpr unsigned kStride = kLayout.x.stride;
  return 16 * (row * kRowSlots + column % kStride * kPhaseSlots + column / kStride);
}

// The block's tile of the output, and this warp's strip of it.
struct BlockTile {
  explicit BlockTile(const BlockParams& p)
      : rank(blockIdx.x % kCluster),
        top(p.tiles_x.Quotient(blockIdx.x / kCluster) * kHeight),
        left((blockIdx.x / kCluster - top / kHeight * p.tiles_x.value) * kWidth),
        halo_top(top * kLayout.y.stride - p.y.pad_begin),
        halo_left(left * kLayout.x.stride - p.x.pad_begin),
        channel_warp(Warp() % kChannelWarps),
        strip_top(Warp() / kChannelWarps / kTiling.warps_x * 2 * kRowPairs),
        strip_left(Warp() / kChannelWarps % kTiling.warps_x * 8),
        has_strip(top + strip_top < p.y.output && left + strip_left < p.x.output) {}

  // The row that this lane names to LoadMatrices, for the strip's first tap and planes.
  int FirstTap() const {
    return kPlanesAt + Lane() / 16 * kPlaneBytes + 16 * (strip_left + Lane() % 8) +
           SlotOf((strip_top + Lane() / 8 % 2 * kRowPairs) * kLayout.y.stride, 0);
  }

  int rank;
  int top;
  int left;
  int halo_top;
  int halo_left;
  int channel_warp;
  int strip_top;
  int strip_left;
  bool has_strip;
};

// Copies the first `bytes` of at most kBytes.
template <int kBytes>
void FetchBytes(int target, const void* source, int offset, int bytes) {
  Distribute<kBytes / 16, kThreads>([&](int i) {
    if (16 * i < bytes)
      CopyAsync(target + 16 * i, static_cast<const char*>(source) + offset + 16 * i);
  });
}

// Copies kCount biases from `first` on, with zeros for those that do not exist.
template <int kCount>
void FetchBias(int target, const void* bias, int first, int end) {
  Distribute<kCount / 4, kThreads>([&](int i) {
    CopyAsync(target + 16 * i, static_cast<const float*>(bias) + first + 4 * i,
              bias != nullptr && first + 4 * i < end);
  });
}

inline void FetchWeights(const Addresses& a, int stage, int group, int groups) {
  constexpr int kChannels = kChunkGroups * kGroupChannels;
  if constexpr (kLayout.expands()) {
    FetchBytes<kChunkGroups * kExpandBytes>(stage, a.inputs[kExpandWeights], group * kExpandBytes,
                                            groups * kExpandBytes);
    FetchBias<kChannels>(stage + kExpandBiasAt, a.inputs[kExpandBias], group * kGroupChannels,
                         kLayout.wide);
  }
  FetchBytes<kChunkGroups * kFilterBytes>(stage + kFilterAt, a.inputs[kFilterWeights],
                                          group * kFilterBytes, groups * kFilterBytes);
  FetchBias<kChannels>(stage + kFilterBiasAt, a.inputs[kFilterBias], group * kGroupChannels,
                       kLayout.wide);
  FetchBytes<kChunkGroups * kProjectBytes>(stage + kProjectAt, a.inputs[kProjectWeights],
                                           group * kProjectBytes, groups * kProjectBytes);
}

// Fills the planes straight from an image of the wide channels, from that group on. A thread keeps
// to one column and plane, and walks down.
inline void FetchPlanes(const Element* image, const BlockParams& p, const BlockTile& tile,
                        int group) {
  constexpr int kPlanes = 4 * kChunkGroups;
  constexpr int kBands = Larger(kThreads / (kHaloWidth * kPlanes), 1);
  Distribute<kBands * kHaloWidth * kPlanes, kThreads>([&](unsigned i) {
    const int band = i / kPlanes / kHaloWidth;
    const int column = i / kPlanes % kHaloWidth;
    const int channel = group * kGroupChannels + i % kPlanes * 8;
    const int y = tile.halo_top + band;
    const int x = tile.halo_left + column;
    const unsigned height = unsigned(x) < p.x.input && channel < kLayout.wide ? p.y.input : 0;
    const Element* source = image + (1LL * y * p.x.input + x) * kLayout.wide + channel;
    const int target = kPlanesAt + i % kPlanes * kPlaneBytes + SlotOf(band, column);
#pragma unroll
    for (int row = 0; row < kHaloHeight; row += kBands) {
      if (row + kBands > kHaloHeight && band + row >= kHaloHeight) break;
      CopyAsync(target + SlotOf(row, 0), source + 1LL * (row * kLayout.wide) * p.x.input,
                unsigned(y + row) < height);
    }
  });
}

// The depthwise filter of the chunk's 16 channels number `tile`, on tensor cores: each tap is a
// GEMM with a diagonal matrix. That costs fewer instructions than scalar arithmetic, and leaves
// the results as the projection takes them. Entry r is the strip's rows r and r + kRowPairs.
inline void Filter(int stage, int tile, int strip, float (&acc)[kRowPairs][8]) {
  constexpr Taps kY = kLayout.y;
  constexpr Taps kX = kLayout.x;
  const int lane = Lane();
  const float2* bias = Shared<float2>(stage + kFilterBiasAt + tile * 64) + lane % 4;
#pragma unroll
  for (int i = 0; i < 4 * kRowPairs; ++i) {
    const float2 pair = bias[i % 4 / 2 * 4];
    acc[i / 4][i % 4 * 2] = pair.x;
    acc[i / 4][i % 4 * 2 + 1] = pair.y;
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
      float* sum = acc[top / kY.stride];
      Multiply8<Element>(sum, x.x, x.y, __byte_perm(word, 0, selectors[0]));
      Multiply8<Element>(sum + 4, x.z, x.w, __byte_perm(word, 0, selectors[1]));
    }
  }
}

}  // namespace tiercel::cuda::conv
