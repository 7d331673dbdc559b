#pragma once

#include "dnn/cuda/device/params.h"

// An implicit GEMM on the integer tensor cores of sm_75 and later. Needs Y, Program(), Inputs:
// the epilogue's operands; and kWholeUnits: whether the channels are a multiple of 16.
//
// Each of 4 x 2 warps accumulates 32 x 32 elements. Operands pass through registers, where the
// padding can take any value.

namespace tiercel::cuda::gemm {

inline constexpr int kTileRows = 128;
inline constexpr int kTileColumns = 64;
inline constexpr int kTileK = 64;

struct Int8GemmParams {
  Planes planes;
  Extent channels;
  Extent line_taps;
  // A row for each column. Both dimensions are padded with zeros to whole tiles.
  const uint8_t* weights;
  int rows;
  int columns;
  int k_size;  // Padded.
  uint8_t padding;
  // The strides of the epilogue's operands, numbered as in `map`, whose steps are along a row.
  int64_t row_strides[kMaxInputs + 1];
  MapParams map;
};

}  // namespace tiercel::cuda::gemm

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::gemm {

// Both pitches keep neighbouring rows in different banks.
using OperandTiles = uint4[kTileRows + kTileColumns][kTileK / 16 + 1];
using Accumulators = int[kTileRows][kTileColumns + 8];

// One row of the matrix of windows.
struct InputWindow {
  InputWindow(const Int8GemmParams& p, const void* data, uint32_t row) {
    const Planes& planes = p.planes;
    row = min(row, p.rows - 1u);
    const uint32_t line = row / planes.x.output;
    top = line % planes.y.output * planes.taps_y.stride - planes.y.pad_begin;
    left = row % planes.x.output * planes.taps_x.stride - planes.x.pad_begin;
    image = static_cast<const uint8_t*>(data) +
            int64_t{line / planes.y.output} * planes.y.input * planes.x.input * planes.channels;
  }

  // Null in the padding, and past the window's end.
  const uint8_t* Find(const Int8GemmParams& p, int k) const {
    const Planes& planes = p.planes;
    const int channel = Split(k, p.channels);
    const uint32_t x = left + Split(k, p.line_taps) * planes.taps_x.dilation;
    const uint32_t y = top + k * planes.taps_y.dilation;
    const bool inside = k < planes.taps_y.count && y < planes.y.input && x < planes.x.input;
    return inside ? image + (int64_t{y} * planes.x.input + x) * planes.channels + channel : nullptr;
  }

  uint4 Load(const Int8GemmParams& p, int k) const {
    if constexpr (kWholeUnits) {
      const uint32_t four = p.padding * 0x01010101u;
      const uint8_t* source = Find(p, k);
      return source != nullptr ? *reinterpret_cast<const uint4*>(source)
                               : uint4{four, four, four, four};
    } else {
      uint32_t words[4] = {};
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const uint8_t* source = Find(p, k + i);
        words[i / 4] |= uint32_t{source != nullptr ? *source : p.padding} << i % 4 * 8;
      }
      return {words[0], words[1], words[2], words[3]};
    }
  }

  const uint8_t* image;
  int top;
  int left;
};

// Lane l names row l % 8 of matrix l / 8.
inline uint4 LoadMatrices(const uint4* row) {
  return LoadMatricesAt(static_cast<uint32_t>(__cvta_generic_to_shared(row)));
}

// acc += a b, for a of 16 x 32 and b of 32 x 8. TIERCEL_OPERAND_TYPES names their PTX types.
inline void Multiply(int (&acc)[4], uint4 a, uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k32.row.col.s32." TIERCEL_OPERAND_TYPES
      ".s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(acc[0]), "+r"(acc[1]), "+r"(acc[2]), "+r"(acc[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#else
  const uint32_t quarters[] = {a.x, a.y, a.z, a.w};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm("mma.sync.aligned.m8n8k16.row.col.s32." TIERCEL_OPERAND_TYPES
        ".s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+r"(acc[i % 2 * 2]), "+r"(acc[i % 2 * 2 + 1])
        : "r"(quarters[i]), "r"(i < 2 ? b0 : b1));
  }
#endif
}

// Each thread finishes four neighbouring columns of every sixteenth row.
template <class... Each>
void ApplyEpilogue(const Addresses& at, const Int8GemmParams& p, const Accumulators& acc, int top,
                   int left, InputList<Each...>) {
  const int first = threadIdx.x % 16 * 4;
  const int count = p.columns - left - first;
  if (count <= 0) return;
  const int64_t places[] = {0, min(1, count - 1), min(2, count - 1), min(3, count - 1)};
#pragma unroll 1
  for (int row = threadIdx.x / 16; row < min(kTileRows, p.rows - top); row += 16) {
    int64_t offsets[3 + sizeof...(Each)];
#pragma unroll
    for (int i = 0; i < 3 + sizeof...(Each); ++i) {
      offsets[i] = (top + row) * p.row_strides[i] + (left + first) * p.map.steps[i];
    }
    Pack<Y, 4> results;
    [&](const auto&... operands) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        results.items[i] = Narrow<Y>(Program(acc[row][first + i], Widen(operands.items[i])...));
      }
    }(Each::LoadAt(at, p.map, offsets, places)...);
    Y* target = static_cast<Y*>(at.outputs[0]) + offsets[0];
    if (p.columns % 4 == 0 && sizeof(results) <= 16) {
      StorePack(target, results);
    } else {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (i < count) target[i] = results.items[i];
      }
    }
  }
}

TIERCEL_KERNEL(int8_gemm, Int8GemmParams) {
  __shared__ union {
    OperandTiles stages[2];
    Accumulators acc;
  } shared;
  ReleaseLaterKernels();
  const uint32_t column_tiles = (p.columns + kTileColumns - 1) / kTileColumns;
  const int top = blockIdx.x / column_tiles * kTileRows;
  const int left = blockIdx.x % column_tiles * kTileColumns;
  const int lane = threadIdx.x % 32;
  const int warp_row = threadIdx.x / 64 * 32;
  const int warp_column = threadIdx.x / 32 % 2 * 32;
  // A thread loads one unit of 16 bytes in two rows of activations and one of weights.
  const int row = threadIdx.x / 4;
  const int unit = threadIdx.x % 4;
  const InputWindow upper(p, at.inputs[0], top + row);
  const InputWindow lower(p, at.inputs[0], top + row + 64);
  const uint8_t* weights = p.weights + int64_t{left + row} * p.k_size;
  uint4 loaded[3];
  const auto load = [&](int k) {
    loaded[0] = upper.Load(p, k + 16 * unit);
    loaded[1] = lower.Load(p, k + 16 * unit);
    loaded[2] = *reinterpret_cast<const uint4*>(weights + k + 16 * unit);
  };
  AwaitEarlierKernels();

  int acc[2][4][4] = {};
  load(0);
  for (int k = 0; k < p.k_size; k += kTileK) {
    OperandTiles& stage = shared.stages[k / kTileK % 2];
#pragma unroll
    for (int i = 0; i < 3; ++i) stage[64 * i + row][unit] = loaded[i];
    __syncthreads();
    if (k + kTileK < p.k_size) load(k + kTileK);
#pragma unroll
    for (int piece = 0; piece < kTileK / 16; piece += 2) {
      uint4 a[2];
      uint4 b[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        a[i] = LoadMatrices(&stage[warp_row + 16 * i + lane % 16][piece + lane / 16]);
        b[i] = LoadMatrices(&stage[kTileRows + warp_column + 16 * i + lane / 16 * 8 + lane % 8]
                                  [piece + lane / 8 % 2]);
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        Multiply(acc[i / 2][i % 2 * 2], a[i / 2], b[i % 2].x, b[i % 2].y);
        Multiply(acc[i / 2][i % 2 * 2 + 1], a[i / 2], b[i % 2].z, b[i % 2].w);
      }
    }
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 32; ++i) {
    shared.acc[warp_row + i / 16 * 16 + i / 2 % 2 * 8 + lane / 4]
              [warp_column + i / 4 % 4 * 8 + lane % 4 * 2 + i % 2] = acc[i / 16][i / 4 % 4][i % 4];
  }
  __syncthreads();
  ApplyEpilogue(at, p, shared.acc, top, left, Inputs());
}

}  // namespace tiercel::cuda::gemm

#endif  // __CUDACC_RTC__
