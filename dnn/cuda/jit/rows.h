#pragma once

#include "dnn/core/problem.h"
#include "dnn/cuda/device/params.h"
#include "dnn/cuda/jit/kernel_builder.h"

namespace tiercel::cuda {

// About how many threads keep the step's GPU busy.
int64_t ThreadsThatFill(const Problem& problem);

// Shares threads out among `rows` of `length` items of `item_bytes`. `step` and `row_step` are the
// distances between neighbouring items and rows.
ThreadGroups ChooseThreadGroups(const Problem& problem, int64_t rows, int64_t length, int64_t step,
                                int64_t row_step, size_t item_bytes);

// Describes an operator that works along one axis, and defines Index, X and Y.
RowParams DescribeRows(const Problem& problem, const TensorDesc& x, const TensorDesc& y, int axis,
                       KernelBuilder& builder);
Dim3 RowGrid(const RowParams& params);

// Whether a Norm has next to no epsilon, as when it scales rows to unit length. Rows of any size
// are then meant to work, and their squares need the range of a double.
inline bool NeedsWideSquares(const NormOp& op) { return !op.center && op.epsilon < 1e-14f; }

}  // namespace tiercel::cuda
