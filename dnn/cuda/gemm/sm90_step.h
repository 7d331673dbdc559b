#pragma once

#include <cstdint>

#include "dnn/core/problem.h"
#include "dnn/cuda/gemm/sm90_launch.h"
#include "dnn/cuda/gemm/sm90_quantized_epilogue.h"
#include "dnn/cuda/gemm/sm90_shape.h"

// From a Problem to the kernels' own terms.

namespace tiercel::cuda::gemm {

// Where a kernel finds its operands.
struct GemmBindings {
  GemmAddresses Resolve(const RunArgs& args) const {
    return {.input = args.inputs[0],
            .weights = weights,
            .bias = bias >= 0 ? args.inputs[bias] : packed_bias,
            .residual = residual >= 0 ? args.inputs[residual] : nullptr,
            .output = args.outputs[0],
            // Steps take turns, so that each starts on the rows that the last one left in L2.
            .backward = args.step % 2 != 0};
  }

  int bias = -1;
  int residual = -1;
  const void* weights = nullptr;
  const void* packed_bias = nullptr;
};

struct GemmStep {
  GemmShape shape;
  EpilogueParams epilogue;
  GemmBindings bindings;
  QuantizedEpilogue quantized;  // Only for 8-bit operands.
};

// These give the reason to decline, or null.
const char* ReadMatMul(Problem& problem, GemmStep& step);
const char* ReadConv(Problem& problem, GemmStep& step);

// The distance between the rows of input 0, which is copied unless the tensor map can describe it.
int64_t RequireTmaRows(Problem& problem, const GemmStep& step);
// Input 0 as [N, H, W, C]. The planes of a volume lie one below the other.
TensorDesc RequireImage(Problem& problem, const GemmStep& step);

}  // namespace tiercel::cuda::gemm
