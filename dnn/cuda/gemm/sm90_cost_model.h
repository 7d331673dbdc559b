#pragma once

#include "dnn/core/inline_vector.h"
#include "dnn/cuda/gemm/sm90_schedule.h"
#include "dnn/cuda/gemm/sm90_shape.h"

namespace tiercel::cuda::gemm {

// The expected time of one launch in a chain of dependent kernels.
double EstimateMicroseconds(const Shape& shape, const Machine& machine, const Plan& plan);

// The most promising schedules for a supported shape, best first, with few of
// any one tile.
using Candidates = InlineVector<Schedule, 12>;
Candidates RankSchedules(const Shape& shape, const Machine& machine);

}  // namespace tiercel::cuda::gemm
