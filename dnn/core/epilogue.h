#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "dnn/core/problem.h"

// Running the epilogue of a MatMul or Conv.
//
// An algorithm fuses the common form and declines the rest. When every algorithm of a device has
// declined a step with an epilogue, the planner asks again for the bare operator, with an output of
// AccumulatorType, and runs the epilogue as a following Map.

namespace tiercel {

enum class Activation : uint8_t {
  kNone,
  kClamp,  // min(max(x, low), high), which covers ReLU. NaN stays NaN.
  kGelu,
  kGeluTanh,
  kSilu,
  kHardSwish,
  kSigmoid,
  kTanh,
};

// kNone for an opcode that is no activation, and for Min and Max.
Activation ActivationOf(Opcode opcode);

// activation(x * scale + bias + residual), or activation(x * scale + bias) + residual, of the
// accumulator x, in float32, stored in whatever float type the output has.
struct StandardEpilogue {
  float scale = 1;
  // Indices among the step's inputs, or -1. The bias is a constant, since a kernel may start its
  // accumulators from it, with one element for each of the output's last dimension. The residual
  // has that last dimension too, and broadcasts to the output: compare their element counts before
  // assuming more. Either may be a view, of any float type but float64.
  int bias = -1;
  int residual = -1;
  bool residual_after_activation = false;
  Activation activation = Activation::kNone;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

// The step's epilogue in that form, if it has it. No epilogue on floats has it too.
std::optional<StandardEpilogue> MatchStandardEpilogue(const Problem& problem);

}  // namespace tiercel
