#include "dnn/cuda/decoding/catalog.h"

#include "dnn/core/groups.h"
#include "dnn/cuda/decoding/algorithms.h"
#include "dnn/cuda/decoding/includes.h"

namespace tiercel::cuda::decoding {
namespace {

using kernels::PrepareFewRows;
using kernels::PrepareFewRowsByBlocks;

template <Prepared (*kPrepare)(std::span<Problem>)>
Prepared Alone(Problem& problem) {
  return kPrepare({&problem, 1});
}

// The kernel for few rows would run elsewhere, but there its packed weights would be a second copy.
constexpr Offer<Algorithm> kAlgorithms[] = {
    {kHopperFamily, {"matmul.few_rows", MatMulOp::kId, Alone<PrepareFewRows>}},
    {kSimtFamily, {"block_matmul.few_rows", BlockMatMulOp::kId, Alone<PrepareFewRowsByBlocks>}},
    {kSimtFamily, {"block_matmul.expanded", BlockMatMulOp::kId, kernels::PrepareExpandedBlocks}},
    {kSimtFamily, {"attention.few_queries", AttentionOp::kId, kernels::PrepareFewQueries}},
};

constexpr Offer<GroupAlgorithm> kGroupAlgorithms[] = {
    {kHopperFamily, {"rows_matmul.few_rows", GroupKind::kRowsProduct, PrepareFewRows}},
    {kSimtFamily, {"rows_block_matmul.few_rows", GroupKind::kRowsProduct, PrepareFewRowsByBlocks}},
};

}  // namespace

constinit const Catalog kCatalog = {
    .algorithms = kAlgorithms, .group_algorithms = kGroupAlgorithms, .includes = kDecodingIncludes};

}  // namespace tiercel::cuda::decoding
