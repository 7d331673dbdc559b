#pragma once

#include <span>

#include "dnn/core/ops.h"
#include "dnn/core/status.h"
#include "dnn/reference/tensor.h"

namespace tiercel::reference {

// A step that has passed its shape rule.
struct Call {
  std::span<Tensor> inputs;
  std::span<Tensor> outputs;
  void* workspace = nullptr;
};

Status Compute(const MapOp& op, const Call& call);
Status Compute(const MatMulOp& op, const Call& call);
Status Compute(const ConvOp& op, const Call& call);
Status Compute(const PoolOp& op, const Call& call);
// The workspace holds a double for each key.
Status Compute(const AttentionOp& op, const Call& call);
Status Compute(const ReduceOp& op, const Call& call);
Status Compute(const SoftmaxOp& op, const Call& call);
Status Compute(const NormOp& op, const Call& call);
Status Compute(const PadOp& op, const Call& call);
Status Compute(const GatherOp& op, const Call& call);
Status Compute(const IotaOp& op, const Call& call);
Status Compute(const NonZeroOp& op, const Call& call);

}  // namespace tiercel::reference
