#pragma once

#include <cstdint>
#include <optional>

#include "dnn/core/extended_epilogue.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/microkernels.h"

namespace tiercel::cpu {

inline constexpr const char* kUnusualEpilogue = "an epilogue of another form";
// Leaves accumulators as they are.
inline constexpr RegisterEpilogue kNoEpilogue = {nullptr, nullptr, 0, -__builtin_inff(),
                                                 __builtin_inff()};

// A step's extended epilogue, split into what a microkernel applies in registers and what follows
// while the block is in the cache. Rows and columns are those of the whole output, as a matrix.
class FusedEpilogue {
 public:
  // Also makes the output a float32 matrix. Nothing if the epilogue has another form.
  static std::optional<FusedEpilogue> Match(Problem& problem);

  // Between the output's rows.
  int64_t output_stride() const { return output_stride_; }

  // For the block that starts at that row and column.
  RegisterEpilogue InRegisters(const RunArgs& args, int64_t row, int64_t column) const;
  // `block` is the address of the block's first element.
  void Complete(const RunArgs& args, Part rows, Part columns, float* block, int64_t stride) const;
  // Instead of both, for accumulators that no microkernel has finished.
  void ApplyWhole(const RunArgs& args, Part rows, Part columns, float* block, int64_t stride) const;

 private:
  void Apply(const RunArgs& args, Part rows, Part columns, float* block, int64_t stride,
             bool whole) const;

  bool has_function() const {
    return activation_ != nullptr || form_.parametric != ParametricActivation::kNone;
  }
  // Any activation but a clamp.
  void ApplyFunction(float* y, int64_t count) const;

  const Microkernels* simd_ = nullptr;
  ExtendedEpilogue form_;
  int64_t output_stride_ = 0;
  int64_t residual_stride_ = 0;
  ElementLoop activation_ = nullptr;  // Null for none, and for a clamp.
};

}  // namespace tiercel::cpu
