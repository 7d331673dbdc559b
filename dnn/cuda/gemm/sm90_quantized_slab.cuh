#pragma once

#include <bit>
#include <cstdint>

#include "dnn/cuda/gemm/sm90_activations.cuh"
#include "dnn/cuda/gemm/sm90_epilogue.cuh"
#include "dnn/cuda/gemm/sm90_operands.cuh"
#include "dnn/cuda/gemm/sm90_quantized_params.h"

// The stages of QuantizedParams, in the manner of sm90_epilogue.cuh.

namespace tiercel::cuda::gemm {

// Adding this rounds to an integer, at eight times the rate of the instruction for it.
inline constexpr float kRounder = 0x1.8p23f;

// These round and saturate four values, two in each machine instruction.
#define TIERCEL_PACK_INTEGERS(type)                                           \
  asm("{ .reg .s32 a, b, c, d; cvt.rni.s32.f32 a, %1; cvt.rni.s32.f32 b, %2;" \
      " cvt.rni.s32.f32 c, %3; cvt.rni.s32.f32 d, %4; cvt.pack.sat." type     \
      ".s32.b32 %0, d, c, 0;"                                                 \
      " cvt.pack.sat." type ".s32.b32 %0, b, a, %0; }"                        \
      : "=r"(word)                                                            \
      : "f"(a), "f"(b), "f"(c), "f"(d))

template <QuantizedOutput kType>
__device__ __forceinline__ uint32_t PackFour(float a, float b, float c, float d) {
  uint32_t word;
  if constexpr (kType == QuantizedOutput::kUint8) {
    TIERCEL_PACK_INTEGERS("u8");
  } else if constexpr (kType == QuantizedOutput::kInt8) {
    TIERCEL_PACK_INTEGERS("s8");
  } else {
    asm("{ .reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;"
        " cvt.rn.satfinite.e4m3x2.f32 high, %4, %3; mov.b32 %0, {low, high}; }"
        : "=r"(word)
        : "f"(a), "f"(b), "f"(c), "f"(d));
  }
  return word;
}

template <int kBlocks, int kChunks>
struct QuantizedSlab : Slab<kBlocks, kChunks> {
  using Base = Slab<kBlocks, kChunks>;
  using Values = typename Base::Values;
  static constexpr int kVectors = Base::kVectors;
  static constexpr int kColumns = kChunks * kChunkColumns;

  // Starts one warp's copy of the columns' biases, and after them their scales.
  __device__ __forceinline__ static void FetchTerms(const EpilogueParams& p,
                                                    const QuantizedParams& q, int first_column,
                                                    uint32_t staged) {
    FetchBias<kColumns>(p, first_column, staged);
    FetchBias<kColumns>(p, q.scales_offset + first_column, staged + kColumns * 4);
  }

  // The stages before the residual. Bare accumulators keep their bits.
  __device__ __forceinline__ static void Dequantize(const QuantizedParams& q, uint32_t staged,
                                                    const Accumulator* acc, Values& values) {
#pragma unroll
    for (int i = 0; i < 8 * kVectors; ++i) values[i] = std::bit_cast<float>(acc[i]);
    if (q.output == QuantizedOutput::kAccumulators) return;
#pragma unroll
    for (int offset = 0; offset < kColumns; offset += kChunkColumns) {
      float biases[8];
      float scales[8];
#pragma unroll
      for (int i = 0; i < 8; i += 4) {
        LoadSharedFloats(staged + 4 * (offset + LaneColumn() + i), biases + i);
        LoadSharedFloats(staged + 4 * (kColumns + offset + LaneColumn() + i), scales + i);
      }
#pragma unroll
      for (int i = 0; i < 8 * Base::kRows; ++i) {
        const int row = i / 8;
        const int vector = (row / 2 * kColumns + offset) / kChunkColumns * 2 + row % 2;
        float& x = values[Base::IndexOf(vector, i % 8)];
        x = fmaf(kIntegers ? __int2float_rn(__float_as_int(x)) : x, scales[i % 8], biases[i % 8]);
      }
    }
    if (kIntegers && q.rounds_midway) {
#pragma unroll
      for (float& x : values) x = (Clamp(x, q.midway) + kRounder - kRounder) * q.midway_scale;
    }
  }

  // A byte in the low bits of 2^23 is that float plus the byte.
  __device__ __forceinline__ static void AddByteBox(const QuantizedParams& q, uint32_t rows,
                                                    Values& values) {
    static_assert(kColumns <= kRowBytes);
    const bool is_signed = q.residual == QuantizedResidual::kInt8;
    const uint32_t flip = is_signed ? 0x80808080 : 0;
    const float zero = 0x1p23f + (is_signed ? 128 : 0) + q.residual_zero;
    const int row = threadIdx.x / kWarpSize % kWarpsPerGroup * kWarpRows + Lane() / 4;
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) {
      const int below = Base::RowOf(vector) / 2 * kBlockRows + vector % 2 * 8;
      const int swizzled = (Base::OffsetOf(vector) + LaneColumn()) ^ row % 8 * 16;
      uint32_t words[2];
      asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];"
                   : "=r"(words[0]), "=r"(words[1])
                   : "r"(rows + (row + below) * kRowBytes + swizzled)
                   : "memory");
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const float shifted =
            __uint_as_float(__byte_perm(words[i / 4] ^ flip, 0x4b000000, 0x7440 + i % 4));
        float& value = values[Base::IndexOf(vector, i)];
        value = fmaf(shifted - zero, q.residual_scale, value);
      }
    }
  }

  // The stages after the residual. Leaves the values undefined.
  __device__ __forceinline__ void Finish(const EpilogueParams& p, const QuantizedParams& q,
                                         Values& values) const {
    ApplyActivation(p, values);
    if (q.output <= QuantizedOutput::kFloats) return Base::Store(p, values);
    if (q.output_factor != 1) {
#pragma unroll
      for (float& x : values) x *= q.output_factor;
    }
    if (kIntegers && q.output_zero != 0) {
      const float rest = q.output_zero - kRounder;
#pragma unroll
      for (float& x : values) x = x + kRounder + rest;
    }
    if (kIntegers && q.clamps_output) {
#pragma unroll
      for (float& x : values) x = Clamp(x, q.output_range);
    }
    uint2 bytes[kVectors];
    if constexpr (kFloat8) {
      Pack<QuantizedOutput::kFloat8>(values, bytes);
    } else if (q.output == QuantizedOutput::kUint8) {
      Pack<QuantizedOutput::kUint8>(values, bytes);
    } else {
      Pack<QuantizedOutput::kInt8>(values, bytes);
    }
    StoreBytes(p, bytes);
  }

  // The next tile's multiplications seem to read the accumulators that they overwrite. This keeps
  // the old integers from counting as live beside the floats made from them, and costs no
  // instruction.
  __device__ __forceinline__ static void Recycle(const Values& values, Accumulator* acc) {
#pragma unroll
    for (int i = 0; i < 8 * kVectors; ++i) acc[i] = std::bit_cast<Accumulator>(values[i]);
  }

  __device__ __forceinline__ static float Clamp(float x, const Range& range) {
    return MinKeepingNan(MaxKeepingNan(x, range.low), range.high);
  }

  template <QuantizedOutput kType>
  __device__ __forceinline__ static void Pack(const Values& values, uint2 (&bytes)[kVectors]) {
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) {
      const auto at = [&](int i) { return values[Base::IndexOf(vector, i)]; };
      bytes[vector] = {PackFour<kType>(at(0), at(1), at(2), at(3)),
                       PackFour<kType>(at(4), at(5), at(6), at(7))};
    }
  }

  // Two neighbouring lanes trade halves of two chunks, so that each stores 16 bytes.
  __device__ __forceinline__ void StoreBytes(const EpilogueParams& p,
                                             const uint2 (&bytes)[kVectors]) const {
    const bool odd = Lane() % 2 != 0;
    const int shift = odd ? kChunkColumns - 8 : 0;
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) {
      const int chunk = vector / 2 % kChunks;
      if (chunk % 2 != 0) continue;
      const int64_t row = this->rows[Base::RowOf(vector)];
      char* target =
          static_cast<char*>(p.output) + row * p.columns + this->column + Base::OffsetOf(vector);
      const uint2 left = bytes[vector];
      if (chunk + 1 == kChunks) {
        StoreIf(Base::ColumnsLeft(p, vector) > 0, target, left);
        continue;
      }
      const uint2 right = bytes[(vector + 2) % kVectors];
      const uint2 got = {__shfl_xor_sync(~0u, odd ? left.x : right.x, 1),
                         __shfl_xor_sync(~0u, odd ? left.y : right.y, 1)};
      StoreIf(Base::ColumnsLeft(p, vector) > shift, target + shift,
              odd ? uint4{got.x, got.y, right.x, right.y} : uint4{left.x, left.y, got.x, got.y});
    }
  }
};

}  // namespace tiercel::cuda::gemm
