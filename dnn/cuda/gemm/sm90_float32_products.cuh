#pragma once

#include <cstdint>

#include "dnn/cuda/device/sm90_ptx.cuh"
#include "dnn/cuda/device/sm90_tf32.cuh"
#include "dnn/cuda/gemm/sm90_params.h"
#include "dnn/cuda/gemm/sm90_pipeline.cuh"
#include "dnn/cuda/gemm/sm90_wgmma.cuh"

// The GEMM kernel's float32 products, each of which is three of TF32: see device/sm90_tf32.cuh.

namespace tiercel::cuda::gemm {

// As Multiply, with `a` in registers: a[2 c + h] is row l / 4 + 8 h and column l % 4 + 4 c of the
// warp's 16 x 8.
template <int kColumns>
__device__ __forceinline__ void MultiplyRegisters(float* acc, const float (&a)[4], uint64_t b,
                                                  int accumulate);

// clang-format off
#define TIERCEL_DEFINE_MULTIPLY_REGISTERS(columns, a_names)                                     \
  template <>                                                                                   \
  __device__ __forceinline__ void MultiplyRegisters<columns>(float* acc, const float (&a)[4],   \
                                                             uint64_t b, int accumulate) {      \
    [[maybe_unused]] int unused;                                                                \
    asm volatile(                                                                               \
        "{ .reg .pred p; setp.ne.b32 p, %2, 0;"                                                 \
        " wgmma.mma_async.sync.aligned.m64n" #columns TIERCEL_WGMMA_TYPES                       \
        " {" TIERCEL_NAMES_##columns "}, {" a_names "}, %1, p" TIERCEL_WGMMA_FLAGS "; }"        \
        : "=r"(unused), "+l"(b), "+r"(accumulate), TIERCEL_ACCS_##columns                       \
        : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])),                               \
          "r"(__float_as_uint(a[2])), "r"(__float_as_uint(a[3])));                              \
  }
// clang-format on

TIERCEL_DEFINE_MULTIPLY_REGISTERS(32, "%19,%20,%21,%22")
TIERCEL_DEFINE_MULTIPLY_REGISTERS(64, "%35,%36,%37,%38")
TIERCEL_DEFINE_MULTIPLY_REGISTERS(96, "%51,%52,%53,%54")

// One warp group's sums for 64 rows of a tile: Start, Add for each block of K, then Finish.
template <int kColumns>
class Float32Products {
  static constexpr int kCount = kColumns / 2;
  // A stage of weights is what TMA loaded, which serves as the high parts, and then the low parts.
  static constexpr int kPartBytes = kColumns * kRowBytes;

 public:
  // The work of one of the two warps that write the low parts. Packing them would double the
  // weights' memory and traffic.
  __device__ __forceinline__ static void SplitWeights(const GemmParams& p, const Work& work,
                                                      int warp) {
    constexpr int kPassBytes = 2 * kWarpSize * 16;
    constexpr int kBatch = 4;
    const RingParams& ring = p.weight_ring;
    RingCursor stage(ring, Barriers(p, kWeightsFull),
                     SharedBase() + ring.offset + (warp * kWarpSize + Lane()) * 16,
                     ring.stage_bytes, 0);
#pragma unroll 1
    for (int left = work.steps * p.blocks_per_step * (p.weights_stay ? 1 : work.tiles); left > 0;
         --left) {
      Wait(stage.barrier, stage.lap & 1);
#pragma unroll
      for (int first = 0; first < kPartBytes; first += kBatch * kPassBytes) {
        uint4 runs[kBatch];
#pragma unroll
        for (int i = 0; i < kBatch; ++i) runs[i] = LoadShared(stage.data + first + i * kPassBytes);
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          const auto [x, y, z, w] = runs[i];
          StoreShared(stage.data + kPartBytes + first + i * kPassBytes,
                      {LowPart(x), LowPart(y), LowPart(z), LowPart(w)});
        }
      }
      FenceForAsyncUnits();
      __syncwarp();
      if (Lane() == 0) Arrive(stage.barrier + (kLowPartsFull - kWeightsFull) * kMaxStages * 8);
      stage.Step();
      stage.EndRun(1);
    }
  }

  __device__ __forceinline__ void Start(float (&totals)[kCount]) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) totals[i] = block_[i] = cross_[i] = 0;
  }

  // `rows` is an address and `weights` a cursor. Returns when the block before this one is done.
  // Each half of the block is split while the tensor cores work on the other.
  __device__ __forceinline__ void Add(uint32_t rows, uint32_t weights, float (&totals)[kCount]) {
    const uint32_t row =
        rows + (threadIdx.x / kWarpSize % kWarpsPerGroup * kWarpRows + Lane() % 16) * kRowBytes;
    const uint32_t run = row + (Lane() / 16 ^ row / kRowBytes % 8) * 16;
    Split(run, 0);
    BeginMultiplies();
    MultiplyHighParts(weights, 0);
    MultiplyCrossTerms(weights, 0);
    CommitMultiplies();
    WaitForMultiplies<1>();
    Split(run, 2);
    BeginMultiplies();
    MultiplyHighParts(weights, 2);
    CommitMultiplies();
    MultiplyCrossTerms(weights, 2);
    CommitMultiplies();
    WaitForMultiplies<1>();
    MoveToTotals(totals);
  }

  // Follows the wait for all multiplications.
  __device__ __forceinline__ void Finish(float (&totals)[kCount]) {
    PinAccumulators(cross_);
#pragma unroll
    for (int i = 0; i < kCount; ++i) totals[i] = JoinTf32Sums(totals[i], cross_[i]);
  }

 private:
  // Of a weight as EncodeFloat32 leaves it. The tensor cores ignore the last 13 bits.
  __device__ __forceinline__ static uint32_t LowPart(uint32_t weight) {
    const float high = __uint_as_float(weight & ~(2 * kTf32HalfUnit - 1));
    return __float_as_uint((__uint_as_float(weight - kTf32HalfUnit) - high) * kLowPartScale);
  }

  // These three take two slices of 8 along K, from `first` on.

  __device__ __forceinline__ void Split(uint32_t run, int first) {
    const uint4 slices[] = {LoadMatricesAt(run ^ first * 32), LoadMatricesAt(run ^ (first + 1) * 32)};
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const auto [x, y, z, w] = slices[i / 4];
      const uint32_t words[] = {x, y, z, w};
      const Tf32Parts parts = SplitToTf32(__uint_as_float(words[i % 4]));
      high_[first + i / 4][i % 4] = parts.high;
      low_[first + i / 4][i % 4] = parts.low;
    }
    // Or the compiler may finish them after the fence.
#pragma unroll
    for (int i = first; i < first + 2; ++i) {
      PinAccumulators(high_[i]);
      PinAccumulators(low_[i]);
    }
  }

  __device__ __forceinline__ void MultiplyHighParts(uint32_t weights, int first) {
#pragma unroll
    for (int i = first; i < first + 2; ++i) {
      MultiplyRegisters<kColumns>(block_, high_[i], Slice(weights, 32 * i), i > 0);
    }
  }

  __device__ __forceinline__ void MultiplyCrossTerms(uint32_t weights, int first) {
#pragma unroll
    for (int i = first; i < first + 2; ++i) {
      MultiplyRegisters<kColumns>(cross_, low_[i], Slice(weights, 32 * i), 1);
      MultiplyRegisters<kColumns>(cross_, high_[i], Slice(weights, kPartBytes + 32 * i), 1);
    }
  }

  __device__ __forceinline__ static uint64_t Slice(uint32_t weights, int offset) {
    return SwizzledRows(weights + offset / kCursorUnit);
  }

  // The tensor cores round toward zero, so they add only one block's high products at a time. The
  // cross terms are too small for that to matter.
  __device__ __forceinline__ void MoveToTotals(float (&totals)[kCount]) {
    PinAccumulators(block_);
#pragma unroll
    for (int i = 0; i < kCount; ++i) totals[i] += block_[i];
    PinAccumulators(totals);
  }

  float block_[kCount];
  float cross_[kCount];
  float high_[4][4];
  float low_[4][4];
};

}  // namespace tiercel::cuda::gemm
