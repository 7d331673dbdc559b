#pragma once

#include "dnn/cuda/gemm/few_rows_params.h"

// For the kernels that read only the weights which indices pick.

namespace tiercel::cuda::gemm {

// Inputs: packed weights, indices.
struct BlockGatherParams {
  PackedBlocks layout;
  int count;  // Of indices.
};

// Inputs: rows, packed weights, choices. A pair is a row and one of its choices.
struct ExpertParams {
  PackedBlocks layout;  // Of all the experts' columns. Floats lie as [experts, columns, K] instead.
  int experts;
  int columns;  // Of one expert.
  int k_size;
  int pairs_per_row;
};

}  // namespace tiercel::cuda::gemm
