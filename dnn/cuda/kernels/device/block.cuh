#include "dnn/cuda/kernels/device/block_phases.cuh"
#include "dnn/cuda/kernels/device/cluster.cuh"

// One tile of a MobileNet block's output; see block_params.h. Needs Element, Output, kLayout,
// ExpandActivation, FilterActivation, ProjectActivation and kResidualPlace.

namespace tiercel::cuda::kernels {

constexpr int kCluster = kTiling.cluster;
constexpr int kChannelWarps = kTiling.channel_warps;
constexpr int kWidth = kTiling.width();
constexpr int kHeight = kTiling.height();
constexpr int kOutputs = kLayout.outputs;
constexpr int kResultPitch = kLayout.result_pitch();
constexpr int kResultBytes = kHeight * kWidth * kResultPitch;  // Of one channel warp.

struct Tile {
  explicit Tile(const BlockParams& p) {
    const unsigned index = blockIdx.x / kCluster;
    rank = blockIdx.x % kCluster;
    top = index / p.tiles_x * kHeight;
    left = index % p.tiles_x * kWidth;
  }

  int rank;
  int top;
  int left;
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

// Fills the table of pixels, zeroes the planes where the halo has padding, and counts the pixels.
inline int MapHalo(const BlockParams& p, const Tile& tile) {
  constexpr int kHaloHeight = kLayout.halo_height();
  constexpr int kHaloWidth = kLayout.halo_width();
  const int top = tile.top * kLayout.y.stride - p.y.pad_begin;
  const int left = tile.left * kLayout.x.stride - p.x.pad_begin;
  const int height = max(min(top + kHaloHeight, p.y.input) - max(top, 0), 0);
  const int width = max(min(left + kHaloWidth, p.x.input) - max(left, 0), 0);
  const float inverse_width = __fdividef(1, width);
  Distribute<Padded(kHaloHeight * kHaloWidth, 16), kThreads>([&](int i) {
    const int row = (i + 0.5f) * inverse_width;
    const int y = max(top, 0) + row;
    const int x = max(left, 0) + i - row * width;
    Shared<Pixel>(kTableAt)[i] = {i < height * width ? SlotOf(y - top, x - left) : -1,
                                  y * p.x.input + x};
  });
  if (height * width < kHaloHeight * kHaloWidth) {
    Distribute<kChunkGroups * kPlaneBytes / 4, kThreads>(
        [](int i) { Shared<uint4>(kPlanesAt)[i] = {}; });
  }
  return height * width;
}

// Copies kUnits * 8 channels of each pixel, from `first` on, to target(number, pixel, unit).
template <int kUnits, int kChannels, class Target>
void FetchPixels(const Element* image, int pixels, int first, Target target) {
#pragma unroll 4
  for (unsigned i = threadIdx.x; i < pixels * kUnits; i += kThreads) {
    const Pixel pixel = Shared<Pixel>(kTableAt)[i / kUnits];
    const int channel = first + i % kUnits * 8;
    CopyAsync(target(i / kUnits, pixel, i % kUnits), image + (pixel.index * kChannels + channel),
              channel < kChannels);
  }
}

// A sum over the channel warps' or the cluster's results, in a fixed order.
template <int kParts, class Load>
Floats<float, 4> SumOfParts(Load load) {
  Floats<float, 4> sum = load(0);
#pragma unroll
  for (int part = 1; part < kParts; ++part) {
    const Floats<float, 4> next = load(part);
#pragma unroll
    for (int j = 0; j < 4; ++j) sum.storage.items[j] += next[j];
  }
  return sum;
}

// Sums the published results, and stores this block's share of them after the epilogue.
inline void StoreResults(const Addresses& a, const BlockParams& p, const Tile& tile) {
  constexpr unsigned kQuads = kOutputs / 4;
  constexpr int kCount = kHeight * kWidth * kQuads;
  constexpr int kShare = Tiles(kCount, kCluster);
  constexpr int kRounds = Tiles(kShare, kThreads);
  const auto at = [](unsigned i) { return kTableAt + i / kQuads * kResultPitch + i % kQuads * 16; };
  const auto local_sum = [&](unsigned i) {
    return SumOfParts<kChannelWarps>(
        [&](int part) { return *Shared<Floats<float, 4>>(at(i) + part * kResultBytes); });
  };
  const auto item = [&](int round) { return tile.rank * kShare + round * kThreads + threadIdx.x; };
  // Within the image; negative for no output.
  const auto offset = [&](int round) -> int {
    const unsigned i = item(round);
    const int y = tile.top + i / kQuads / kWidth;
    const int x = tile.left + i / kQuads % kWidth;
    const bool stored =
        round * kThreads + threadIdx.x < kShare && i < kCount && y < p.y.output && x < p.x.output;
    return stored ? (y * p.x.output + x) * kOutputs + static_cast<int>(i % kQuads * 4) : -1;
  };
  const long long image = 1LL * blockIdx.y * p.y.output * p.x.output * kOutputs;
  int offsets[kRounds];
  Floats<Element, 4> residuals[kRounds] = {};
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    offsets[round] = offset(round);
    if (kResidualPlace != 0 && offsets[round] >= 0) {
      residuals[round] = residuals[0].Load(static_cast<const Element*>(a.inputs[kResidual]) + image,
                                           offsets[round]);
    }
  }
  if (kCluster == 1 || kChannelWarps > 1) __syncthreads();
  if constexpr (kCluster > 1) {
    if constexpr (kChannelWarps > 1) {
      Distribute<kCount, kThreads>([&](int i) { *Shared<Floats<float, 4>>(at(i)) = local_sum(i); });
    }
    SyncCluster();
  }
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    const unsigned i = min(item(round), kCount - 1);
    const auto remote = [&](int rank) { return LoadFromBlock(at(i), rank); };
    const auto sum = kCluster > 1 ? SumOfParts<kCluster>(remote) : local_sum(i);
    const auto bias = Shared<Floats<float, 4>>()[i % kQuads];
    float result[4];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      result[j] = Finish<ProjectActivation, kResidualPlace>(sum[j] + bias[j], residuals[round][j],
                                                            p.project_bounds);
    }
    if (offsets[round] >= 0) {
      Floats<Output, 4>::Of(result).Store(static_cast<Output*>(a.output) + image, offsets[round]);
    }
  }
  if constexpr (kCluster > 1) MeetCluster();  // Others may still be reading this block's memory.
}

extern "C" __global__ void __launch_bounds__(kThreads)
    mobile_block(const Addresses a, const BlockParams p) {
  ReleaseLaterKernels();
  const Tile tile(p);
  const int first_group = tile.rank * kLayout.groups() / kCluster;
  const int end_group = (tile.rank + 1) * kLayout.groups() / kCluster;
  const auto stage_of = [](int chunk) {
    constexpr int kStagesAt = kLayout.stages();
    constexpr int kStageBytes = kLayout.stage_bytes();
    return kStagesAt + chunk % 2 * kStageBytes;
  };
  const auto fetch = [&](int chunk) {
    const int group = first_group + chunk * kChunkGroups;
    if (group < end_group) FetchWeights(a, stage_of(chunk), group, end_group - group);
  };
  FetchBias<kOutputs>(0, a.inputs[kProjectBias], 0, kOutputs);
  fetch(0);
  if (kLayout.chunks() > 1) fetch(1);
  const int pixels = MapHalo(p, tile);
  const int lane = Lane();
  const int channel_warp = Warp() % kChannelWarps;
  const int strip_left = Warp() / kChannelWarps % kTiling.warps_x * 8;
  const int strip_top = Warp() / kChannelWarps / kTiling.warps_x * 2 * kRowPairs;
  const int strip = kPlanesAt + lane / 16 * kPlaneBytes + 16 * (strip_left + lane % 8) +
                    SlotOf((strip_top + lane / 8 % 2 * kRowPairs) * kLayout.y.stride, 0);
  const bool active = tile.top + strip_top < p.y.output && tile.left + strip_left < p.x.output;
  constexpr int kChannels = kLayout.expands() ? kLayout.inputs : kLayout.wide;
  const Element* image = static_cast<const Element*>(a.inputs[kImage]) +
                         1LL * blockIdx.y * p.y.input * p.x.input * kChannels;
  __syncthreads();

  AwaitEarlierKernels();
  if constexpr (kLayout.expands()) {
    FetchPixels<2 * kInputTiles, kChannels>(image, pixels, 0, [](int number, Pixel, int unit) {
      return kInputAt + number * kInputPitch + 16 * unit;
    });
  }
  Sums sums = {};
#pragma unroll 1
  for (int chunk = 0; chunk < kLayout.chunks(); ++chunk) {
    const int group = first_group + chunk * kChunkGroups;
    const int groups = min(end_group - group, kChunkGroups);
    if constexpr (!kLayout.expands()) {
      if (chunk > 0) __syncthreads();
      FetchPixels<4 * kChunkGroups, kChannels>(
          image, pixels, group * kGroupChannels,
          [](int, Pixel pixel, int unit) { return kPlanesAt + unit * kPlaneBytes + pixel.slot; });
    }
    CommitCopies();
    WaitForCopies<0>();
    __syncthreads();
    if (kLayout.chunks() > 2 && chunk > 0) fetch(chunk + 1);
    if constexpr (kLayout.expands()) {
      Expand(stage_of(chunk), groups, pixels, p.expand_bounds);
      __syncthreads();
    }
#pragma unroll 1
    for (int i = channel_warp; i < 2 * groups && active; i += kChannelWarps) {
      uint4 filtered[kRowPairs];
      Filter(stage_of(chunk), i, strip, p.filter_bounds, filtered);
      Project(stage_of(chunk), i, filtered, sums);
    }
  }

  __syncthreads();
#pragma unroll
  for (int i = 0; i < 2 * kRowPairs; ++i) {
    const int pixel = (strip_top + i) * kWidth + strip_left + lane / 4;
    float2* target = Shared<float2>(kTableAt + channel_warp * kResultBytes + pixel * kResultPitch);
    const float* source = sums[i % kRowPairs] + i / kRowPairs * 2;
#pragma unroll
    for (int n = 0; n < kOutputs / 8; ++n) {
      target[4 * n + lane % 4] = {source[4 * n], source[4 * n + 1]};
    }
  }
  StoreResults(a, p, tile);
}

}  // namespace tiercel::cuda::kernels
