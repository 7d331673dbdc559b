#pragma once

#include "dnn/core/inline_vector.h"
#include "dnn/cuda/gemm/sm90_schedule.h"
#include "dnn/cuda/gemm/sm90_shape.h"

// X(name, for operands of 16 bits or fewer, for float32), fitted to the benchmark's times on an
// H100. benchmark/fit.cc refits them. Times are in cycles, and rates in bytes a cycle.
#define TIERCEL_HOPPER_COSTS(X)                                                           \
  X(launch, 820, 1500)                                                                    \
  X(cluster_launch, 548, 967)                                                             \
  X(full_grid, 907, 222)                                                                  \
  X(shared_sm, 342, 140)                                                                  \
  /* Of a block that must wait for the previous kernel to leave, and for 64 more rows. */ \
  X(late_start, 1490, 1940)                                                               \
  X(late_start_per_rows, 30.5, 17.5)                                                      \
  X(issue_per_block, 256, 256)                                                            \
  /* What a warp group does between blocks, where only another group can hide it. */      \
  X(gap_per_block, 0, 503)                                                                \
  X(tensor_per_column, 1.7, 2.91)                                                         \
  X(tile_epilogue, 542, 667)                                                              \
  X(store_chunk, 259, 819)                                                                \
  X(activation_chunk, 113, 21.4)                                                          \
  X(residual_chunk, 45.9, 142)                                                            \
  X(unstaged_residual, 601, 601)                                                          \
  X(activation_delays_other_consumer, 77.3, 77.3)                                         \
  X(exchange, 47.5, 402)                                                                  \
  X(exchange_per_sender, 95.2, 192)                                                       \
  X(exchange_per_chunk, 607, 48)                                                          \
  X(activation_latency, 1420, 1330)                                                       \
  X(weight_latency, 1010, 3130)                                                           \
  X(sm_rate, 141, 39.6)                                                                   \
  X(l2_rate, 9650, 5980)                                                                  \
  X(cold_weight_rate, 3550, 4690)                                                         \
  X(spill_rate, 1680, 1560)                                                               \
  /* Traffic from L2 costs time even where it limits nothing, */                          \
  /* but only half as much when so many SMs ask for the same lines at once. */            \
  X(l2_cost_rate, 7990, 11100)                                                            \
  X(halving_readers, 6.66, 5.56)

namespace tiercel::cuda::gemm {

struct CostConstants {
#define TIERCEL_DECLARE_COST(name, ...) double name;
  TIERCEL_HOPPER_COSTS(TIERCEL_DECLARE_COST)
#undef TIERCEL_DECLARE_COST
};

const CostConstants& CostsFor(DType type);

// The expected time of one launch in a chain of PDL kernels.
double EstimateMicroseconds(const GemmShape& shape, const Machine& machine, const GemmPlan& plan,
                            const CostConstants& c);

// The most promising schedules for a supported shape, best first, with few of
// any one tile.
using Candidates = InlineVector<GemmSchedule, 12>;
Candidates RankSchedules(const GemmShape& shape, const Machine& machine);

}  // namespace tiercel::cuda::gemm
