#pragma once

#include <cstdint>
#include <optional>

#include "dnn/core/epilogue.h"
#include "dnn/core/inline_vector.h"
#include "dnn/core/problem.h"
#include "dnn/core/step_program.h"
#include "dnn/cuda/gemm/sm90_quantized_params.h"

// The epilogues of quantized GEMMs that the 8-bit kernels fuse: those of a statically quantized
// model, whose scales and zero points are constants.

namespace tiercel::cuda::gemm {

// Adds, subtracts or multiplies by a number, or by a constant with an element for each column.
struct ColumnTerm {
  Opcode opcode = Opcode::kAdd;
  Term value;
};

struct QuantizedEpilogue {
  // In order. Together they come to a scale and a bias.
  InlineVector<ColumnTerm, 8> terms;
  QuantizedParams params;
  StandardEpilogue rest;  // Only its residual and activation.
};

std::optional<QuantizedEpilogue> MatchQuantizedEpilogue(const Problem& problem);

// The columns' biases, then from params.scales_offset on their scales, on the device.
Result<const void*> PackColumnTerms(Problem& problem, const QuantizedEpilogue& epilogue);

}  // namespace tiercel::cuda::gemm
