#include "dnn/cuda/conv/mobile_block_phases.cuh"
#include "dnn/cuda/device/cluster.cuh"

// One tile of a MobileNet block's output; see mobile_block_params.h. Needs Element, Output,
// kLayout, ExpandActivation, FilterActivation, ProjectActivation and kResidualPlace.

namespace tiercel::cuda::conv {

constexpr int kOutputs = kLayout.outputs;
constexpr int kResultPitch = kLayout.result_pitch();
constexpr int kResultBytes = kHeight * kWidth * kResultPitch;  // Of one channel warp.

// Fills the table of pixels, zeroes the planes where the halo has padding, and counts the pixels.
inline int MapHalo(const BlockParams& p, const BlockTile& tile) {
  const int top = tile.halo_top;
  const int left = tile.halo_left;
  const int height = max(min(top + kHaloHeight, p.y.input) - max(top, 0), 0);
  const int width = max(min(left + kHaloWidth, p.x.input) - max(left, 0), 0);
  const float inverse_width = __fdividef(1, width);
  Distribute<Padded(kHaloHeight * kHaloWidth, 16), kThreads>([&](int i) {
    const int row = (i + 0.5f) * inverse_width;
    const int y = max(top, 0) + row;
    const int x = max(left, 0) + i - row * width;
    Shared<HaloPixel>(kTableAt)[i] = {i < height * width ? SlotOf(y - top, x - left) : -1,
                                      y * p.x.input + x};
  });
  if (height * width < kHaloHeight * kHaloWidth) {
    Distribute<kChunkGroups * kPlaneBytes / 4, kThreads>(
        [](int i) { Shared<uint4>(kPlanesAt)[i] = {}; });
  }
  return height * width;
}

// Copies the table's pixels to the rows that Expand reads.
inline void FetchPixels(const Element* image, int pixels) {
  constexpr int kUnits = Larger(2 * kInputTiles, 1);
  constexpr int kAtOnce = Larger(kThreads / kUnits, 1);
  Distribute<kAtOnce * kUnits, kThreads>([&](unsigned i) {
    const int channel = i % kUnits * 8;
#pragma unroll 4
    for (int number = i / kUnits; number < pixels; number += kAtOnce) {
      const int index = Shared<HaloPixel>(kTableAt)[number].index;
      CopyAsync(kInputAt + number * kInputPitch + 2 * channel,
                image + channel + 1LL * index * kLayout.inputs, channel < kLayout.inputs);
    }
  });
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
inline void StoreResults(const Addresses& a, const BlockParams& p, const BlockTile& tile) {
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
      result[j] = ActivateWithResidual<ProjectActivation, kResidualPlace>(
          sum[j] + bias[j], residuals[round][j], p.project_bounds);
    }
    if (offsets[round] >= 0) {
      Floats<Output, 4>::Of(result).Store(static_cast<Output*>(a.outputs[0]) + image,
                                          offsets[round]);
    }
  }
  if constexpr (kCluster > 1) SyncCluster();
}

extern "C" __global__ void __launch_bounds__(kThreads)
    mobile_block(const Addresses a, const BlockParams p) {
  ReleaseLaterKernels();
  const BlockTile tile(p);
  const int first_group = tile.rank * kLayout.groups() / kCluster;
  const int end_group = (tile.rank + 1) * kLayout.groups() / kCluster;
  const auto stage_of = [](int chunk) {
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
  const int pixels = kLayout.expands() ? MapHalo(p, tile) : 0;
  const int lane = Lane();
  const int strip = tile.FirstTap();
  constexpr int kChannels = kLayout.expands() ? kLayout.inputs : kLayout.wide;
  const Element* image = static_cast<const Element*>(a.inputs[kImage]) +
                         1LL * blockIdx.y * p.y.input * p.x.input * kChannels;
  if (kLayout.expands()) __syncthreads();

  AwaitEarlierKernels();
  FetchPixels(image, pixels);
  Accumulators acc = {};
#pragma unroll 1
  for (int chunk = 0; chunk < kLayout.chunks(); ++chunk) {
    const int group = first_group + chunk * kChunkGroups;
    const int groups = min(end_group - group, kChunkGroups);
    if constexpr (!kLayout.expands()) {
      if (chunk > 0) __syncthreads();
      FetchPlanes(image, p, tile, group);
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
    for (int i = tile.channel_warp; i < 2 * groups && tile.has_strip; i += kChannelWarps) {
      FilterAndProject(stage_of(chunk), i, strip, p.filter_bounds, acc);
    }
  }

  __syncthreads();
#pragma unroll
  for (int i = 0; i < 2 * kRowPairs; ++i) {
    const int pixel = (tile.strip_top + i) * kWidth + tile.strip_left + lane / 4;
    float2* target =
        Shared<float2>(kTableAt + tile.channel_warp * kResultBytes + pixel * kResultPitch);
    const float* source = acc[i % kRowPairs] + i / kRowPairs * 2;
#pragma unroll
    for (int n = 0; n < kOutputs / 8; ++n) {
      target[4 * n + lane % 4] = {source[4 * n], source[4 * n + 1]};
    }
  }
  StoreResults(a, p, tile);
}

}  // namespace tiercel::cuda::conv
