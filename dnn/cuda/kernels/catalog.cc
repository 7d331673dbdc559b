#include "dnn/cuda/kernels/catalog.h"

#include "dnn/core/groups.h"
#include "dnn/cuda/kernels/attention.h"
#include "dnn/cuda/kernels/block.h"
#include "dnn/cuda/kernels/group_attention.h"
#include "dnn/cuda/kernels/includes.h"
#include "dnn/cuda/kernels/norm.h"
#include "dnn/cuda/kernels/pixel_sum.h"
#include "dnn/cuda/kernels/window.h"

namespace tiercel::cuda::kernels {
namespace {

constexpr Offer<Algorithm> kAlgorithms[] = {
    {kHopperFamily, {"attention.wgmma", AttentionOp::kId, PrepareGroupAttention}},
    {kMmaFamily, {"attention.mma", AttentionOp::kId, PrepareMmaAttention}},
    {kSimtFamily, {"attention.simt", AttentionOp::kId, PrepareSimtAttention}},
    {kMmaFamily, {"conv.depthwise_mma", ConvOp::kId, PrepareDepthwiseMma}},
    {kSimtFamily, {"conv.depthwise", ConvOp::kId, PrepareDepthwise}},
    {kSimtFamily, {"norm.registers", NormOp::kId, PrepareRowNorm}},
    {kSimtFamily, {"pool.planes", PoolOp::kId, PreparePool}},
    {kSimtFamily, {"reduce.pixels", ReduceOp::kId, PreparePixelSum}},
};

constexpr Offer<GroupAlgorithm> kGroupAlgorithms[] = {
    {kMmaFamily, {"block.inverted_residual", GroupKind::kInvertedResidual, PrepareBlock}},
    {kMmaFamily, {"block.separable", GroupKind::kDepthwisePointwise, PrepareBlock}},
    {kHopperFamily,
     {"attention.wgmma_to_8_bits", GroupKind::kQuantizedResult, PrepareQuantizingAttention}},
    {kSimtFamily, {"norm.to_8_bits", GroupKind::kQuantizedResult, PrepareQuantizingNorm}},
    {kSimtFamily,
     {"norm.with_8_bit_copy", GroupKind::kQuantizedCopy, PrepareNormWithQuantizedCopy}},
};

}  // namespace

constinit const Catalog kCatalog = {
    .algorithms = kAlgorithms, .group_algorithms = kGroupAlgorithms, .includes = kKernelIncludes};

}  // namespace tiercel::cuda::kernels
