#pragma once

#include <cstdint>
#include <optional>

#include "dnn/core/epilogue.h"
#include "dnn/core/inline_vector.h"
#include "dnn/core/problem.h"
#include "dnn/cuda/gemm/sm90_quantized_params.h"
#include "dnn/cuda/quantization/matcher.h"

// The epilogues of quantized GEMMs that the 8-bit kernels fuse: those of a statically quantized
// model, whose scales and zero points are constants.

namespace tiercel::cuda::gemm {

struct QuantizedEpilogue {
  // From the last to the first. Together they come to a scale and a bias.
  InlineVector<Term, 8> terms;
  QuantizedParams params;
  StandardEpilogue rest;  // Only its residual and activation.
};

std::optional<QuantizedEpilogue> MatchQuantizedEpilogue(const Problem& problem);

// The columns' biases, then from params.scales_offset on their scales, on the device.
Result<const void*> PackColumnTerms(Problem& problem, const QuantizedEpilogue& epilogue);

}  // namespace tiercel::cuda::gemm
