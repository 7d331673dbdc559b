#include "dnn/cuda/algorithms.h"

#include <span>

#include "dnn/core/groups.h"
#include "dnn/cuda/attention/attention.h"
#include "dnn/cuda/attention/sm90_attention.h"
#include "dnn/cuda/conv/mobile_block.h"
#include "dnn/cuda/conv/sm90_conv.h"
#include "dnn/cuda/elementwise/map.h"
#include "dnn/cuda/gemm/int8_mma.h"
#include "dnn/cuda/gemm/library.h"
#include "dnn/cuda/gemm/sm90_matmul.h"
#include "dnn/cuda/gemm/tiny.h"
#include "dnn/cuda/norm/registers.h"
#include "dnn/cuda/nvrtc_includes.h"

namespace tiercel::cuda {

// Algorithms that nothing else calls have no header. Their definitions say what they take.
namespace attention {
Prepared PrepareFewQueries(Problem& problem);
Prepared PrepareSm90Float32Attention(Problem& problem);
Prepared PreparePagedTokens(Problem& problem);
Prepared PrepareSequenceWgmma(Problem& problem);
Prepared PrepareSequenceMma(Problem& problem);
Prepared PrepareSequenceSimt(Problem& problem);
Prepared PrepareAppendPages(Problem& problem);
}  // namespace attention
namespace conv {
Prepared PrepareTinyConv(Problem& problem);
Prepared PrepareDepthwise(Problem& problem);
Prepared PrepareInt8Conv(Problem& problem);
Prepared PrepareCudnnConv(Problem& problem);
Prepared PreparePlainConv(Problem& problem);
Prepared PrepareLocalRegisters(Problem& problem);
Prepared PrepareLocalPlain(Problem& problem);
}  // namespace conv
namespace detection {
Prepared PrepareRoiPool(Problem& problem);
Prepared PrepareNms(Problem& problem);
}  // namespace detection
namespace dft {
Prepared PrepareDft(Problem& problem);
}  // namespace dft
namespace elementwise {
Prepared PrepareIota(Problem& problem);
}  // namespace elementwise
namespace gemm {
Prepared PrepareFewRows(std::span<Problem> members);
Prepared PrepareBlasMatMul(Problem& problem);
Prepared PreparePlainMatMul(Problem& problem);
Prepared PrepareFewRowsByBlocks(std::span<Problem> members);
Prepared PrepareBlockDots(std::span<Problem> members);
Prepared PrepareBlockMma(Problem& problem);
Prepared PrepareExpandedBlocks(Problem& problem);
Prepared PrepareBlockGather(Problem& problem);
Prepared PrepareExperts(Problem& problem);
}  // namespace gemm
namespace indexing {
Prepared PrepareGather(Problem& problem);
Prepared PrepareResample(Problem& problem);
Prepared PrepareScatter(Problem& problem);
Prepared PreparePad(Problem& problem);
Prepared PrepareNonZero(Problem& problem);
}  // namespace indexing
namespace norm {
Prepared PrepareNorm(Problem& problem);
Prepared PrepareGroupNorm(std::span<Problem> members);
Prepared PrepareSoftmax(Problem& problem);
}  // namespace norm
namespace pool {
Prepared PreparePool(Problem& problem);
Prepared PrepareInt8MaxPool(Problem& problem);
Prepared PreparePlainPool(Problem& problem);
}  // namespace pool
namespace recurrent {
Prepared PrepareMma(Problem& problem);
Prepared PrepareSimt(Problem& problem);
}  // namespace recurrent
namespace reduce {
Prepared PreparePixelSum(Problem& problem);
Prepared PrepareReduce(Problem& problem);
Prepared PrepareScan(Problem& problem);
}  // namespace reduce
namespace top_k {
Prepared PrepareTopK(Problem& problem);
}  // namespace top_k
namespace trees {
Prepared PrepareTrees(Problem& problem);
}  // namespace trees

namespace {

template <Prepared (*kPrepareGroup)(std::span<Problem>)>
Prepared Alone(Problem& problem) {
  return kPrepareGroup({&problem, 1});
}

template <Prepared (*kPrepareBare)(Problem&)>
Prepared ThenMap(Problem& problem) {
  return gemm::PrepareThenMap(problem, kPrepareBare);
}

// A step takes the first of its operator's algorithms that serves the GPU and does not decline.
constexpr Offer<Algorithm> kAlgorithms[] = {
    {kSimtFamily, {"matmul.tiny", MatMulOp::kId, gemm::PrepareTinyMatMul}},
    // It would run on other GPUs, but there its packed weights would be a second copy.
    {kHopperFamily, {"matmul.few_rows", MatMulOp::kId, Alone<gemm::PrepareFewRows>}},
    {kHopperFamily,
     {"matmul.hopper", MatMulOp::kId, gemm::PrepareSm90MatMul, kNarrowTypes | kOutputGaps}},
    {kIntegerMmaFamily, {"matmul.int8_mma", MatMulOp::kId, gemm::PrepareInt8MatMul}},
    {kLibraryFamily, {"matmul.cublaslt", MatMulOp::kId, gemm::PrepareBlasMatMul}},
    {kLibraryFamily, {"matmul.cublaslt_then_map", MatMulOp::kId, ThenMap<gemm::PrepareBlasMatMul>}},
    {kSimtFamily, {"matmul.plain", MatMulOp::kId, gemm::PreparePlainMatMul}},

    {kMmaFamily, {"block_matmul.dots", BlockMatMulOp::kId, Alone<gemm::PrepareBlockDots>}},
    {kMmaFamily, {"block_matmul.mma", BlockMatMulOp::kId, gemm::PrepareBlockMma}},
    {kSimtFamily,
     {"block_matmul.few_rows", BlockMatMulOp::kId, Alone<gemm::PrepareFewRowsByBlocks>}},
    {kSimtFamily, {"block_matmul.expanded", BlockMatMulOp::kId, gemm::PrepareExpandedBlocks}},
    {kSimtFamily, {"block_gather.units", BlockGatherOp::kId, gemm::PrepareBlockGather}},
    {kSimtFamily, {"expert_matmul.warps", ExpertMatMulOp::kId, gemm::PrepareExperts}},

    {kSimtFamily, {"conv.tiny", ConvOp::kId, conv::PrepareTinyConv}},
    {kMmaFamily, {"conv.depthwise_mma", ConvOp::kId, conv::PrepareDepthwiseMma}},
    {kSimtFamily, {"conv.depthwise", ConvOp::kId, conv::PrepareDepthwise}},
    {kHopperFamily, {"conv.hopper_stem", ConvOp::kId, conv::PrepareSm90Stem, kOutputGaps}},
    {kHopperFamily,
     {"conv.hopper", ConvOp::kId, conv::PrepareSm90Conv, kNarrowTypes | kOutputGaps}},
    {kHopperFamily, {"conv.hopper_groups", ConvOp::kId, conv::PrepareSm90Groups, kOutputGaps}},
    {kHopperFamily, {"conv.hopper_unfolded", ConvOp::kId, conv::PrepareSm90Unfolded, kOutputGaps}},
    {kIntegerMmaFamily, {"conv.int8_mma", ConvOp::kId, conv::PrepareInt8Conv}},
    {kLibraryFamily, {"conv.cudnn", ConvOp::kId, conv::PrepareCudnnConv}},
    {kLibraryFamily, {"conv.cudnn_then_map", ConvOp::kId, ThenMap<conv::PrepareCudnnConv>}},
    {kSimtFamily, {"conv.plain", ConvOp::kId, conv::PreparePlainConv}},

    {kSimtFamily, {"local_conv.registers", LocalConvOp::kId, conv::PrepareLocalRegisters}},
    {kSimtFamily, {"local_conv.plain", LocalConvOp::kId, conv::PrepareLocalPlain}},

    {kSimtFamily, {"attention.few_queries", AttentionOp::kId, attention::PrepareFewQueries}},
    {kHopperFamily, {"attention.wgmma", AttentionOp::kId, attention::PrepareSm90Attention}},
    {kMmaFamily, {"attention.mma", AttentionOp::kId, attention::PrepareMmaAttention}},
    {kHopperFamily,
     {"attention.float32_mma", AttentionOp::kId, attention::PrepareSm90Float32Attention}},
    {kSimtFamily, {"attention.simt", AttentionOp::kId, attention::PrepareSimtAttention}},

    {kHopperFamily,
     {"packed_attention.wgmma", PackedAttentionOp::kId, attention::PrepareSequenceWgmma}},
    {kMmaFamily, {"packed_attention.mma", PackedAttentionOp::kId, attention::PrepareSequenceMma}},
    {kSimtFamily,
     {"packed_attention.simt", PackedAttentionOp::kId, attention::PrepareSequenceSimt}},
    {kHopperFamily,
     {"paged_attention.clusters", PagedAttentionOp::kId, attention::PreparePagedTokens}},
    {kHopperFamily,
     {"paged_attention.wgmma", PagedAttentionOp::kId, attention::PrepareSequenceWgmma}},
    {kMmaFamily, {"paged_attention.mma", PagedAttentionOp::kId, attention::PrepareSequenceMma}},
    {kSimtFamily, {"paged_attention.simt", PagedAttentionOp::kId, attention::PrepareSequenceSimt}},
    {kSimtFamily, {"append_pages.tokens", AppendPagesOp::kId, attention::PrepareAppendPages}},

    {kMmaFamily, {"recurrent.mma", RecurrentOp::kId, recurrent::PrepareMma}},
    {kSimtFamily, {"recurrent.simt", RecurrentOp::kId, recurrent::PrepareSimt}},

    {kSimtFamily, {"norm.registers", NormOp::kId, norm::PrepareRowNorm}},
    {kSimtFamily, {"norm.generated", NormOp::kId, norm::PrepareNorm}},
    {kSimtFamily, {"group_norm.tiles", GroupNormOp::kId, Alone<norm::PrepareGroupNorm>}},

    {kSimtFamily, {"pool.planes", PoolOp::kId, pool::PreparePool}},
    {kSimtFamily, {"pool.max_int8", PoolOp::kId, pool::PrepareInt8MaxPool}},
    {kSimtFamily, {"pool.plain", PoolOp::kId, pool::PreparePlainPool}},

    {kSimtFamily, {"reduce.pixels", ReduceOp::kId, reduce::PreparePixelSum}},
    {kSimtFamily, {"reduce.generated", ReduceOp::kId, reduce::PrepareReduce}},

    {kSimtFamily, {"map.generated", MapOp::kId, elementwise::PrepareMap, kNarrowTypes}},
    {kSimtFamily, {"iota.generated", IotaOp::kId, elementwise::PrepareIota}},
    {kSimtFamily, {"softmax.generated", SoftmaxOp::kId, norm::PrepareSoftmax}},
    {kSimtFamily, {"scan.generated", ScanOp::kId, reduce::PrepareScan}},
    {kSimtFamily, {"top_k.generated", TopKOp::kId, top_k::PrepareTopK}},
    {kSimtFamily, {"gather.generated", GatherOp::kId, indexing::PrepareGather, kOutputGaps}},
    {kSimtFamily, {"resample.generated", ResampleOp::kId, indexing::PrepareResample, kOutputGaps}},
    {kSimtFamily, {"scatter.generated", ScatterOp::kId, indexing::PrepareScatter}},
    {kSimtFamily, {"pad.generated", PadOp::kId, indexing::PreparePad}},
    {kSimtFamily, {"nonzero.generated", NonZeroOp::kId, indexing::PrepareNonZero}},
    {kSimtFamily, {"roi_pool.generated", RoiPoolOp::kId, detection::PrepareRoiPool}},
    {kSimtFamily, {"nms.generated", NmsOp::kId, detection::PrepareNms}},
    {kSimtFamily, {"dft.generated", DftOp::kId, dft::PrepareDft}},
    {kSimtFamily, {"trees.generated", TreesOp::kId, trees::PrepareTrees}},
};

constexpr Offer<GroupAlgorithm> kGroupAlgorithms[] = {
    {kHopperFamily, {"rows_matmul.few_rows", GroupKind::kRowsGemm, gemm::PrepareFewRows}},
    {kMmaFamily, {"rows_block_matmul.dots", GroupKind::kRowsGemm, gemm::PrepareBlockDots}},
    {kSimtFamily,
     {"rows_block_matmul.few_rows", GroupKind::kRowsGemm, gemm::PrepareFewRowsByBlocks}},
    {kMmaFamily, {"block.inverted_residual", GroupKind::kInvertedResidual, conv::PrepareBlock}},
    {kMmaFamily, {"block.separable", GroupKind::kDepthwisePointwise, conv::PrepareBlock}},
    {kHopperFamily,
     {"attention.wgmma_to_8_bits", GroupKind::kQuantizedResult,
      attention::PrepareQuantizingAttention}},
    {kSimtFamily, {"norm.to_8_bits", GroupKind::kQuantizedResult, norm::PrepareQuantizingNorm}},
    {kSimtFamily,
     {"norm.with_8_bit_copy", GroupKind::kQuantizedCopy, norm::PrepareNormWithQuantizedCopy}},
    {kSimtFamily, {"group_norm_map.tiles", GroupKind::kGroupNormMap, norm::PrepareGroupNorm}},
};

}  // namespace

AlgorithmList AllAlgorithms() { return {kAlgorithms, kGroupAlgorithms, kNvrtcIncludes}; }

Result<Owned<CudaDevice>> OpenDevice(int ordinal, Allocator& host) {
  TIERCEL_ASSIGN(const Settings settings, Settings::FromEnvironment());
  TIERCEL_ASSIGN(const DriverApi* driver, InstalledDriver());
  return CudaDevice::Open(*driver, ordinal, settings, AllAlgorithms(), host);
}

}  // namespace tiercel::cuda
