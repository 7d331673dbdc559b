#pragma once

#include <cstdint>

#include "dnn/cuda/device/sm90_ptx.cuh"
#include "dnn/cuda/device/sm90_tf32.cuh"
#include "dnn/cuda/gemm/float32_weights.cuh"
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
  static constexpr int kSlices = 4;  // Of 8 along K, in a block.

 public:
  // The work of one of kWarps warps that write the low parts. Packing those would double the
  // weights' memory and traffic.
  template <int kWarps>
  __device__ __forceinline__ static void SplitWeights(const GemmParams& p, const Work& work,
                                                      int warp) {
    constexpr int kPassBytes = kWarps * kWarpSize * 16;
    constexpr int kPasses = kPartBytes / kPassBytes;
    constexpr int kBatch = kPasses % 4 == 0 ? 4 : 3;
    static_assert(kPasses % kBatch == 0);
    const RingParams& ring = p.weight_ring;
    RingCursor stage(ring, Barriers(p, kWeightsFull),
                     SharedBase() + ring.offset + (warp * kWarpSize + Lane()) * 16,
                     ring.stage_bytes, 0);
    const int blocks = work.steps * p.blocks_per_step * (p.weights_stay ? 1 : work.tiles);
#pragma unroll 1
    for (int block = 0; block < blocks; ++block) {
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
      Arrive(stage.barrier + (kLowPartsFull - kWeightsFull) * kMaxStages * 8);
      stage.Step();
      stage.EndRun(1);
    }
  }

  __device__ __forceinline__ void Start(float (&totals)[kCount]) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) totals[i] = block_[i] = cross_[i] = 0;
  }

  // `rows` is an address and `weights` a cursor. Calls `release` when the block before is done.
  template <class Release>
  __device__ __forceinline__ void Add(uint32_t rows, uint32_t weights, float (&totals)[kCount],
                                      Release release) {
    const uint32_t row =
        rows + (threadIdx.x / kWarpSize % kWarpsPerGroup * kWarpRows + Lane() % 16) * kRowBytes;
    const uint32_t run = row + (Lane() / 16 ^ row / kRowBytes % 8) * 16;
    uint4 slices[kSlices];
#pragma unroll
    for (int i = 0; i < kSlices; ++i) slices[i] = LoadMatricesAt(run ^ 32 * i);
    WaitForMultiplies<0>();
    release();
    float high[kSlices][4];
    float low[kSlices][4];
#pragma unroll
    for (int i = 0; i < kSlices; ++i) Split(slices[i], high[i], low[i]);

    const auto at = [&](int offset) { return SwizzledRows(weights + offset / kCursorUnit); };
    BeginMultiplies();
#pragma unroll
    for (int i = 0; i < kSlices; ++i)
      MultiplyRegisters<kColumns>(block_, high[i], at(32 * i), i > 0);
    CommitMultiplies();
#pragma unroll
    for (int i = 0; i < kSlices; ++i) {
      MultiplyRegisters<kColumns>(cross_, low[i], at(32 * i), 1);
      MultiplyRegisters<kColumns>(cross_, high[i], at(kPartBytes + 32 * i), 1);
    }
    CommitMultiplies();

    // The tensor cores round toward zero, so they add only one block's high products at a time. The
    // cross terms are too small for that to matter.
    WaitForMultiplies<1>();
    PinAccumulators(block_);
#pragma unroll
    for (int i = 0; i < kCount; ++i) totals[i] += block_[i];
    PinAccumulators(totals);
  }

  // Follows the wait for all multiplications.
  __device__ __forceinline__ void Finish(float (&totals)[kCount]) {
    PinAccumulators(cross_);
#pragma unroll
    for (int i = 0; i < kCount; ++i) totals[i] = JoinTf32Sums(totals[i], cross_[i]);
  }

 private:
  __device__ __forceinline__ static uint32_t LowPart(uint32_t packed) {
    return __float_as_uint(LowPartOfWeight(packed) * kLowPartScale);
  }

  __device__ __forceinline__ static void Split(uint4 slice, float (&high)[4], float (&low)[4]) {
    const uint32_t words[] = {slice.x, slice.y, slice.z, slice.w};
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const Tf32Parts parts = SplitToTf32(__uint_as_float(words[i]));
      high[i] = parts.high;
      low[i] = parts.low;
    }
    // Or the compiler may finish them after BeginMultiplies.
    PinAccumulators(high);
    PinAccumulators(low);
  }

  float block_[kCount];
  float cross_[kCount];
};

}  // namespace tiercel::cuda::gemm
