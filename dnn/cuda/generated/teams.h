#pragma once

#include "dnn/core/problem.h"
#include "dnn/cuda/generated/device/params.h"

namespace tiercel::cuda::generated {

// About how many threads keep the step's GPU busy.
int64_t ThreadsThatFill(const Problem& problem);

// Shares threads out among `rows` of `length` items of `item_bytes`. `step` and `row_step` are the
// distances between neighbouring items and rows.
Teams ChooseTeams(const Problem& problem, int64_t rows, int64_t length, int64_t step,
                  int64_t row_step, size_t item_bytes);

}  // namespace tiercel::cuda::generated
