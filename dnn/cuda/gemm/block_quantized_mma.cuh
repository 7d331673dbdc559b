#include "dnn/cuda/device/sm80_mma.cuh"
#include "dnn/cuda/gemm/block_quantized_units.cuh"
#include "dnn/cuda/gemm/few_rows_step.cuh"

// A GEMM with block-quantized weights on mma.sync. The weights are widened in registers, and are
// the instruction's first operand, so that its narrow side of 8 goes to the rows. A block makes
// kRowTiles times 8 rows by kColumnTiles times 16 columns, and its warps divide K.
//
// A sum may take its terms in any order. So in each step of 64, the 4 lanes that share a column
// take a unit each, with the 16 neighbouring elements of the rows that go with it.
// Needs kRowTiles, kColumnTiles, and what few_rows_step.cuh and block_quantized_units.cuh do.

namespace tiercel::cuda::gemm {

constexpr int kUnits = kSizeK / kUnitCodes;
constexpr int kSteps = Tiles(kUnits, 4);
constexpr int kRows = 8 * kRowTiles;
constexpr int kColumns = 16 * kColumnTiles;

// The block's columns follow each other in each of the three parts of the packed weights.
inline void PrefetchColumns(const void* weights, const PackedBlocks& layout, int first) {
  constexpr int kLineBytes = 128;
  const long long blocks = 1LL * min(kColumns, layout.columns - first) * layout.blocks;
  const auto prefetch = [&](long long part, int block_bytes) {
    const char* start =
        static_cast<const char*>(weights) + part + 1LL * first * layout.blocks * block_bytes;
#pragma unroll 1
    for (long long at = threadIdx.x * kLineBytes; at < blocks * block_bytes;
         at += kThreads * kLineBytes) {
      Prefetch(start + at);
    }
  };
  prefetch(0, kBlock * kBits / 8);
  prefetch(layout.scales(), sizeof(float));
  prefetch(layout.zero_points(), 1);
}

inline unsigned WeightPair(const Unit& unit, int k) {
  return NarrowPair<First>(unit[k] * unit.scale, unit[k + 1] * unit.scale);
}

extern "C" __global__ void __launch_bounds__(kThreads)
    block_mma(const __grid_constant__ Addresses a, const __grid_constant__ FewRowsParams p) {
  __shared__ float parts[kWarps][kRows][MmaPartsPitch(kColumns)];
  ReleaseLaterKernels();
  const int first_row = blockIdx.x * kRows;
  const int first_column = blockIdx.y * kColumns;
  const int own = Lane() / 4;  // Of each 8 columns, and of each 8 rows.
  const int warp = Warp();
  const PackedBlocks layout = {p.columns, Tiles(kSizeK, kBlock), kBlock, kBits};
  const auto unit_of = [](int step) { return 4 * step + Lane() % 4; };
  Unit next[2 * kColumnTiles];
  const auto fetch = [&](int step) {
#pragma unroll
    for (int i = 0; i < 2 * kColumnTiles; ++i) {
      next[i] = Unit::Load(a.inputs[1], layout, min(first_column + 8 * i + own, p.columns - 1),
                           min(unit_of(step), kUnits - 1));
    }
  };
  fetch(warp);
  if (blockIdx.x == 0) PrefetchColumns(a.inputs[1], layout, first_column);
  AwaitEarlierKernels();

  float acc[kColumnTiles][kRowTiles][4] = {};
#pragma unroll 1
  for (int step = warp; step < kSteps; step += kWarps) {
    Floats<First, kUnitCodes> x[kRowTiles] = {};
#pragma unroll
    for (int r = 0; r < kRowTiles; ++r) {
      const int row = min(first_row + 8 * r + own, p.rows - 1);
      if (kUnits % 4 == 0 || unit_of(step) < kUnits)
        x[r] = x[r].Load(a.inputs[0], row * p.row_strides[0] + unit_of(step) * kUnitCodes);
    }
    uint4 weights[kColumnTiles][4];
#pragma unroll
    for (int i = 0; i < 4 * kColumnTiles; ++i) {
      const Unit* units = next + i / 4 * 2;
      const int k = i % 4 * 4;
      weights[i / 4][i % 4] = {WeightPair(units[0], k), WeightPair(units[1], k),
                               WeightPair(units[0], k + 2), WeightPair(units[1], k + 2)};
    }
    if (step + kWarps < kSteps) fetch(step + kWarps);
#pragma unroll
    for (int j = 0; j < 4; ++j) {
#pragma unroll
      for (int i = 0; i < kColumnTiles * kRowTiles; ++i) {
        const unsigned* pairs = x[i % kRowTiles].storage.items + 2 * j;
        Multiply16<First>(acc[i / kRowTiles][i % kRowTiles], weights[i / kRowTiles][j], pairs[0],
                          pairs[1]);
      }
    }
  }

#pragma unroll
  for (int c = 0; c < kColumnTiles; ++c) {
#pragma unroll
    for (int i = 0; i < 4 * kRowTiles; ++i) {
      parts[warp][i / 4 * 8 + Lane() % 4 * 2 + i % 2][16 * c + i / 2 % 2 * 8 + own] =
          acc[c][i / 4][i % 4];
    }
  }
  // All of a thread's residuals are loaded before the first is needed.
  ElementEpilogue epilogues[Tiles(kRows * kColumns, kThreads)];
  Distribute<kRows * kColumns, kThreads>([&](int i, int round) {
    const int row = first_row + i / kColumns;
    epilogues[round] = {a, p, row < p.rows, row, first_column + i % kColumns};
    epilogues[round].Await();
  });
  __syncthreads();
  Distribute<kRows * kColumns, kThreads>([&](int i, int round) {
    float sum = 0;
#pragma unroll
    for (int w = 0; w < kWarps; ++w) sum += parts[w][i / kColumns][i % kColumns];
    if (epilogues[round].is_active) epilogues[round].Store(sum, p);
  });
}

}  // namespace tiercel::cuda::gemm
