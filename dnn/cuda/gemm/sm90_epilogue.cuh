#pragma once

#include <cstdint>
#include <type_traits>

#include "dnn/cuda/device/sm90_ptx.cuh"
#include "dnn/cuda/gemm/sm90_operands.cuh"
#include "dnn/cuda/gemm/sm90_params.h"

// From accumulators to stored results. The weights' columns are packed in an order that leaves each
// thread 8 neighbouring columns of a chunk, so results go from registers straight to memory in
// 16-byte stores. With float32 operands they are twice 4 columns.
//
// Each stage passes over all of a thread's accumulators in straight code. A scheduler has only a
// warp or two to choose from here, so a loop over chunks with the choices inside it took five times
// as long.

namespace tiercel::cuda::gemm {

// The first of this thread's 8 columns within a chunk.
__device__ __forceinline__ int LaneColumn() { return Lane() % 4 * (kFloat32 ? 4 : 8); }
// How far its last four lie from its first four. Float32's stores would otherwise fill half
// sectors.
inline constexpr int kLastFour = kFloat32 ? 16 : 4;

// Starts one warp's copy of kColumns biases, with zeros for those that do not exist.
template <int kColumns>
__device__ __forceinline__ void FetchBias(const EpilogueParams& p, int first_column,
                                          uint32_t target, int group = 0) {
  const float* bias = p.bias + group * p.bias_columns;
#pragma unroll
  for (int base = 0; base < kColumns; base += 4 * kWarpSize) {
    const int i = base + 4 * Lane();
    const int count = max(min(p.bias_columns - first_column - i, 4), 0);
    if (i < kColumns)
      CopyBytesAsync(target + 4 * i, bias + (count > 0 ? first_column + i : 0), 4 * count);
  }
}

// Eight elements of a residual.
struct Addends {
  static constexpr int kElementBytes = kFloat32 ? 4 : 2;
  static constexpr int kRuns = kElementBytes / 2;
  static constexpr int kBoxColumns = kRowBytes / kElementBytes;

  __device__ __forceinline__ float2 Pair(int i) const {
    const uint4& run = runs[i * kRuns / 4];
    const uint32_t words[] = {run.x, run.y, run.z, run.w};
    if (!kFloat32) return WidenPair(words[i]);
    return {__uint_as_float(words[i % 2 * 2]), __uint_as_float(words[i % 2 * 2 + 1])};
  }

  uint4 runs[kRuns];
};

// Where one thread's accumulators belong: two rows in each of kBlocks, and 8 columns in each of
// kChunks.
template <int kBlocks, int kChunks>
struct Slab {
  static constexpr int kRows = 2 * kBlocks;
  static constexpr int kVectors = kRows * kChunks;  // Of 8 columns.
  using Values = float[8 * kVectors];

  __device__ static constexpr int RowOf(int vector) {
    return vector / (2 * kChunks) * 2 + vector % 2;
  }
  __device__ static constexpr int OffsetOf(int vector) {
    return vector / 2 % kChunks * kChunkColumns;
  }
  // Where element i of a vector lies among the accumulators.
  __device__ static constexpr int IndexOf(int vector, int i) {
    return vector / 2 * kChunkValues + i / 2 * 4 + vector % 2 * 2 + i % 2;
  }
  // How many columns from the vector's first on exist.
  __device__ int ColumnsLeft(const EpilogueParams& p, int vector) const {
    return (rows[RowOf(vector)] < 0 ? 0 : p.columns - column) - OffsetOf(vector);
  }

  __device__ static int64_t OutputRow(const EpilogueParams& p, int row) {
    return int64_t{row} * p.output_pitch;
  }

  // `staged` is where FetchBias put the first chunk.
  __device__ __forceinline__ static void ScaleAndAddBias(float scale, uint32_t staged,
                                                         Values& values) {
#pragma unroll
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      float bias[8];
      LoadSharedFloats(staged + 4 * (chunk * kChunkColumns + LaneColumn()), bias);
      LoadSharedFloats(staged + 4 * (chunk * kChunkColumns + LaneColumn() + kLastFour), bias + 4);
#pragma unroll
      for (int i = 0; i < 8 * kRows; ++i) {
        const int row = i / 8;
        float& value = values[IndexOf((row / 2 * kChunks + chunk) * 2 + row % 2, i % 8)];
        value = fmaf(value, scale, bias[i % 8]);
      }
    }
  }

  __device__ __forceinline__ void LoadResidual(const EpilogueParams& p, int vector,
                                               Addends& residual) const {
    const int64_t row = p.residual_rows.Remainder(rows[RowOf(vector)]);
    using Bits = std::conditional_t<kFloat32, uint32_t, uint16_t>;
    const auto* line = static_cast<const Bits*>(p.residual) + row * p.residual_pitch + column;
#pragma unroll
    for (int i = 0; i < Addends::kRuns; ++i) {
      StreamGlobalIf(ColumnsLeft(p, vector) > i * kLastFour,
                     line + OffsetOf(vector) + i * kLastFour, residual.runs[i]);
    }
  }

  __device__ __forceinline__ static void AddVector(Addends addends, int vector, Values& values) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float2 addend = addends.Pair(i);
      values[IndexOf(vector, 2 * i)] += addend.x;
      values[IndexOf(vector, 2 * i + 1)] += addend.y;
    }
  }

  // `rows` is the address of the warp group's swizzled rows in box number `box`.
  __device__ __forceinline__ static void AddResidualBox(int box, uint32_t rows, Values& values) {
    const int row = threadIdx.x / kWarpSize % kWarpsPerGroup * kWarpRows + Lane() / 4;
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) {
      if (OffsetOf(vector) / Addends::kBoxColumns != box) continue;
      const int run =
          (OffsetOf(vector) % Addends::kBoxColumns + LaneColumn()) * Addends::kElementBytes / 16;
      const int below = RowOf(vector) / 2 * kBlockRows + vector % 2 * 8;
      Addends addends;
#pragma unroll
      for (int i = 0; i < Addends::kRuns; ++i) {
        addends.runs[i] =
            LoadShared(rows + (row + below) * kRowBytes + ((run + 4 * i) ^ row % 8) * 16);
      }
      AddVector(addends, vector, values);
    }
  }

  // `held` has the first vectors' residual; the rest pass through it.
  template <int kHeld>
  __device__ __forceinline__ void AddResidual(const EpilogueParams& p, Addends (&held)[kHeld],
                                              Values& values) const {
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) {
      Addends& residual = held[vector % kHeld];
      AddVector(residual, vector, values);
      if (vector + kHeld < kVectors) LoadResidual(p, vector + kHeld, residual);
    }
  }

  // Leaves the values undefined.
  __device__ __forceinline__ void Store(const EpilogueParams& p, Values& values) const {
    if constexpr (kFloat32) {
      p.columns % 4 == 0 ? StoreFours(p, values) : StoreUncommon(p, values);
    } else if (p.activation == ActivationKind::kRelu) {
      StorePacked<NarrowRectifiedPair>(p, values);
    } else if (__builtin_expect(p.packed_output, true)) {
      StorePacked<NarrowPair<Element>>(p, values);
    } else {
      StoreUncommon(p, values);
    }
  }

  template <uint32_t (*kNarrow)(float, float)>
  __device__ __forceinline__ void StorePacked(const EpilogueParams& p, const Values& values) const {
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) {
      const auto pair = [&](int i) {
        return kNarrow(values[IndexOf(vector, i)], values[IndexOf(vector, i + 1)]);
      };
      auto* line = static_cast<uint16_t*>(p.output) + column + OutputRow(p, rows[RowOf(vector)]);
      StoreIf(ColumnsLeft(p, vector) > 0, line + OffsetOf(vector),
              uint4{pair(0), pair(2), pair(4), pair(6)});
    }
  }

  __device__ __forceinline__ void StoreFours(const EpilogueParams& p, const Values& values) const {
#pragma unroll
    for (int four = 0; four < 2 * kVectors; ++four) {
      const int vector = four / 2;
      const int at = four % 2 * kLastFour;
      const auto value = [&](int i) { return values[IndexOf(vector, four % 2 * 4 + i)]; };
      float* line = static_cast<float*>(p.output) + column + OutputRow(p, rows[RowOf(vector)]);
      StoreIf(ColumnsLeft(p, vector) > at, line + OffsetOf(vector) + at,
              float4{value(0), value(1), value(2), value(3)});
    }
  }

  // For float32 results of shorter operands, and rows that are not a multiple of 16 bytes. To keep
  // the code short, it stores the first chunk and moves the others down.
  __device__ __forceinline__ void StoreUncommon(const EpilogueParams& p, Values& values) const {
#pragma unroll 1
    for (int chunk = 0; chunk < kBlocks * kChunks; ++chunk) {
      const int first = column + chunk % kChunks * kChunkColumns;
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int row = chunk < kChunks ? rows[half] : rows[kRows - 2 + half];
        float eight[8];
#pragma unroll
        for (int i = 0; i < 8; ++i) eight[i] = values[IndexOf(half, i)];
        if (row >= 0) StoreUpToEight(p, OutputRow(p, row) + first, p.columns - first, eight);
      }
#pragma unroll
      for (int i = kChunkValues; i < 8 * kVectors; ++i) values[i - kChunkValues] = values[i];
    }
  }

  __device__ __forceinline__ static void StoreUpToEight(const EpilogueParams& p, int64_t offset,
                                                        int count, const float (&eight)[8]) {
    if (!kFloat32 && !p.float_output) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        if (i < count)
          static_cast<uint16_t*>(p.output)[offset + i] = NarrowPair<Element>(eight[i], 0);
      }
    } else if (kFloat32 || p.columns % 8 != 0) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int at = i / 4 * kLastFour + i % 4;
        if (at < count) static_cast<float*>(p.output)[offset + at] = eight[i];
      }
    } else if (count > 0) {
      auto* target = reinterpret_cast<float4*>(static_cast<float*>(p.output) + offset);
      target[0] = {eight[0], eight[1], eight[2], eight[3]};
      target[1] = {eight[4], eight[5], eight[6], eight[7]};
    }
  }

  int rows[kRows];  // Of the output; negative for one that is dropped.
  int column;       // This thread's first.
};

}  // namespace tiercel::cuda::gemm
