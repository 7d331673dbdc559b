#pragma once

#include "dnn/core/inline_vector.h"
#include "dnn/cuda/gemm/sm90_schedule.h"
#include "dnn/cuda/gemm/sm90_shape.h"

namespace tiercel::cuda::gemm {

// The expected time of one launch in a chain of PDL kernels.
double EstimateMicroseconds(const GemmShape& shape, const Machine& machine, const GemmPlan& plan);

// The most promising schedules for a supported shape, best first, with few of
// any one tile.
using Candidates = InlineVector<GemmSchedule, 12>;
Candidates RankSchedules(const GemmShape& shape, const Machine& machine);

}  // namespace tiercel::cuda::gemm
