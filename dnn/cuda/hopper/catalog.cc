#include "dnn/cuda/hopper/catalog.h"

#include "dnn/cuda/hopper/algorithms.h"

namespace tiercel::cuda::hopper {
namespace {

constexpr Offer<Algorithm> kAlgorithms[] = {
    {kHopperFamily, {"matmul.hopper", MatMulOp::kId, PrepareMatMul, /*takes_narrow_types=*/true}},
    {kHopperFamily, {"conv.hopper_stem", ConvOp::kId, PrepareStemConv}},
    {kHopperFamily, {"conv.hopper", ConvOp::kId, PrepareConv, /*takes_narrow_types=*/true}},
    {kHopperFamily, {"conv.hopper_unfolded", ConvOp::kId, PrepareUnfoldedConv}},
};

}  // namespace

constinit const Catalog kCatalog = {.algorithms = kAlgorithms};

}  // namespace tiercel::cuda::hopper
