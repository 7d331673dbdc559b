#pragma once

#include <cstdint>

#include "dnn/cuda/attention/params.h"
#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::attention {

// An Attention step in the terms of params.h.
struct AttentionStep {
  // Why no kernel, or none on tensor cores, serves the step; or null.
  static const char* WhyUnsupported(const Problem& problem);
  static const char* WhyTensorCoreUnsupported(const Problem& problem, int max_head_size);

  // Only for a step that is supported.
  explicit AttentionStep(Problem& problem);

  int rows() const { return queries * group; }
  int64_t Blocks(int block_rows) const { return batch * key_heads * CeilDiv(rows(), block_rows); }
  MaskKind mask_kind() const;
  const DeviceLimits& limits() const { return problem.device<CudaDevice>().limits(); }

  // Makes q, k and v rows of the compute type that are aligned to 16 bytes.
  void RequireAlignedRows() const;
  AttentionParams Params(int block_rows) const;
  // What every kernel is compiled for. It holds no length, so a new one needs no new kernel.
  void Describe(KernelBuilder& builder) const;

  // Whether that differs from the last step that asked on this device. The layers of a model share
  // their kernels, so only the first needs to look up those that it will not run yet.
  Result<bool> IsUnlikeTheLast() const;

  Problem& problem;
  int64_t batch;
  int queries;
  int keys;
  int key_heads;
  int group;
  int head_size;
  int value_size;
};

}  // namespace tiercel::cuda::attention
