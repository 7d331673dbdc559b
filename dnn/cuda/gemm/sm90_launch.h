#pragma once

#include <algorithm>
#include <cstdint>

#include "dnn/core/dtype.h"
#include "dnn/core/extended_epilogue.h"
#include "dnn/cuda/gemm/sm90_params.h"
#include "dnn/cuda/gemm/sm90_quantized_params.h"
#include "dnn/cuda/gemm/sm90_schedule.h"
#include "dnn/cuda/runtime/launch_config.h"

// What the launches of the GEMM and the stem have in common.

namespace tiercel::cuda::gemm {

// On the device, and 16-byte aligned, except for a stem's input.
struct GemmAddresses {
  const void* input = nullptr;
  const void* weights = nullptr;  // Packed.
  const void* bias = nullptr;     // Float32, or null.
  const void* residual = nullptr;
  void* output = nullptr;
  bool backward = false;  // Start with the last rows.
};

inline Machine MachineOf(const DeviceLimits& limits) {
  return {limits.multiprocessors, static_cast<int>(limits.opt_in_shared_bytes),
          limits.max_cluster_blocks};
}

// The epilogue as the kernels take it, without its addresses, for dense operands.
EpilogueParams DescribeEpilogue(const StandardEpilogue& epilogue, int columns,
                                int64_t residual_rows, DType output_type);
// Adds the epilogue's parametric activation, if it has one, to such a description.
void DescribeParametric(const ExtendedEpilogue& epilogue, EpilogueParams& params);

inline void Bind(const GemmAddresses& addresses, const QuantizedParams& quantized,
                 EpilogueParams& epilogue) {
  const bool biased = addresses.bias != nullptr;
  epilogue.bias = static_cast<const float*>(biased ? addresses.bias : addresses.weights);
  epilogue.bias_columns = biased ? std::max(epilogue.columns, 2 * quantized.scales_offset) : 0;
  epilogue.residual = addresses.residual;
  epilogue.output = addresses.output;
}

}  // namespace tiercel::cuda::gemm
