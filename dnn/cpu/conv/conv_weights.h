#pragma once

#include "dnn/cpu/gemm/gemm_grid.h"
#include "dnn/cpu/gemm/panels.h"
#include "dnn/cpu/runtime/window_shape.h"

namespace tiercel::cpu {

// A Conv as one GEMM for each group.
inline GemmShape GemmShapeOf(const WindowShape& shape) {
  return {shape.groups, shape.output_pixels(), shape.filters / shape.groups, shape.taps(),
          shape.channels / shape.groups};
}

// A Conv's weights as one [taps * channels, filters] matrix for each group.
Result<PackedMatrices> PackFilters(Problem& problem, const WindowShape& shape,
                                   std::optional<FloatGemm> float_gemm = {});

// A depthwise Conv's weights as [taps, channels], made once if constant and else on each run.
class DepthwiseWeights {
 public:
  static Result<DepthwiseWeights> Prepare(Problem& problem, const WindowShape& shape);

  int64_t scratch_floats() const { return constant_ != nullptr ? 0 : taps_ * channels_; }
  const float* Get(const RunArgs& args, float* scratch) const;

 private:
  void Pack(const void* data, DType type, void* packed) const;

  int64_t taps_ = 0;
  int64_t channels_ = 0;
  const float* constant_ = nullptr;
};

}  // namespace tiercel::cpu
