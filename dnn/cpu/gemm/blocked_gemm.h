#pragma once

#include <cstdint>

#include "dnn/core/function_ref.h"
#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/gemm/gemm_grid.h"
#include "dnn/cpu/gemm/multiplier.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/workspace.h"

// Float matrix products, block by block. MatMul and Conv share this.

namespace tiercel::cpu {

// Where one product finds its packed weights and puts its result.
struct GemmPlace {
  const float* panels;
  // Of its first element within the step's output, seen as a matrix.
  int64_t row;
  int64_t column;
};

class BlockedGemm {
 public:
  BlockedGemm(const CpuDevice& device, const Multiplier& multiplier, const GemmShape& shape,
              const FusedEpilogue& epilogue, int64_t output_stride);

  int threads() const { return grid_.threads(); }
  int64_t most_rows() const { return grid_.most_rows(); }
  // Each thread's share of `rounded`.
  int64_t rounded_words() const {
    return multiplier_.RoundedWords(most_rows(), shape_.taps * shape_.depth);
  }

  // `find_rows` sets the members of GemmArgs that describe `a`, for those rows of that product.
  void Run(const RunArgs& args, const Scratch<float>& rounded,
           FunctionRef<GemmPlace(int64_t product)> place,
           FunctionRef<void(int64_t product, Part rows, int slot, GemmArgs& gemm)> find_rows) const;

 private:
  GemmGrid CutIntoBlocks(const CpuDevice& device) const;
  // Runs `whole` in parts of its depth. `next` is the weights that will be wanted afterwards.
  void Multiply(const GemmArgs& whole, const float* next) const;

  Multiplier multiplier_;
  GemmShape shape_;
  GemmShape words_;  // The same, as the microkernel sees it.
  FusedEpilogue epilogue_;
  int64_t output_stride_;
  // One of these is 1: a part is several whole taps, or a piece of one.
  int64_t taps_at_once_;
  int64_t parts_per_tap_;
  GemmGrid grid_;
};

}  // namespace tiercel::cpu
