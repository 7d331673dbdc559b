#include "dnn/vulkan/algorithms.h"

#include <algorithm>

#include "dnn/vulkan/attention/algorithms.h"
#include "dnn/vulkan/conv/algorithms.h"
#include "dnn/vulkan/elementwise/algorithms.h"
#include "dnn/vulkan/first_use.h"
#include "dnn/vulkan/gemm/algorithms.h"
#include "dnn/vulkan/indexing/algorithms.h"
#include "dnn/vulkan/recurrent/algorithms.h"
#include "dnn/vulkan/reduce/algorithms.h"

namespace tiercel::vulkan {
namespace {

bool HasOtherTypes(const Problem& problem) {
  const auto other = [](DType type) {
    return type == DType::kFloat64 || IsNarrow(type) || IsOpaque(type);
  };
  const auto other_operand = [&](const Operand& operand) { return other(operand.desc.type); };
  const auto* map = std::get_if<MapOp>(&problem.op());
  const ScalarProgram* program = map != nullptr ? &map->program : EpilogueOf(problem.op());
  return std::ranges::any_of(problem.inputs(), other_operand) ||
         std::ranges::any_of(problem.outputs(), other_operand) ||
         (program != nullptr && std::ranges::any_of(*program, other, &Instruction::type));
}

template <Prepared (*kPrepare)(Problem&)>
Prepared OnShaderTypes(Problem& problem) {
  return HasOtherTypes(problem) ? Decline("this type") : kPrepare(problem);
}

constexpr Algorithm kAlgorithms[] = {
    {"map", MapOp::kId, OnShaderTypes<PrepareMap>},
    {"iota", IotaOp::kId, OnShaderTypes<PrepareIota>},
    {"matmul.few_rows", MatMulOp::kId, OnShaderTypes<PrepareFewRows>},
    {"matmul.matrices", MatMulOp::kId, OnShaderTypes<PrepareMatrixTiles>},
    {"matmul.tiles", MatMulOp::kId, OnShaderTypes<PreparePlainTiles>},
    {"block_matmul.few_rows", BlockMatMulOp::kId, OnShaderTypes<PrepareFewRows>},
    {"block_matmul.matrices", BlockMatMulOp::kId, OnShaderTypes<PrepareMatrixTiles>},
    {"block_matmul.tiles", BlockMatMulOp::kId, OnShaderTypes<PreparePlainTiles>},
    {"block_gather", BlockGatherOp::kId, OnShaderTypes<PrepareBlockGather>},
    {"conv.depthwise", ConvOp::kId, OnShaderTypes<PrepareDepthwise>},
    {"conv.few_rows", ConvOp::kId, OnShaderTypes<PrepareFewRows>},
    {"conv.matrices", ConvOp::kId, OnShaderTypes<PrepareMatrixTiles>},
    {"conv.tiles", ConvOp::kId, OnShaderTypes<PreparePlainTiles>},
    {"recurrent", RecurrentOp::kId, OnShaderTypes<PrepareRecurrent>},
    {"pool", PoolOp::kId, OnShaderTypes<PreparePool>},
    {"attention", AttentionOp::kId, OnShaderTypes<PrepareAttention>},
    {"packed_attention", PackedAttentionOp::kId, OnShaderTypes<PreparePackedAttention>},
    {"paged_attention", PagedAttentionOp::kId, OnShaderTypes<PreparePagedAttention>},
    {"append_pages", AppendPagesOp::kId, OnShaderTypes<PrepareAppendPages>},
    {"reduce", ReduceOp::kId, OnShaderTypes<PrepareReduce>},
    {"softmax", SoftmaxOp::kId, OnShaderTypes<PrepareSoftmax>},
    {"norm", NormOp::kId, OnShaderTypes<PrepareNorm>},
    {"group_norm", GroupNormOp::kId, OnShaderTypes<PrepareGroupNorm>},
    {"scan", ScanOp::kId, OnShaderTypes<PrepareScan>},
    {"top_k.one", TopKOp::kId, OnShaderTypes<PrepareTop1>},
    {"gather", GatherOp::kId, OnShaderTypes<PrepareGather>},
    {"resample", ResampleOp::kId, OnShaderTypes<PrepareResample>, kOutputGaps},
    {"pad", PadOp::kId, OnShaderTypes<PreparePad>},
};

}  // namespace

std::span<const Algorithm> AllAlgorithms() { return kAlgorithms; }

Result<Owned<VulkanDevice>> OpenDevice(int ordinal, Allocator& host) {
  const auto configure = [](const Limits& limits) { return Settings::FromEnvironment(limits); };
  TIERCEL_ASSIGN(Owned<VulkanDevice> device,
                 VulkanDevice::Open(ordinal, configure, kAlgorithms, host));
  TIERCEL_TRY(CheckFirstUse(*device));
  return device;
}

}  // namespace tiercel::vulkan
