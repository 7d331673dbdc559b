#pragma once

#include <cstdint>

#include "dnn/cuda/device/sm90_ptx.cuh"
#include "dnn/cuda/gemm/sm90_activations.cuh"
#include "dnn/cuda/gemm/sm90_epilogue.cuh"
#include "dnn/cuda/gemm/sm90_params.h"
#include "dnn/cuda/gemm/sm90_pipeline.cuh"

namespace tiercel::cuda::gemm {

// Takes one warp's accumulators of a tile to memory. For each tile: Locate, FetchOperands, then
// Store.
template <int kRows, int kColumns, int kGroups, int kConsumers>
class TileEpilogue {
  static constexpr int kConsumerWarps = kGroups * kWarpsPerGroup;
  static constexpr int kRowBlocks = kRows / kGroups / kBlockRows;
  static constexpr int kChunks = kColumns / kChunkColumns;
  static constexpr int kHeld = kRowBlocks * kChunks > 1 ? 4 : 2;  // Vectors of the residual.
  static constexpr bool kCanStage =
      GemmTile{kRows, kColumns, kGroups, kConsumers, kParts}.can_stage_residual();
  static constexpr bool kCanSplit = GemmTile{kRows, kColumns, kGroups, kConsumers}.can_split();
  static_assert(kRowBlocks <= 2 && (!kCanSplit || kRowBlocks == 1));
  using TileSlab = Slab<kRowBlocks, kChunks>;

 public:
  using Residual = Addends[kHeld];

  static constexpr GemmTile tile() { return {kRows, kColumns, kGroups, kConsumers, kParts}; }

  __device__ TileEpilogue(const GemmParams& p, int warp)
      : p_(p), rank_(RankInCluster()), warp_(warp), consumer_warp_(warp % kConsumerWarps) {}

  // Given this thread's first row and the tile's first column. Reads only constants, unless the
  // bias varies.
  __device__ __forceinline__ void Locate(int row, int column) {
    __syncwarp();  // All lanes have read the last tile's bias.
    FindOutputRows(p_, row, slab_.rows);
    int group = 0;
    if (__builtin_expect(p_.has_depth, false)) {
      group = p_.groups.tiled_columns.Quotient(column);
      column = p_.groups.tiled_columns.Remainder(column);
      // A dropped row stays negative.
#pragma unroll
      for (int& each : slab_.rows) each = each * p_.groups.count + group;
    }
    FetchBias<kColumns>(p_.epilogue, column, StagedBias(), group);
    slab_.column = column + LaneColumn();
  }

  __device__ __forceinline__ void FetchOperands(Residual& residual) const {
    if (p_.epilogue.residual_place == ResidualPlace::kNone || p_.residual_boxes > 0) return;
    if (IsSplit()) {
#pragma unroll
      for (int i = 0; i < 2 * kMostOwned; ++i) {
        const int chunk = FirstOwned() + i / 2 * p_.splits.value;
        if (chunk < kChunks) ChunkSlab(chunk).LoadResidual(p_.epilogue, i % 2, residual[i]);
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < kHeld; ++i) slab_.LoadResidual(p_.epilogue, i, residual[i]);
  }

  template <class Loop>
  __device__ __forceinline__ void Store(typename TileSlab::Values& acc, Residual& residual,
                                        Loop& loop) const {
    if (IsSplit()) SendPartials(acc);
    WaitForAllCopies();
    __syncwarp();
    if constexpr (kCanSplit) {
      if (IsSplit()) return StoreOwnedChunks(residual);
    }
    TileSlab::ScaleAndAddBias(p_.epilogue.scale, StagedBias(), acc);
    const bool staged = kCanStage && p_.residual_boxes > 0;
    if (staged) {
#pragma unroll
      for (int box = 0; box * Addends::kBoxColumns < kColumns; ++box) {
        loop.ReadResidual([&](uint32_t rows) { TileSlab::AddResidualBox(box, rows, acc); });
      }
    }
    Complete(slab_, staged ? ResidualPlace::kNone : p_.epilogue.residual_place, residual, acc);
  }

 private:
  __device__ uint32_t StagedBias() const {
    return SharedBase() + p_.bias_offset + warp_ * kColumns * 4;
  }

  template <class AnySlab, int kCount>
  __device__ __forceinline__ void Complete(const AnySlab& slab, ResidualPlace place,
                                           Addends (&residual)[kCount],
                                           typename AnySlab::Values& values) const {
    const EpilogueParams& p = p_.epilogue;
    if (place == ResidualPlace::kBeforeActivation) slab.AddResidual(p, residual, values);
    ApplyActivation(p, values);
    if (place == ResidualPlace::kAfterActivation) slab.AddResidual(p, residual, values);
    slab.Store(p, values);
  }

  // ---- Where the blocks of a cluster split K ----
  // They take turns to own each warp's part of each chunk.

  static constexpr int kMostOwned = kCanSplit ? (kChunks + 1) / 2 : 0;

  __device__ bool IsSplit() const { return kCanSplit && p_.splits.value > 1; }
  __device__ int PieceOf(int chunk) const { return consumer_warp_ * kChunks + chunk; }
  __device__ int FirstOwned() const {
    return p_.splits.Remainder(rank_ + PieceOf(0) * (p_.splits.value - 1));
  }
  __device__ Slab<1, 1> ChunkSlab(int chunk) const {
    return {{slab_.rows[0], slab_.rows[1]}, slab_.column + chunk * kChunkColumns};
  }
  __device__ uint32_t PartialOf(int chunk, int sender) const {
    const int slot = p_.splits.Quotient(PieceOf(chunk)) * p_.splits.value + sender;
    return SharedBase() + p_.partials_offset + slot * kPartialBytes + Lane() * 16;
  }

  __device__ __forceinline__ void SendPartials(const float* acc) const {
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      const int owner = p_.splits.Remainder(PieceOf(chunk));
      const uint32_t target = InBlock(PartialOf(chunk, rank_), owner);
      const uint32_t barrier = InBlock(Barriers(p_, kPartialsFull), owner);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float* four = acc + chunk * kChunkValues + 4 * i;
        StoreToBlock(target + i * kPartialBytes / 4, {four[0], four[1], four[2], four[3]}, barrier);
      }
    }
  }

  // Adds in the order of the senders' ranks, so results repeat bit for bit.
  __device__ __forceinline__ void StoreOwnedChunks(Residual& residual) const {
    Addends held[] = {residual[0], residual[1]};
#pragma unroll 1
    for (int chunk = FirstOwned(); chunk < kChunks; chunk += p_.splits.value) {
      const uint32_t partials = PartialOf(chunk, 0);
      float total[kChunkValues] = {};
      WaitForCluster(Barriers(p_, kPartialsFull), 0);
#pragma unroll 2
      for (int sender = 0; sender < p_.splits.value; ++sender) {
        float partial[kChunkValues];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          LoadSharedFloats(partials + sender * kPartialBytes + i * kPartialBytes / 4,
                           partial + 4 * i);
        }
#pragma unroll
        for (int i = 0; i < kChunkValues; ++i) total[i] += partial[i];
      }
      Slab<1, 1>::ScaleAndAddBias(p_.epilogue.scale, StagedBias() + 4 * chunk * kChunkColumns,
                                  total);
      Complete(ChunkSlab(chunk), p_.epilogue.residual_place, held, total);
      if constexpr (kMostOwned > 1) {
        held[0] = residual[2];
        held[1] = residual[3];
      }
    }
  }

  const GemmParams& p_;
  const int rank_;
  const int warp_;
  const int consumer_warp_;
  TileSlab slab_;
};

}  // namespace tiercel::cuda::gemm
