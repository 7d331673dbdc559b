#pragma once

#include "dnn/core/problem.h"
#include "dnn/cuda/gemm/few_rows_params.h"
#include "dnn/cuda/jit/kernel_builder.h"

// The one form of block-quantized weights that all kernels read.

namespace tiercel::cuda::gemm {

// Of the weights of `op`, or of a stack of them, whose columns then follow each other.
PackedBlocks LayoutOf(const BlockMatMulOp& op, const TensorDesc& weights);
// Defines what block_quantized_units.cuh needs.
void DescribeUnits(const PackedBlocks& layout, KernelBuilder& builder);
Result<const void*> PackBlocks(Problem& problem, int input, const PackedBlocks& layout);

}  // namespace tiercel::cuda::gemm
