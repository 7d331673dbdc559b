#pragma once

#include <span>

#include "dnn/core/interrupt.h"
#include "dnn/core/ops.h"
#include "dnn/core/status.h"
#include "dnn/reference/tensor.h"

namespace tiercel::reference {

// A step that has passed its shape rule.
struct Call {
  std::span<Tensor> inputs;
  std::span<Tensor> outputs;
  void* workspace = nullptr;
  uint64_t serial = 0;  // As in RunArgs.
};

Status Compute(const MapOp& op, const Call& call);
Status Compute(const MatMulOp& op, const Call& call);
Status Compute(const BlockMatMulOp& op, const Call& call);
Status Compute(const ConvOp& op, const Call& call);
Status Compute(const LocalConvOp& op, const Call& call);
Status Compute(const PoolOp& op, const Call& call);
Status Compute(const AttentionOp& op, const Call& call);
Status Compute(const ReduceOp& op, const Call& call);
Status Compute(const SoftmaxOp& op, const Call& call);
Status Compute(const NormOp& op, const Call& call);
Status Compute(const PadOp& op, const Call& call);
Status Compute(const GatherOp& op, const Call& call);
Status Compute(const IotaOp& op, const Call& call);
Status Compute(const NonZeroOp& op, const Call& call);
Status Compute(const ScanOp& op, const Call& call);
Status Compute(const TopKOp& op, const Call& call);
Status Compute(const ScatterOp& op, const Call& call);
Status Compute(const LookupOp& op, const Call& call);
Status Compute(const BitCastOp& op, const Call& call);
Status Compute(const RoiPoolOp& op, const Call& call);
Status Compute(const SuppressOp& op, const Call& call);
Status Compute(const DftOp& op, const Call& call);
Status Compute(const DetOp& op, const Call& call);
Status Compute(const RandomOp& op, const Call& call);
Status Compute(const TreesOp& op, const Call& call);

// For the kernels that need one. The tensors have no data yet.
size_t WorkspaceBytes(const AttentionOp& op, const Call& call);
size_t WorkspaceBytes(const TopKOp& op, const Call& call);
size_t WorkspaceBytes(const RoiPoolOp& op, const Call& call);
size_t WorkspaceBytes(const SuppressOp& op, const Call& call);
size_t WorkspaceBytes(const DftOp& op, const Call& call);
size_t WorkspaceBytes(const DetOp& op, const Call& call);
size_t WorkspaceBytes(const TreesOp& op, const Call& call);

}  // namespace tiercel::reference
