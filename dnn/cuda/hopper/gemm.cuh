#pragma once

#include <cstdint>

#include "dnn/cuda/hopper/main_loop.cuh"
#include "dnn/cuda/hopper/params.h"
#include "dnn/cuda/hopper/pipeline.cuh"
#include "dnn/cuda/hopper/producers.cuh"
#include "dnn/cuda/hopper/ptx.cuh"

// GEMM and implicit-GEMM convolution on warp-group tensor cores. Two producer warps feed rings of
// activations and weights; one or two teams of warp groups multiply them, and a Finisher (see
// finisher.cuh) stores the results.

namespace tiercel::cuda::hopper {

// Named barrier 0 is __syncthreads'; each of two teams waits for its turn at one of the next two.
template <int kThreads>
__device__ void WaitForTurn(int team) {
  team == 0 ? SyncNamed<1, kThreads>() : SyncNamed<2, kThreads>();
}
template <int kThreads>
__device__ void PassTurn(int team) {
  team == 0 ? ArriveNamed<2, kThreads>() : ArriveNamed<1, kThreads>();
}

// The work of one warp of a team.
template <class Finisher, class... Extras>
__device__ __forceinline__ void Consume(const GemmParams& p, int warp, const Extras&... extras) {
  constexpr Tile kTile = Finisher::tile();
  constexpr int kTeams = kTile.teams;
  constexpr int kThreads = kTile.consumer_warps() * kWarpSize;
  using Loop = MainLoop<kTile.row_blocks(), kTile.columns>;
  const int team = kTeams == 1 ? 0 : warp / kTile.team_warps();
  const int group_row =
      warp % kTile.team_warps() / kWarpsPerGroup * kTile.row_blocks() * kBlockRows;
  const Work work(p);
  Finisher finisher(p, warp, extras...);
  if (p.epilogue.bias_varies) WaitForEarlierKernels();
  typename Loop::Sums sums;
  for (int ordinal = team; ordinal < work.tiles; ordinal += kTeams) {
    const int2 place = work.Place(p, ordinal);
    finisher.Locate(
        place.y * kTile.rows + group_row + warp % kWarpsPerGroup * kWarpRows + LaneIndex() / 4,
        place.x * kTile.columns);
    Loop loop(p, work, ordinal, group_row);
    WaitForEarlierKernels();
    typename Finisher::Residual residual = {};
    finisher.FetchOperands(residual);
    if (kTeams > 1 && ordinal > 0) WaitForTurn<kThreads>(team);
    loop.Start(sums);
    if (kTeams > 1 && ordinal + 1 < work.tiles) {
      // Or the other team could take a stage that has yet to arrive for its own next lap.
      loop.WaitForResidual();
      PassTurn<kThreads>(team);
    }
    loop.Finish(sums);
    finisher.Store(sums, residual, loop);
  }
}

__device__ __forceinline__ void InitBarriers(const GemmParams& p, int warp, int team_warps,
                                             int chunks) {
  // A warp can initialise only one barrier at a time, so two warps share each set.
  constexpr int kBatch = 4;
  constexpr int kMostArrivals = (1 << 20) - 1;
  static_assert(kMaxStages % kBatch == 0);
  const auto set = BarrierSet(warp % kPartialsFull);
  const bool for_weights = set == kWeightsFull || set == kWeightsEmpty;
  const int stages = for_weights ? p.weight_ring.stages.value : p.activation_ring.stages.value;
  const int sharers = for_weights ? p.weight_ring.sharers : p.activation_ring.sharers;
  const int arrivals = set == kActivationsEmpty || set == kWeightsEmpty ? sharers * team_warps : 1;
  if (warp < 2 * kPartialsFull && ElectOne()) {
#pragma unroll 1
    for (int first = warp / kPartialsFull * kBatch; first < stages; first += 2 * kBatch) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i) InitBarrier(Barriers(p, set) + 8 * (first + i), arrivals);
    }
    if (warp == kPartialsFull + 1) InitBarrier(IdleBarrier(p), kMostArrivals);
    if (warp == kPartialsFull + 2 && p.splits.value > 1) {
      const int owned =
          p.splits.Quotient(chunks * team_warps - RankInCluster() + p.splits.value - 1);
      InitBarrier(Barriers(p, kPartialsFull), 1);
      ArriveExpecting(Barriers(p, kPartialsFull), owned * p.splits.value * kPartialBytes);
    }
  }
  __syncwarp();
  PublishBarriers();
  __syncthreads();
  if (gridDim.x != p.clusters.value) SyncCluster();
}

// The warp group after the consumers. Its last two warps only give up their registers.
template <class Finisher>
__device__ __forceinline__ void Produce(const GemmParams& p, int warp) {
  constexpr Tile kTile = Finisher::tile();
  if (warp == 0) {
    if (ElectOne()) ProduceActivations(p, Work(p), kTile.rows, kTile.columns);
  } else if (warp == 1) {
    if (ElectOne()) ProduceWeights(p, Work(p), kTile.columns);
  }
}

// `extras` go to the Finisher.
template <class Finisher, class... Extras>
__device__ __forceinline__ void Gemm(const GemmParams& p, const Extras&... extras) {
  constexpr Tile kTile = Finisher::tile();
  const int warp = WarpIndex();
  if (threadIdx.x == kTile.consumer_warps() * kWarpSize) PrefetchTensorMap(&p.activations);
  if (threadIdx.x == 0 && p.residual_boxes > 0) PrefetchTensorMap(&p.residual);
  InitBarriers(p, warp, kTile.team_warps(), kTile.chunks());
  if (warp >= kTile.consumer_warps()) {
    if constexpr (kTile.moves_registers()) ShrinkRegisters<kTile.producer_registers()>();
    Produce<Finisher>(p, warp - kTile.consumer_warps());
  } else {
    if constexpr (kTile.moves_registers()) GrowRegisters<kTile.consumer_registers()>();
    Consume<Finisher>(p, WarpIndex(), extras...);
  }
}

// Begins the definition of a kernel.
#define TIERCEL_GEMM_KERNEL(rows, columns, groups, teams)  \
  extern "C" __global__ void __launch_bounds__(            \
      (Tile{rows, columns, groups, teams}.threads()),      \
      (Tile{rows, columns, groups, teams}.max_resident())) \
      hopper_gemm_##rows##x##columns##x##teams

}  // namespace tiercel::cuda::hopper
