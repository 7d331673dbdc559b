#pragma once

#include <cstdint>
#include <optional>

#include "dnn/core/epilogue.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/microkernels.h"

namespace tiercel::cpu {

inline constexpr const char* kUnusualEpilogue = "an epilogue of another form";
// Leaves accumulators as they are.
inline constexpr RegisterEpilogue kNoEpilogue = {nullptr, nullptr, 0, -__builtin_inff(),
                                                 __builtin_inff()};

// A step's standard epilogue, split into what a microkernel applies in registers and what follows
// while the block is in the cache. Rows and columns are those of the whole output, as a matrix.
class FusedEpilogue {
 public:
  // Also makes the output float32. Nothing if the epilogue has another form.
  static std::optional<FusedEpilogue> Match(Problem& problem);

  // For the block that starts at that row and column.
  RegisterEpilogue InRegisters(const RunArgs& args, int64_t row, int64_t column) const;
  // `block` is the address of the block's first element.
  void Complete(const RunArgs& args, Part rows, Part columns, float* block, int64_t stride) const;
  // Instead of both, for accumulators that no microkernel has finished.
  void ApplyWhole(const RunArgs& args, Part rows, Part columns, float* block, int64_t stride) const;

 private:
  void Apply(const RunArgs& args, Part rows, Part columns, float* block, int64_t stride,
             bool whole) const;

  const Microkernels* simd_ = nullptr;
  StandardEpilogue form_;
  int64_t residual_stride_ = 0;
  ElementLoop activation_ = nullptr;  // Null for none, and for a clamp.
};

}  // namespace tiercel::cpu
