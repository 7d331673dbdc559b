#pragma once

#include <cstdint>

#include "dnn/cuda/device/sm90_ptx.cuh"
#include "dnn/cuda/gemm/sm90_params.h"

// The GEMM kernel's division of work, and its two rings of stages.

namespace tiercel::cuda::gemm {

// The tiles of this block, and its share of each one's reduction.
struct Work {
  __device__ explicit Work(const GemmParams& p) : rank(RankInCluster()) {
    tiles = p.clusters.Quotient(p.units - ClusterIndex() + p.clusters.value - 1);
    const int split = p.splits.value > 1 ? rank : 0;
    first_step = p.splits.Quotient(split * p.steps);
    steps = p.splits.Quotient((split + 1) * p.steps) - first_step;
  }

  // The place of this block's tile number `ordinal`, counted in tiles: x across, y down.
  __device__ int2 Place(const GemmParams& p, int ordinal) const {
    const int turn = ClusterIndex() + ordinal * p.clusters.value;
    const int unit = p.backward ? p.units - 1 - turn : turn;
    const int in_panel = p.panel_units.Remainder(unit);
    const int x =
        p.panel_units.Quotient(unit) * p.panel_width.value + p.panel_width.Remainder(in_panel);
    return {Spread(x, p.activation_ring), Spread(p.panel_width.Quotient(in_panel), p.weight_ring)};
  }
  // Which slice of a ring's stages this block loads.
  __device__ int Slice(const RingParams& ring) const { return ring.sharers > 1 ? rank : 0; }
  // Blocks that share one operand take neighbouring tiles of the other.
  __device__ int Spread(int unit, const RingParams& ring) const {
    return unit * ring.sharers + Slice(ring);
  }

  int rank;
  int tiles;
  int first_step;
  int steps;
};

__device__ __forceinline__ Pixel PixelOfRow(const PixelGrid& grid, int row) {
  const int line = grid.width.Quotient(row);
  return {grid.height.Quotient(line), grid.height.Remainder(line), grid.width.Remainder(row)};
}

// The output's rows for a thread whose first row of the GEMM is `first`; -1 for one that is
// dropped.
template <int kCount>
__device__ __forceinline__ void FindOutputRows(const GemmParams& p, int first,
                                               int (&rows)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const int row = first + i / 2 * kBlockRows + i % 2 * 8;
    rows[i] = row < p.rows ? row : -1;
  }
  if (p.blocks_per_step == 1) return;
  const PixelGrid& grid = p.grid;
#pragma unroll
  for (int& row : rows) {
    const Pixel pixel = PixelOfRow(grid, row);
    const bool kept = (row >= 0) & (pixel.x < grid.output_width) & (pixel.y < grid.output_height);
    row = kept ? (pixel.image * grid.output_height + pixel.y) * grid.output_width + pixel.x : -1;
  }
}

// The barriers lie in this order, kMaxStages of each.
enum BarrierSet {
  kActivationsFull,
  kActivationsEmpty,
  kWeightsFull,
  kWeightsEmpty,
  kPartialsFull,
  kLowPartsFull,  // Only for float32.
};
inline constexpr int kEmptyBarrierDistance = kMaxStages * 8;

__device__ __forceinline__ uint32_t Barriers(const GemmParams& p, BarrierSet set) {
  return SharedBase() + p.barrier_offset + set * kMaxStages * 8;
}

// Arrivals here have no effect.
__device__ __forceinline__ uint32_t IdleBarrier(const GemmParams& p) {
  return Barriers(p, kPartialsFull) + 8;
}

// A place in a ring. One warp issues an instruction every few cycles and a small tile has only 100
// cycles of work in a stage, so loops take runs of stages that do not wrap, and only add.
struct RingCursor {
  // At load number `first`. `start` and `stride` say where the stages lie, in any unit.
  __device__ RingCursor(const RingParams& ring, uint32_t full_barriers, uint32_t start,
                        uint32_t stride, int first)
      : stages(ring.stages.value),
        stride(stride),
        left(stages - ring.stages.Remainder(first)),
        lap(ring.stages.Quotient(first)),
        barrier(full_barriers + 8 * (stages - left)),
        data(start + stride * (stages - left)) {}

  __device__ void Step() {
    barrier += 8;
    data += stride;
  }
  // Follows `steps` calls of Step, at most `left`.
  __device__ void EndRun(int steps) {
    left -= steps;
    if (left > 0) return;
    left = stages;
    ++lap;
    barrier -= 8 * stages;
    data -= stride * stages;
  }

  const int stages;
  const uint32_t stride;
  int left;
  int lap;
  uint32_t barrier;  // The full one.
  uint32_t data;
};

}  // namespace tiercel::cuda::gemm
