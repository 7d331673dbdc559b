#include "dnn/cuda/libraries/catalog.h"

#include "dnn/cuda/libraries/algorithms.h"

namespace tiercel::cuda::libraries {
namespace {

template <Prepared (*kPrepareBare)(Problem&)>
Prepared ThenMap(Problem& problem) {
  return PrepareThenMap(problem, kPrepareBare);
}

constexpr Offer<Algorithm> kAlgorithms[] = {
    {kLibraryFamily, {"matmul.cublaslt", MatMulOp::kId, PrepareBlasMatMul}},
    {kLibraryFamily, {"matmul.cublaslt_then_map", MatMulOp::kId, ThenMap<PrepareBlasMatMul>}},
    {kLibraryFamily, {"conv.cudnn", ConvOp::kId, PrepareCudnnConv}},
    {kLibraryFamily, {"conv.cudnn_then_map", ConvOp::kId, ThenMap<PrepareCudnnConv>}},
};

}  // namespace

constinit const Catalog kCatalog = {.algorithms = kAlgorithms};

}  // namespace tiercel::cuda::libraries
