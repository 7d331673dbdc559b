#pragma once

#include <cstdint>

#include "dnn/cuda/hopper/curves.cuh"
#include "dnn/cuda/hopper/element.cuh"
#include "dnn/cuda/hopper/epilogue.cuh"
#include "dnn/cuda/hopper/params.h"
#include "dnn/cuda/hopper/ptx.cuh"

// A norm between two products, with no kernel of its own. See Statistics and NormParams.
//
// A quad of lanes shares a row and the one 8 below it. Their moments are a float4: the first row's
// sum and sum of squares, then the second's.

namespace tiercel::cuda::hopper {

inline constexpr int kQuad = 4;

__device__ __forceinline__ void Add(float4 addend, float4& total) {
  total = {total.x + addend.x, total.y + addend.y, total.z + addend.z, total.w + addend.w};
}

__device__ __forceinline__ float4 SumOverQuad(float4 moments) {
#pragma unroll
  for (int distance = 1; distance < kQuad; distance *= 2) {
    const auto other = [&](float x) { return __shfl_xor_sync(~0u, x, distance); };
    Add({other(moments.x), other(moments.y), other(moments.z), other(moments.w)}, moments);
  }
  return moments;
}

// `row` is the upper one of a quad.
__device__ __forceinline__ float4* MomentsOf(const Statistics& statistics, int row, int piece) {
  return static_cast<float4*>(statistics.data) +
         (int64_t{row / kWarpRows} * statistics.pieces + piece) * 8 + row % 8;
}

// ---- In the first product ----

// Of the values as they will be stored, since those are what the second product sums.
template <int kBlocks, int kChunks>
__device__ __forceinline__ void StoreMoments(const EpilogueParams& p,
                                             const Slab<kBlocks, kChunks>& slab,
                                             const float* values) {
  const int piece = slab.column / (kChunks * kChunkColumns);
#pragma unroll
  for (int block = 0; block < kBlocks; ++block) {
    float2 rows[2] = {};
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      if (slab.column + chunk * kChunkColumns >= p.columns) break;
#pragma unroll
      for (int i = 0; i < kChunkValues; i += 2) {
        const float* pair = values + (block * kChunks + chunk) * kChunkValues + i;
        const float2 x = WidenPair(NarrowPair(pair[0], pair[1]));
        float2& row = rows[i / 2 % 2];
        row = {row.x + (x.x + x.y), row.y + fmaf(x.x, x.x, x.y * x.y)};
      }
    }
    const float4 moments = SumOverQuad({rows[0].x, rows[0].y, rows[1].x, rows[1].y});
    const int row = slab.rows[2 * block];
    if (row >= 0 && piece < p.statistics.pieces && LaneIndex() % kQuad == 0) {
      *MomentsOf(p.statistics, row, piece) = moments;
    }
  }
}

// ---- In the second ----

struct RowNorm {
  float mean;
  float factor;
};

__device__ __forceinline__ RowNorm NormOfRow(const NormParams& p, float sum, float squares) {
  const float mean = p.center ? sum * p.inverse_width : 0;
  const float mean_square = squares * p.inverse_width;
  // The difference cannot resolve less than this, and nor can the row's 16-bit elements.
  const float variance = MaxKeepingNan(fmaf(-mean, mean, mean_square), 0x1p-22f * mean_square);
  return {mean, rsqrtf(variance + p.epsilon)};
}

// Starts the copy of this lane's share of a quad's pieces, to a place that only it reads.
__device__ __forceinline__ void FetchMoments(const NormParams& p, int row, uint32_t target) {
  if (row < 0) return;
#pragma unroll 1
  for (int piece = LaneIndex() % kQuad; piece < p.statistics.pieces; piece += kQuad) {
    CopyAsync(target + piece / kQuad * kMomentBytes, MomentsOf(p.statistics, row, piece), 16);
  }
}

// `staged` is where FetchMoments put them.
__device__ __forceinline__ float2 LoadRowFactors(const NormParams& p, uint32_t staged) {
  float4 moments = {};
#pragma unroll 2
  for (int piece = LaneIndex() % kQuad; piece < p.statistics.pieces; piece += kQuad) {
    float4 part;
    LoadSharedFloats(staged + piece / kQuad * kMomentBytes, &part.x);
    Add(part, moments);
  }
  moments = SumOverQuad(moments);
  return {NormOfRow(p, moments.x, moments.y).factor, NormOfRow(p, moments.z, moments.w).factor};
}

// One lane's share of 16 rows and kNormColumns of the norm's input.
class NormInput {
 public:
  __device__ NormInput(const NormParams& p, int rows, int row) : p_(p) {
    first_ = int64_t{row} * p.width;
    limits_[0] = row < rows ? p.width : 0;
    limits_[1] = row + 8 < rows ? p.width : 0;
  }

  __device__ __forceinline__ void Load(int column) {
    ForEach(column, [&](int chunk, int half, bool inside, int64_t offset) {
      StreamGlobalIf(inside, static_cast<const uint16_t*>(p_.input) + offset, inputs_[chunk][half]);
    });
  }

  __device__ __forceinline__ void Normalize(int column, const RowNorm (&norms)[2]) const {
    ForEach(column, [&](int chunk, int half, bool inside, int64_t offset) {
      const auto* affine = reinterpret_cast<const float4*>(p_.affine) +
                           min(column + chunk * kChunkColumns, p_.width - 8) / 2;
      const RowNorm norm = norms[half];
      const auto pair = [&](uint32_t bits, int index) {
        const float2 x = WidenPair(bits);
        const float4 weights = __ldg(affine + index);
        return NarrowPair(fmaf((x.x - norm.mean) * norm.factor, weights.x, weights.y),
                          fmaf((x.y - norm.mean) * norm.factor, weights.z, weights.w));
      };
      const uint4 x = inputs_[chunk][half];
      StoreGlobalIf(inside, static_cast<uint16_t*>(p_.output) + offset,
                    {pair(x.x, 0), pair(x.y, 1), pair(x.z, 2), pair(x.w, 3)});
    });
  }

 private:
  static constexpr int kChunks = kNormColumns / kChunkColumns;

  template <class Visit>
  __device__ __forceinline__ void ForEach(int first_column, Visit visit) const {
#pragma unroll
    for (int i = 0; i < 2 * kChunks; ++i) {
      const int column = first_column + i / 2 * kChunkColumns;
      visit(i / 2, i % 2, column < limits_[i % 2], first_ + i % 2 * 8 * p_.width + column);
    }
  }

  const NormParams& p_;
  int64_t first_;
  int limits_[2];
  uint4 inputs_[kChunks][2] = {};
};

// The work of spare warp number `warp`.
__device__ __forceinline__ void WriteNormOutput(const NormParams& p, int rows, int warp) {
#pragma unroll 1
  for (int patch = warp * gridDim.x + blockIdx.x; patch < p.patches;
       patch += kSpareWarps * gridDim.x) {
    const int row = p.row_patches.Quotient(patch) * kWarpRows + LaneIndex() / kQuad;
    int column = p.row_patches.Remainder(patch) * p.patch_columns;
    const int end = min(column + p.patch_columns, p.width);
    NormInput input(p, rows, row);
    input.Load(column + LaneColumn());
    float4 moments = {};
    constexpr int kBatch = 3;
#pragma unroll 1
    for (int first = LaneIndex() % kQuad; first < p.statistics.pieces; first += kBatch * kQuad) {
      uint4 parts[kBatch] = {};
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int piece = first + i * kQuad;
        StreamGlobalIf(row < rows && piece < p.statistics.pieces,
                       MomentsOf(p.statistics, row, piece), parts[i]);
      }
#pragma unroll
      for (const uint4& part : parts) Add(reinterpret_cast<const float4&>(part), moments);
    }
    moments = SumOverQuad(moments);
    const RowNorm norms[] = {NormOfRow(p, moments.x, moments.y),
                             NormOfRow(p, moments.z, moments.w)};
    while (true) {
      input.Normalize(column + LaneColumn(), norms);
      column += kNormColumns;
      if (column >= end) break;
      input.Load(column + LaneColumn());
    }
  }
}

}  // namespace tiercel::cuda::hopper
