#pragma once

#include <cstdint>
#include <type_traits>

#include "dnn/cuda/device/sm90_ptx.cuh"
#include "dnn/cuda/gemm/sm90_params.h"
#include "dnn/cuda/gemm/sm90_pipeline.cuh"
#include "dnn/cuda/gemm/sm90_wgmma.cuh"

namespace tiercel::cuda::gemm {

// Only the float32 module has and defines it: see sm90_float32_products.cuh.
template <int kColumns>
class Float32Products;

// One warp group's multiplications for one tile.
//
// A stage is released when the multiplications after its own have begun. Lane r tells sharer r of
// the weights, and lane 16 + r that of the activations, so that one instruction does all.
template <int kRowBlocks, int kColumns>
class MainLoop {
 public:
  using Accumulators = Accumulator[kRowBlocks * kColumns / 2];

  // For the block's tile number `ordinal`, from its row `first_row` on.
  __device__ MainLoop(const GemmParams& p, const Work& work, int ordinal, int first_row)
      : p_(p),
        steps_(work.steps),
        activations_(Reader(p.activation_ring, kActivationsFull, first_row,
                            ordinal * (steps_ + p.residual_boxes))),
        weights_(Reader(p.weight_ring, kWeightsReady, 0,
                        p.weights_stay ? 0 : ordinal * steps_ * p.blocks_per_step)),
        held_(InBlock(IdleBarrier(p), work.rank)) {
    const int sharers = ForWeights() ? p.weight_ring.sharers : p.activation_ring.sharers;
    signals_ = Lane() % 16 < sharers;
    to_empty_ = InBlock(SharedBase(), sharers > 1 && signals_ ? Lane() % 16 : work.rank) -
                SharedBase() + kEmptyBarrierDistance;
    if (ForWeights()) to_empty_ -= (kWeightsReady - kWeightsFull) * kMaxStages * 8;
  }

  // Returns once the last multiplication is under way.
  __device__ __forceinline__ void Start(Accumulators& acc) {
    if constexpr (kFloat32) products_.Start(acc);
    if constexpr (kFloat8) {
      MultiplyInStretches(acc);
    } else if ((kIntegers || SkipsHalfRows(kRowBlocks, kColumns)) && p_.half_rows) {
      MultiplyAll<kRowBytes / 2>(acc);
    } else {
      MultiplyAll<kRowBytes>(acc);
    }
  }

  __device__ __forceinline__ void Finish(Accumulators& acc) {
    WaitForMultiplies<0>();
    PinAccumulators(acc);
    ArriveIf(signals_, held_);
    if constexpr (kFloat32) products_.Finish(acc);
    if (kFloat8 && steps_ > kFloat8Stretch) {
#pragma unroll
      for (int i = 0; i < kTotals; ++i) acc[i] += totals_[i];
    }
  }

  // Follows Start.
  __device__ __forceinline__ void WaitForResidual() const {
    RingCursor box = activations_;
#pragma unroll 1
    for (int i = 0; i < p_.residual_boxes; ++i) {
      Wait(box.barrier, box.lap & 1);
      box.Step();
      box.EndRun(1);
    }
  }

  // Follows Finish. Calls `read` with the address of this group's rows in the residual's next box.
  template <class Read>
  __device__ __forceinline__ void ReadResidual(Read read) {
    Wait(activations_.barrier, activations_.lap & 1);
    read(AddressOf(activations_.data));
    // Or TMA may overwrite what a load has yet to read.
    FenceForAsyncUnits();
    __syncwarp();
    ArriveIf(signals_ && !ForWeights(), activations_.barrier + to_empty_);
    activations_.Step();
    activations_.EndRun(1);
  }

 private:
  static constexpr int kTotals = kFloat8 ? kRowBlocks * kColumns / 2 : 1;
  static constexpr BarrierSet kWeightsReady = kFloat32 ? kLowPartsFull : kWeightsFull;
  struct Nothing {};

  __device__ static uint32_t AddressOf(uint32_t cursor) {
    return SharedBase() + (cursor - MatrixCursor(SharedBase())) * kCursorUnit;
  }
  __device__ static bool ForWeights() { return Lane() < 16; }
  __device__ RingCursor Reader(const RingParams& ring, BarrierSet set, int row, int first) const {
    return {ring, Barriers(p_, set), MatrixCursor(SharedBase() + ring.offset + row * kRowBytes),
            static_cast<uint32_t>(ring.stage_bytes) / kCursorUnit, first};
  }

  template <int kBytes>
  __device__ __forceinline__ void MultiplyAll(Accumulators& acc) {
    if (p_.blocks_per_step == 1) {
      MultiplyRows<kBytes>(steps_, acc);
    } else {
      MultiplyPatches<kBytes>(acc);
    }
  }

  // The float8 tensor cores cut their accumulators to 14 bits, so those of a long reduction move to
  // true float32 totals now and then.
  __device__ __forceinline__ void MultiplyInStretches(Accumulators& acc) {
#pragma unroll 1
    for (int left = steps_;; left -= kFloat8Stretch) {
      MultiplyRows<kRowBytes>(min(left, kFloat8Stretch), acc);
      if (left <= kFloat8Stretch) return;
      WaitForMultiplies<0>();
      PinAccumulators(acc);
#pragma unroll
      for (int i = 0; i < kTotals; ++i) totals_[i] += acc[i];
      accumulate_ = 0;
    }
  }

  // Takes the first kBytes of each row. Once the block before this one is done, the lanes with
  // `signals` release it.
  template <int kBytes>
  __device__ __forceinline__ void MultiplyBlock(uint32_t rows, bool signals, Accumulators& acc) {
    if constexpr (kFloat32) {
      products_.Add(AddressOf(rows), weights_.data, acc, [&] { ArriveIf(signals, held_); });
      return weights_.Step();
    }
    BeginMultiplies();
#pragma unroll
    for (int offset = 0; offset < kBytes; offset += 32) {
#pragma unroll
      for (int block = 0; block < kRowBlocks; ++block) {
        Multiply<kColumns>(
            acc + block * kColumns / 2,
            SwizzledRows(rows + (block * kBlockRows * kRowBytes + offset) / kCursorUnit),
            SwizzledRows(weights_.data + offset / kCursorUnit), offset > 0 ? 1 : accumulate_);
      }
    }
    CommitMultiplies();
    accumulate_ = 1;
    weights_.Step();
    WaitForMultiplies<1>();
    ArriveIf(signals, held_);
  }

  template <int kBytes>
  __device__ __forceinline__ void MultiplyRows(int steps, Accumulators& acc) {
#pragma unroll 1
    do {
      const int run = min(steps, min(activations_.left, weights_.left));
      uint32_t next = (ForWeights() ? weights_.barrier : activations_.barrier) + to_empty_;
      const uint32_t end = weights_.barrier + 8 * run;
#pragma unroll 1
      do {
        WaitForBoth(weights_.barrier, weights_.lap & 1, activations_.barrier, activations_.lap & 1);
        MultiplyBlock<kBytes>(activations_.data, signals_, acc);
        activations_.Step();
        held_ = next;
        next += 8;
      } while (weights_.barrier != end);
      activations_.EndRun(run);
      weights_.EndRun(run);
      steps -= run;
    } while (steps > 0);
  }

  // In a patch, each tap is the same matrix, some rows further on.
  template <int kBytes>
  __device__ __forceinline__ void MultiplyPatches(Accumulators& acc) {
    constexpr int kRowStep = kRowBytes / kCursorUnit;
    const PixelGrid& grid = p_.grid;
    const int tap_step = grid.dilation_x * kRowStep;
    const int line_step = grid.dilation_y * grid.width.value * kRowStep;
    // The activations' lanes signal only at the start of a patch.
    const bool signals_taps = signals_ && ForWeights();
    int steps = steps_;
#pragma unroll 1
    do {
      Wait(activations_.barrier, activations_.lap & 1);
      bool signals = signals_;
      uint32_t line = activations_.data;
      uint32_t rows = line;
      int line_taps = grid.kernel_width.value;
      int taps = p_.blocks_per_step;
#pragma unroll 1
      do {
        const int run = min(taps, weights_.left);
        const uint32_t end = weights_.barrier + 8 * run;
#pragma unroll 1
        do {
          const uint32_t next = weights_.barrier + to_empty_;
          Wait(weights_.barrier, weights_.lap & 1);
          MultiplyBlock<kBytes>(rows, signals, acc);
          held_ = next;
          signals = signals_taps;
          const bool ends_line = --line_taps == 0;
          line += ends_line ? line_step : 0;
          rows = ends_line ? line : rows + tap_step;
          line_taps = ends_line ? grid.kernel_width.value : line_taps;
        } while (weights_.barrier != end);
        weights_.EndRun(run);
        taps -= run;
      } while (taps > 0);
      if (!ForWeights()) held_ = activations_.barrier + to_empty_;
      activations_.Step();
      activations_.EndRun(1);
    } while (--steps > 0);
  }

  const GemmParams& p_;
  const int steps_;
  RingCursor activations_;
  RingCursor weights_;
  uint32_t held_;  // The empty barrier that this lane signals next.
  uint32_t to_empty_;
  bool signals_;
  int accumulate_ = 0;
  Accumulator totals_[kTotals] = {};
  std::conditional_t<kFloat32, Float32Products<kColumns>, Nothing> products_;
};

}  // namespace tiercel::cuda::gemm
