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

// X(operator, the name of its algorithm), for each operator that has a kernel.
#define TIERCEL_REFERENCE_KERNELS(X)       \
  X(MapOp, "map")                          \
  X(MatMulOp, "matmul")                    \
  X(BlockMatMulOp, "block_matmul")         \
  X(BlockGatherOp, "block_gather")         \
  X(ExpertMatMulOp, "expert_matmul")       \
  X(ConvOp, "conv")                        \
  X(PoolOp, "pool")                        \
  X(AttentionOp, "attention")              \
  X(PackedAttentionOp, "packed_attention") \
  X(PagedAttentionOp, "paged_attention")   \
  X(AppendPagesOp, "append_pages")         \
  X(RecurrentOp, "recurrent")              \
  X(ReduceOp, "reduce")                    \
  X(SoftmaxOp, "softmax")                  \
  X(NormOp, "norm")                        \
  X(GroupNormOp, "group_norm")             \
  X(PadOp, "pad")                          \
  X(GatherOp, "gather")                    \
  X(ResampleOp, "resample")                \
  X(IotaOp, "iota")                        \
  X(NonZeroOp, "nonzero")                  \
  X(LocalConvOp, "local_conv")             \
  X(ScanOp, "scan")                        \
  X(TopKOp, "top_k")                       \
  X(ScatterOp, "scatter")                  \
  X(LookupOp, "lookup")                    \
  X(BitCastOp, "bit_cast")                 \
  X(RoiPoolOp, "roi_pool")                 \
  X(NmsOp, "nms")                          \
  X(DftOp, "dft")                          \
  X(DetOp, "det")                          \
  X(RandomOp, "random")                    \
  X(TreesOp, "trees")

#define TIERCEL_DECLARE_COMPUTE(Parameters, name) \
  Status Compute(const Parameters& op, const Call& call);
TIERCEL_REFERENCE_KERNELS(TIERCEL_DECLARE_COMPUTE)
#undef TIERCEL_DECLARE_COMPUTE

// For the kernels that need one. The tensors have no data yet.
size_t WorkspaceBytes(const AttentionOp& op, const Call& call);
size_t WorkspaceBytes(const PackedAttentionOp& op, const Call& call);
size_t WorkspaceBytes(const PagedAttentionOp& op, const Call& call);
size_t WorkspaceBytes(const RecurrentOp& op, const Call& call);
size_t WorkspaceBytes(const TopKOp& op, const Call& call);
size_t WorkspaceBytes(const RoiPoolOp& op, const Call& call);
size_t WorkspaceBytes(const NmsOp& op, const Call& call);
size_t WorkspaceBytes(const DftOp& op, const Call& call);
size_t WorkspaceBytes(const DetOp& op, const Call& call);
size_t WorkspaceBytes(const TreesOp& op, const Call& call);

}  // namespace tiercel::reference
