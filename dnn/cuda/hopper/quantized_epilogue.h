#pragma once

#include <cstdint>
#include <optional>

#include "dnn/core/epilogue.h"
#include "dnn/core/inline_vector.h"
#include "dnn/core/problem.h"
#include "dnn/cuda/hopper/quantized_params.h"

// The epilogues of integer products that the 8-bit kernels fuse: those of a statically quantised
// model, whose scales and zero points are constants.

namespace tiercel::cuda::hopper {

struct QuantizedEpilogue {
  // Adds, subtracts or multiplies by a number, or by an operand with an element for each column.
  struct Term {
    Opcode opcode = Opcode::kAdd;
    double number = 0;
    int operand = -1;
  };

  // From the last to the first. Together they come to a scale and a bias.
  InlineVector<Term, 6> terms;
  QuantizedParams params;
  StandardEpilogue rest;  // Only its residual and activation.
};

std::optional<QuantizedEpilogue> MatchQuantizedEpilogue(const Problem& problem);

// The columns' biases, then from params.scales_offset on their scales, on the device.
Result<const void*> PackColumnTerms(Problem& problem, const QuantizedEpilogue& epilogue);

}  // namespace tiercel::cuda::hopper
