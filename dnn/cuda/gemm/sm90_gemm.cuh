#pragma once

#include <cstdint>

#include "dnn/cuda/device/sm90_ptx.cuh"
#include "dnn/cuda/gemm/sm90_main_loop.cuh"
#include "dnn/cuda/gemm/sm90_params.h"
#include "dnn/cuda/gemm/sm90_pipeline.cuh"
#include "dnn/cuda/gemm/sm90_producers.cuh"

// GEMM and implicit-GEMM convolution on warp-group tensor cores. Two producer warps feed rings of
// activations and weights; one or two consumers, each a set of warp groups, multiply them, and a
// TileEpilogue (see sm90_tile_epilogue.cuh) stores the results.

namespace tiercel::cuda::gemm {

// Named barrier 0 is __syncthreads'; each of two consumers waits for its turn at one of the next
// two.
template <int kThreads>
__device__ void WaitForTurn(int consumer) {
  consumer == 0 ? SyncNamed<1, kThreads>() : SyncNamed<2, kThreads>();
}
template <int kThreads>
__device__ void PassTurn(int consumer) {
  consumer == 0 ? ArriveNamed<2, kThreads>() : ArriveNamed<1, kThreads>();
}

// The work of one warp of a consumer.
template <class Epilogue, class... Extras>
__device__ __forceinline__ void Consume(const GemmParams& p, int warp, const Extras&... extras) {
  constexpr GemmTile kTile = Epilogue::tile();
  constexpr int kConsumers = kTile.consumers;
  constexpr int kThreads = kTile.consumer_warps() * kWarpSize;
  using Loop = MainLoop<kTile.row_blocks(), kTile.columns>;
  const int consumer = kConsumers == 1 ? 0 : warp / kTile.warps_per_consumer();
  const int group_row =
      warp % kTile.warps_per_consumer() / kWarpsPerGroup * kTile.row_blocks() * kBlockRows;
  const Work work(p);
  Epilogue epilogue(p, warp, extras...);
  typename Loop::Accumulators acc;
  for (int ordinal = consumer; ordinal < work.tiles; ordinal += kConsumers) {
    const int2 place = work.Place(p, ordinal);
    epilogue.Locate(
        place.y * kTile.rows + group_row + warp % kWarpsPerGroup * kWarpRows + Lane() / 4,
        place.x * kTile.columns);
    Loop loop(p, work, ordinal, group_row);
    // With nothing to fetch, it goes on to wait in the main loop, whose code is then in the cache.
    if (p.epilogue.residual_place != ResidualPlace::kNone) AwaitEarlierKernels();
    typename Epilogue::Residual residual = {};
    // Float32 has no registers to spare during the loop.
    if (!kFloat32) epilogue.FetchOperands(residual);
    if (kConsumers > 1 && ordinal > 0) WaitForTurn<kThreads>(consumer);
    loop.Start(acc);
    if (kConsumers > 1 && ordinal + 1 < work.tiles) {
      // Or the other consumer could take a stage that has yet to arrive for its own next lap.
      loop.WaitForResidual();
      PassTurn<kThreads>(consumer);
    }
    AwaitEarlierKernels();
    loop.Finish(acc);
    if (kFloat32) epilogue.FetchOperands(residual);
    epilogue.Store(acc, residual, loop);
  }
}

__device__ __forceinline__ void InitBarriers(const GemmParams& p, int warp, int warps_per_consumer,
                                             int chunks, int splitting_warps) {
  // A warp can initialise only one barrier at a time, so two warps share each set.
  constexpr int kBatch = 4;
  constexpr int kMostArrivals = (1 << 20) - 1;
  static_assert(kMaxStages % kBatch == 0);
  const auto set = BarrierSet(warp % kPartialsFull);
  const bool for_weights = set == kWeightsFull || set == kWeightsEmpty;
  const int stages = for_weights ? p.weight_ring.stages.value : p.activation_ring.stages.value;
  const int sharers = for_weights ? p.weight_ring.sharers : p.activation_ring.sharers;
  const int arrivals =
      set == kActivationsEmpty || set == kWeightsEmpty ? sharers * warps_per_consumer : 1;
  if (warp < 2 * kPartialsFull && ElectOne()) {
#pragma unroll 1
    for (int first = warp / kPartialsFull * kBatch; first < stages; first += 2 * kBatch) {
#pragma unroll
      for (int i = 0; i < kBatch; ++i) InitBarrier(Barriers(p, set) + 8 * (first + i), arrivals);
    }
    if (kFloat32 && set == kWeightsFull) {
#pragma unroll 1
      for (int i = warp / kPartialsFull; i < stages; i += 2)
        InitBarrier(Barriers(p, kLowPartsFull) + 8 * i, splitting_warps * kWarpSize);
    }
    if (warp == kPartialsFull + 1) InitBarrier(IdleBarrier(p), kMostArrivals);
    if (warp == kPartialsFull + 2 && p.splits.value > 1) {
      const int owned =
          p.splits.Quotient(chunks * warps_per_consumer - RankInCluster() + p.splits.value - 1);
      InitBarrier(Barriers(p, kPartialsFull), 1);
      ArriveExpecting(Barriers(p, kPartialsFull), owned * p.splits.value * kPartialBytes);
    }
  }
  __syncwarp();
  PublishBarriers();
  __syncthreads();
  if (gridDim.x != p.clusters.value) SyncClusterRelaxed();
}

// The warps after the consumers. Those with no task only give up their registers.
template <class Epilogue>
__device__ __forceinline__ void Produce(const GemmParams& p, int warp) {
  constexpr GemmTile kTile = Epilogue::tile();
  if (warp == 0) {
    if (ElectOne()) ProduceActivations(p, Work(p), kTile.rows, kTile.columns);
  } else if (warp == 1) {
    if (ElectOne()) ProduceWeights(p, Work(p), kTile.columns);
  } else if constexpr (kFloat32) {
    const int index = kTile.warps() - kTile.consumer_warps() - 1 - warp;
    if (index < kTile.splitting_warps()) {
      Float32Products<kTile.columns>::template SplitWeights<kTile.splitting_warps()>(p, Work(p),
                                                                                     index);
    }
  }
}

// `extras` go to the Epilogue.
template <class Epilogue, class... Extras>
__device__ __forceinline__ void Gemm(const GemmParams& p, const Extras&... extras) {
  constexpr GemmTile kTile = Epilogue::tile();
  const int warp = Warp();
  if (threadIdx.x == kTile.consumer_warps() * kWarpSize) PrefetchTensorMap(&p.activations);
  if (threadIdx.x == 0 && p.residual_boxes > 0) PrefetchTensorMap(&p.residual);
  InitBarriers(p, warp, kTile.warps_per_consumer(), kTile.chunks(), kTile.splitting_warps());
  if (warp >= kTile.consumer_warps()) {
    if constexpr (kTile.moves_registers()) ShrinkRegisters<kTile.producer_registers()>();
    Produce<Epilogue>(p, warp - kTile.consumer_warps());
  } else {
    if constexpr (kTile.moves_registers()) GrowRegisters<kTile.consumer_registers()>();
    Consume<Epilogue>(p, Warp(), extras...);
  }
}

// Begins the definition of a kernel.
#define TIERCEL_GEMM_KERNEL(rows, columns, groups, consumers)              \
  extern "C" __global__ void __launch_bounds__(                            \
      (GemmTile{rows, columns, groups, consumers, kParts}.threads()),      \
      (GemmTile{rows, columns, groups, consumers, kParts}.max_resident())) \
      hopper_gemm_##rows##x##columns##x##consumers

}  // namespace tiercel::cuda::gemm
