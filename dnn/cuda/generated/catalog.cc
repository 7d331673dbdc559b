#include "dnn/cuda/generated/catalog.h"

#include "dnn/cuda/generated/algorithms.h"
#include "dnn/cuda/generated/includes.h"

namespace tiercel::cuda::generated {
namespace {

constexpr Offer<Algorithm> kAlgorithms[] = {
    {kSimtFamily, {"map.generated", MapOp::kId, PrepareMap, /*takes_narrow_types=*/true}},
    {kSimtFamily, {"reduce.generated", ReduceOp::kId, PrepareReduce}},
    {kSimtFamily, {"softmax.generated", SoftmaxOp::kId, PrepareSoftmax}},
    {kSimtFamily, {"norm.generated", NormOp::kId, PrepareNorm}},
    {kSimtFamily, {"scan.generated", ScanOp::kId, PrepareScan}},
    {kSimtFamily, {"top_k.generated", TopKOp::kId, PrepareTopK}},
    {kSimtFamily, {"scatter.generated", ScatterOp::kId, PrepareScatter}},
    {kSimtFamily, {"gather.generated", GatherOp::kId, PrepareGather}},
    {kSimtFamily, {"pad.generated", PadOp::kId, PreparePad}},
    {kSimtFamily, {"iota.generated", IotaOp::kId, PrepareIota}},
    {kSimtFamily, {"nonzero.generated", NonZeroOp::kId, PrepareNonZero}},
    {kSimtFamily, {"roi_pool.generated", RoiPoolOp::kId, PrepareRoiPool}},
    {kSimtFamily, {"suppress.generated", SuppressOp::kId, PrepareSuppress}},
    {kSimtFamily, {"dft.generated", DftOp::kId, PrepareDft}},
    {kSimtFamily, {"trees.generated", TreesOp::kId, PrepareTrees}},
    {kSimtFamily, {"matmul.plain", MatMulOp::kId, PreparePlainMatMul}},
    {kSimtFamily, {"conv.plain", ConvOp::kId, PreparePlainConv}},
    {kSimtFamily, {"pool.plain", PoolOp::kId, PreparePlainPool}},
};

constexpr Offer<Algorithm> kPreferredAlgorithms[] = {
    {kSimtFamily, {"matmul.tiny", MatMulOp::kId, PrepareTinyMatMul}},
    {kSimtFamily, {"conv.tiny", ConvOp::kId, PrepareTinyConv}},
};

}  // namespace

constinit const Catalog kCatalog = {.algorithms = kAlgorithms, .includes = kGeneratedIncludes};
constinit const Catalog kPreferredCatalog = {.algorithms = kPreferredAlgorithms,
                                             .includes = kGeneratedIncludes};

}  // namespace tiercel::cuda::generated
