#pragma once

#include <cstdint>

#include "dnn/core/problem.h"
#include "dnn/cuda/hopper/launch.h"
#include "dnn/cuda/hopper/shape.h"

// From a Problem to the kernels' own terms.

namespace tiercel::cuda::hopper {

// Where a kernel finds the operands of its epilogue.
struct Bindings {
  Addresses Resolve(const RunArgs& args, const void* weights) const {
    const auto input = [&](int index) { return index >= 0 ? args.inputs[index] : nullptr; };
    return {args.inputs[0], weights, input(bias), input(residual), args.outputs[0]};
  }

  int bias = -1;
  int residual = -1;
};

struct Step {
  Shape shape;
  EpilogueParams epilogue;
  Bindings bindings;
};

// These give the reason to decline, or null.
const char* ReadMatMul(Problem& problem, Step& step);
const char* ReadConv(Problem& problem, Step& step);

// The distance between the rows of input 0, which is copied unless the tensor map can describe it.
int64_t RequireRows(Problem& problem, const Step& step);
// Input 0 as [N, H, W, C].
TensorDesc RequireImage(Problem& problem, const Step& step);

}  // namespace tiercel::cuda::hopper
