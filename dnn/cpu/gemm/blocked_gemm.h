#pragma once

#include <cstdint>

#include "dnn/core/function_ref.h"
#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/gemm/float_gemm.h"
#include "dnn/cpu/gemm/gemm_grid.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/workspace.h"

// Float GEMMs, block by block. MatMul and Conv share this.

namespace tiercel::cpu {

// Where one GEMM of the batch finds its packed weights and puts its result.
struct GemmPlace {
  const float* panels;
  // Of its first element within the step's output, seen as a matrix.
  int64_t row;
  int64_t column;
};

class BlockedGemm {
 public:
  using FindPlace = FunctionRef<GemmPlace(int64_t batch)>;
  // Sets the members of GemmArgs that describe `a`, for those rows of that GEMM.
  using FindRows = FunctionRef<void(int64_t batch, Part rows, int slot, GemmArgs& gemm)>;

  BlockedGemm(const CpuDevice& device, const FloatGemm& float_gemm, const GemmShape& shape,
              const FusedEpilogue& epilogue);

  int threads() const { return grid_.threads(); }
  int64_t max_rows() const { return grid_.max_rows(); }
  // Each thread's share of `copies`, which holds a block's rows once they are rounded or scaled.
  int64_t copy_floats() const;

  void Run(const RunArgs& args, const Scratch<float>& copies, FindPlace place,
           FindRows find_rows) const;

 private:
  GemmGrid CutIntoBlocks(const CpuDevice& device) const;
  SlicedMatrix Sliced() const;
  // The inner product goes over the whole output once for each slice of K, so that a thread need
  // hold only that slice of its rows. Otherwise there is one.
  void RunSlice(int64_t slice, const RunArgs& args, const Scratch<float>& copies, FindPlace place,
                FindRows find_rows) const;
  // Runs `whole` in blocks along K.
  void Multiply(const GemmArgs& whole) const;

  FloatGemm float_gemm_;
  GemmShape shape_;
  GemmShape words_;  // The same, as the microkernel sees it.
  FusedEpilogue epilogue_;
  // One of these is 1: a part is several whole taps, or a piece of one.
  int64_t taps_at_once_;
  int64_t parts_per_tap_;
  GemmGrid grid_;
};

}  // namespace tiercel::cpu
