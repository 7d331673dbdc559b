#include "dnn/cpu/algorithms.h"

#include "dnn/core/groups.h"
#include "dnn/cpu/attention/algorithms.h"
#include "dnn/cpu/conv/algorithms.h"
#include "dnn/cpu/elementwise/algorithms.h"
#include "dnn/cpu/fourier/algorithms.h"
#include "dnn/cpu/gemm/algorithms.h"
#include "dnn/cpu/indexing/algorithms.h"
#include "dnn/cpu/norm/algorithms.h"
#include "dnn/cpu/pool/algorithms.h"
#include "dnn/cpu/recurrent/algorithms.h"
#include "dnn/cpu/reduce/algorithms.h"
#include "dnn/cpu/trees/algorithms.h"
#include "dnn/platform/process.h"
#include "dnn/platform/processor.h"
#include "dnn/selection/selection.h"

namespace tiercel::cpu {
namespace {

constexpr Algorithm kAlgorithms[] = {
    {"map.copy", MapOp::kId, PrepareCopy, kNarrowTypes},
    {"map.tiled", MapOp::kId, PrepareMap, kNarrowTypes},
    {"matmul.few_rows", MatMulOp::kId, PrepareGemv},
    {"matmul.narrow", MatMulOp::kId, PrepareNarrowMatMul},
    {"matmul.packed", MatMulOp::kId, PrepareMatMul, kOutputGaps},
    {"matmul.int8", MatMulOp::kId, PrepareIntegerMatMul, kOutputGaps},
#ifndef TIERCEL_OPERATORS  // A smaller build has no GEMM for these types.
    {"matmul.typed", MatMulOp::kId, PrepareTypedMatMul},
#endif
    {"block_matmul.rounded", BlockMatMulOp::kId, PrepareRoundedBlockMatMul},
    {"block_matmul.few_rows", BlockMatMulOp::kId, PrepareFewRowsBlockMatMul},
    {"block_matmul.decoded", BlockMatMulOp::kId, PrepareDecodedBlockMatMul},
    {"block_gather.panels", BlockGatherOp::kId, PrepareBlockGather},
    {"expert_matmul.sorted", ExpertMatMulOp::kId, PrepareExpertMatMul},
    {"recurrent.tiles", RecurrentOp::kId, PrepareRecurrent},
    {"conv.depthwise", ConvOp::kId, PrepareDepthwiseConv},
#ifdef __x86_64__  // Other processors' vectors are short enough for a GEMM.
    {"conv.few_filters", ConvOp::kId, PrepareFewFiltersConv},
#endif
    {"conv.winograd", ConvOp::kId, PrepareWinogradConv, kOutputGaps},
    {"conv.stem", ConvOp::kId, PrepareStemConv, kOutputGaps},
    {"conv.narrow_groups", ConvOp::kId, PrepareNarrowGroupsConv, kOutputGaps},
    {"conv.direct", ConvOp::kId, PrepareDirectConv, kOutputGaps},
#ifdef __x86_64__  // Other processors lack their microkernels.
    {"conv.depthwise_dots_int8", ConvOp::kId, PrepareDepthwiseDots, kOutputGaps},
    {"conv.winograd_int8", ConvOp::kId, PrepareIntegerWinogradConv, kOutputGaps},
#endif
    {"conv.depthwise_int8", ConvOp::kId, PrepareIntegerDepthwiseConv, kOutputGaps},
    {"conv.int8", ConvOp::kId, PrepareIntegerConv, kOutputGaps},
    {"local_conv.lines", LocalConvOp::kId, PrepareLocalConv},
    {"pool.window", PoolOp::kId, PreparePool},
    {"pool.max_int8", PoolOp::kId, PrepareIntegerPool},
    {"attention.tiled", AttentionOp::kId, PrepareAttention},
    {"packed_attention.tiled", PackedAttentionOp::kId, PrepareAttention},
    {"paged_attention.spans", PagedAttentionOp::kId, PreparePagedAttention},
    {"append_pages.rows", AppendPagesOp::kId, PrepareAppendPages},
    {"reduce.passes", ReduceOp::kId, PrepareReduce},
    {"scan.lines", ScanOp::kId, PrepareScan},
    {"softmax.rows", SoftmaxOp::kId, PrepareSoftmax},
    {"softmax.float64", SoftmaxOp::kId, PrepareDoubleRows},
    {"norm.rows", NormOp::kId, PrepareNorm},
    {"norm.float64", NormOp::kId, PrepareDoubleRows},
    {"group_norm.columns", GroupNormOp::kId, PrepareGroupNorm},
    {"pad.rows", PadOp::kId, PreparePad},
    {"gather.slices", GatherOp::kId, PrepareGather, kNarrowTypes},
    {"resample.rows", ResampleOp::kId, PrepareResample, kOutputGaps},
    {"scatter.slices", ScatterOp::kId, PrepareScatter},
    {"top_k.keys", TopKOp::kId, PrepareTopK},
    {"iota.plain", IotaOp::kId, PrepareIota},
    {"nonzero.rows", NonZeroOp::kId, PrepareNonZero},
    {"lookup.binary", LookupOp::kId, PrepareLookup},
    {"dft.stockham", DftOp::kId, PrepareDft},
    {"roi_pool.boxes", RoiPoolOp::kId, PrepareRoiPool},
    {"trees.walks", TreesOp::kId, PrepareTrees},
};

constexpr GroupAlgorithm kGroupAlgorithms[] = {
    {"inverted_residual.bands", GroupKind::kInvertedResidual, PrepareSeparableConvs},
    {"depthwise_pointwise.bands", GroupKind::kDepthwisePointwise, PrepareSeparableConvs},
};

}  // namespace

AlgorithmTable Algorithms() { return {Selected<kAlgorithms>(), Selected<kGroupAlgorithms>()}; }

Result<Owned<Device>> OpenDevice(Allocator& host, int threads) {
  if (threads < 0) {
    return Error(StatusCode::kInvalidArgument, "expected a thread count of 0 or more, found %d",
                 threads);
  }
  TIERCEL_ASSIGN(const InstructionSet* set,
                 ChooseInstructionSet(platform::EnvironmentVariable(kInstructionSetVariable)));
  TIERCEL_ASSIGN(Owned<CpuDevice> device,
                 MakeOwned<CpuDevice>(host, host, threads == 0 ? platform::FastCores() : threads,
                                      *set, Algorithms()));
  return Owned<Device>(std::move(device));
}

}  // namespace tiercel::cpu
