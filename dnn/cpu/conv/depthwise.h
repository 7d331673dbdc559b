#pragma once

#include <cstdint>

#include "dnn/core/function_ref.h"
#include "dnn/cpu/conv/conv_weights.h"
#include "dnn/cpu/epilogue/fused_epilogue.h"

namespace tiercel::cpu {

// One output row. `line` counts the output rows of all images; `input_row` takes a row of the same
// image. `weights` is [taps, channels].
void DepthwiseLine(const Microkernels& simd, const WindowShape& shape, const float* weights,
                   int64_t line, FunctionRef<const float*(int64_t row)> input_row,
                   const RegisterEpilogue& epilogue, float* output);

// A float32 depthwise Conv, computed one output row at a time.
struct DepthwiseRows {
  // Null, or the reason that a Conv is not one that this serves.
  static const char* WhyNot(const WindowShape& shape);

  // DepthwiseLine and the whole epilogue. `packed` is what `weights` gave for this run.
  void Compute(const RunArgs& args, const float* packed, int64_t line,
               FunctionRef<const float*(int64_t row)> input_row, float* output) const;

  const Microkernels& simd;
  WindowShape shape;
  DepthwiseWeights weights;
  FusedEpilogue epilogue;
};

}  // namespace tiercel::cpu
