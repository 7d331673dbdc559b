#include "dnn/cuda/conv/mobile_block_tile.cuh"
#include "dnn/cuda/device/activations.cuh"

// A depthwise convolution alone, on tensor cores. A block makes one chunk of channels of one tile,
// and each channel warp 16 of them. Needs Element, Output, kLayout, FilterActivation and
// kResidualPlace.

namespace tiercel::cuda::conv {

// One sum in plain arithmetic; its place is within the tile and the chunk.
__noinline__ float FilterOne(int row, int column, int channel) {
  constexpr Taps kY = kLayout.y;
  constexpr Taps kX = kLayout.x;
  const auto* weights = Shared<Element>(kStagesAt + kFilterAt + channel / 16 * kFilterBytes / 2) +
                        channel % 8 * 8 + channel / 8 % 2;
  float sum = Shared<float>(kStagesAt + kFilterBiasAt)[channel];
#pragma unroll 1
  for (int tap = 0; tap < kY.count * kX.count; ++tap) {
    const int slot = SlotOf(row * kY.stride + tap / kX.count * kY.dilation,
                            column * kX.stride + tap % kX.count * kX.dilation);
    const Element x = Shared<Element>(kPlanesAt + channel / 8 * kPlaneBytes + slot)[channel % 8];
    sum += Widen(x) * Widen(weights[tap / 4 * 64 + tap % 4 * 2]);
  }
  return sum;
}

extern "C" __global__ void __launch_bounds__(kThreads, 512 / kThreads)
    depthwise_filter(const Addresses a, const BlockParams p) {
  ReleaseLaterKernels();
  const BlockTile tile(p);
  const int lane = Lane();
  const int group = blockIdx.z * kChunkGroups;
  FetchWeights(a, kStagesAt, group, kLayout.groups() - group);
  const Element* image = static_cast<const Element*>(a.inputs[kImage]) +
                         1LL * blockIdx.y * p.y.input * p.x.input * kLayout.wide;
  // Neighbouring lanes trade pairs of accumulators, so that each stores four channels of one plane.
  const bool odd = lane % 2 != 0;
  const int first_channel = group * kGroupChannels + 16 * tile.channel_warp;
  const int channel = first_channel + lane % 2 * 8 + lane / 2 % 2 * 4;
  const int y = tile.top + tile.strip_top;
  const int x = tile.left + tile.strip_left + lane / 4;
  const int rows = x < p.x.output && channel < kLayout.wide ? p.y.output - y : 0;
  const long long offset =
      ((1LL * blockIdx.y * p.y.output + y) * p.x.output + x) * kLayout.wide + channel;

  AwaitEarlierKernelsWith(image, offset, a.outputs[0]);
  FetchPlanes(image, p, tile, group);
  CommitCopies();
  WaitForCopies<0>();
  __syncthreads();
  if (!tile.has_strip || first_channel >= kLayout.wide) return;
  float acc[kRowPairs][8];
  Filter(kStagesAt, tile.channel_warp, tile.FirstTap(), acc);

  // The zeros around the diagonal turn an infinity or a NaN into a NaN in the channels beside it.
  float total = 0;
#pragma unroll
  for (int i = 0; i < 8 * kRowPairs; ++i) total += acc[i / 8][i % 8];
  if (total != total) {
#pragma unroll
    for (int i = 0; i < 8 * kRowPairs; ++i) {
      acc[i / 8][i % 8] =
          FilterOne(tile.strip_top + i / 8 + i % 4 / 2 * kRowPairs, tile.strip_left + lane / 4,
                    16 * tile.channel_warp + i % 8 / 4 * 8 + lane % 4 * 2 + i % 2);
    }
  }

#pragma unroll
  for (int row = 0; row < 2 * kRowPairs; ++row) {
    const float* own = acc[row % kRowPairs] + row / kRowPairs * 2;
    const long long at = offset + 1LL * (row * kLayout.wide) * p.x.output;
    Floats<Element, 4> residual = {};
    if (kResidualPlace != 0 && row < rows) residual = residual.Load(a.inputs[kResidual], at);
    float result[4];
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      const float traded = __shfl_xor_sync(~0u, odd ? own[j] : own[4 + j], 1);
      result[j] = odd ? traded : own[j];
      result[2 + j] = odd ? own[4 + j] : traded;
    }
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      result[j] = ActivateWithResidual<FilterActivation, kResidualPlace>(result[j], residual[j],
                                                                         p.filter_bounds);
    }
    StoreIf(row < rows, static_cast<Output*>(a.outputs[0]) + at, Floats<Output, 4>::Of(result));
  }
}

}  // namespace tiercel::cuda::conv
