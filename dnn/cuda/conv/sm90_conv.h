#pragma once

#include "dnn/core/problem.h"
#include "dnn/cuda/gemm/sm90_matmul.h"

// Conv with constant weights on wgmma, for the types and epilogues of gemm/sm90_matmul.h.

namespace tiercel::cuda::conv {

// For few channels and a small stride. It reads an input of any layout, float32 too.
Prepared PrepareSm90Stem(Problem& problem);

// An implicit GEMM, in up to three spatial dimensions, or in two with groups.
Prepared PrepareSm90Conv(Problem& problem);
// The same with another choice of plan than the cost model's. It declines if there is none.
Prepared PrepareSm90ConvWith(gemm::PlanChooser choose_plan, Problem& problem);

// Wide groups that the above declines and for which cuDNN is slow, as in a speech encoder's
// positional convolution: an implicit GEMM for each group, and then a Map that applies any
// epilogue.
Prepared PrepareSm90Groups(Problem& problem);

// Copies the windows to a matrix (im2col) and then runs a GEMM. It takes few channels with any
// stride, such as a patch embedding, and any integers.
Prepared PrepareSm90Unfolded(Problem& problem);

}  // namespace tiercel::cuda::conv
