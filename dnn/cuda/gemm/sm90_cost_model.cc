#include "dnn/cuda/gemm/sm90_cost_model.h"

#include <algorithm>
#include <cmath>

namespace tiercel::cuda::gemm {
namespace {

constexpr double kCyclesPerMicrosecond = 1750;
constexpr double kCachedBytes = 25e6;
// A lone warp group pauses between patches, and those of a line are short.
constexpr double kLinesOnOneGroup = 1.07;

// How a plan's blocks fall on the SMs.
struct Occupancy {
  Occupancy(const Machine& machine, const GemmPlan& plan) {
    // SMs come in groups, whose last few hold no cluster of more than two.
    const int sms = plan.schedule.cluster > 2 ? std::max(machine.multiprocessors * 10 / 11, 1)
                                              : machine.multiprocessors;
    const int capacity =
        std::min(plan.schedule.tile.max_resident(), machine.BlocksOf(plan.shared_bytes()));
    const int wanted = CeilDiv(plan.blocks(), sms);
    waves = CeilDiv(wanted, capacity);
    blocks = std::min(wanted, capacity);
    const int all_tiles = plan.row_units * plan.column_units * plan.schedule.cluster;
    tiles = plan.rounds > 1 ? CeilDiv(all_tiles, machine.multiprocessors) : blocks;
    early = std::clamp(1.0 * capacity * sms / plan.blocks() - 1, 0.0, 1.0);
  }

  int waves;
  // Of the busiest SM.
  int blocks;
  int tiles;
  // The fraction of the blocks that fit beside a previous kernel like this one.
  double early;
};

// Limits that are close to each other add up in part.
double SoftMaximum(std::initializer_list<double> limits) {
  double sum = 0;
  for (const double limit : limits) sum += limit * limit * limit * limit;
  return std::sqrt(std::sqrt(sum));
}

double SpilledBytes(const GemmShape& shape) {
  const double inputs = shape.taps() == 1
                            ? static_cast<double>(shape.rows())
                            : 1.0 * shape.images * shape.z.input * shape.y.input * shape.x.input;
  const double outputs = static_cast<double>(shape.rows()) * (shape.has_residual ? 2 : 1);
  const double elements = shape.groups * (inputs * shape.channels + outputs * shape.columns);
  return std::max(elements * static_cast<double>(SizeOf(shape.type)) - kCachedBytes, 0.0);
}

}  // namespace

const CostConstants& CostsFor(DType type) {
#define TIERCEL_SHORT_COST(name, for_short, for_float32) for_short,
#define TIERCEL_FLOAT32_COST(name, for_short, for_float32) for_float32,
  static constexpr CostConstants kShort = {TIERCEL_HOPPER_COSTS(TIERCEL_SHORT_COST)};
  static constexpr CostConstants kFloat32 = {TIERCEL_HOPPER_COSTS(TIERCEL_FLOAT32_COST)};
  return type == DType::kFloat32 ? kFloat32 : kShort;
}

double EstimateMicroseconds(const GemmShape& shape, const Machine& machine, const GemmPlan& plan,
                            const CostConstants& c) {
  const GemmTile& tile = plan.schedule.tile;
  const Occupancy sm(machine, plan);
  const int splits = plan.cluster_for(ClusterMode::kSplitK);
  const double steps = CeilDiv(plan.steps, splits);
  const double blocks = steps * plan.blocks_per_step;

  // A narrow tile waits for shared memory rather than for the tensor cores.
  const double tensor =
      blocks / (plan.half_rows ? 2 : 1) * tile.rows / kBlockRows *
      std::max<double>(c.tensor_per_column * tile.columns, kBlockRows + tile.columns);
  const double multiply = std::max(tensor + blocks * c.gap_per_block, blocks * c.issue_per_block);
  const double activationd = shape.activation >= ActivationKind::kGelu ? 1 : 0;
  const double store = (c.store_chunk + activationd * c.activation_chunk +
                        (shape.has_residual ? c.residual_chunk : 0)) *
                       tile.chunks() * tile.groups / splits;
  const bool waits_for_residual = shape.has_residual && plan.residual_boxes == 0 && plan.rounds > 1;
  const double epilogue = c.tile_epilogue + store + (waits_for_residual ? c.unstaged_residual : 0);
  const double compute =
      tile.consumers > 1
          ? std::max(plan.rounds * std::max(multiply + activationd * tile.chunks() *
                                                           c.activation_delays_other_consumer,
                                            (multiply + epilogue) / 2),
                     sm.tiles * tensor)
          : std::max(plan.rounds * (multiply + epilogue) - epilogue,
                     sm.tiles * tensor + (sm.tiles - sm.blocks) * store);

  const double activation_loads = (steps + plan.residual_boxes) * plan.rounds;
  const double weight_loads = blocks * (plan.weights_stay ? 1 : plan.rounds);
  const double weights_ahead = std::min<double>(weight_loads, plan.weight_stages);
  const double late_weights = 1 - sm.early * weights_ahead / weight_loads;
  const double activation_bytes = activation_loads * plan.stage_rows * kRowBytes;
  const double weight_bytes = weight_loads * plan.weight_load_bytes();
  const double column_tiles = CeilDiv(shape.columns, tile.columns);
  // At any one time.
  const double row_tiles = 1.0 * plan.blocks() / splits / column_tiles / shape.groups;
  // Blocks that stay for long gain nothing by sharing the operand that most of them read anyway.
  const bool shares = plan.rounds == 1 || column_tiles <= row_tiles;
  const double l2_activations = plan.blocks() * activation_bytes /
                                (shares ? plan.cluster_for(ClusterMode::kShareActivations) : 1);
  const double l2_weights =
      plan.blocks() * weight_bytes / plan.cluster_for(ClusterMode::kShareWeights);
  const auto laps = [](double loads, int stages) {
    return std::max(loads - stages, 0.0) / std::max(stages - 1, 1);
  };
  const double all_weights = 1.0 * shape.groups * shape.taps() * shape.channels * shape.columns *
                             static_cast<double>(SizeOf(shape.type));
  const double body = SoftMaximum(
      {compute,
       (activation_bytes + late_weights * weight_bytes) * sm.tiles / plan.rounds / c.sm_rate,
       (l2_activations + late_weights * l2_weights) / c.l2_rate,
       std::max(laps(activation_loads, plan.activation_stages) * c.activation_latency,
                laps(weight_loads, plan.weight_stages) * c.weight_latency),
       late_weights * all_weights / c.cold_weight_rate + SpilledBytes(shape) / c.spill_rate});

  const double start =
      c.launch + (plan.schedule.cluster > 1 ? c.cluster_launch : 0) +
      (sm.blocks - 1) * c.shared_sm +
      c.full_grid * std::min(1.0 * plan.blocks() / machine.multiprocessors, 1.0) +
      (1 - sm.early) *
          (c.late_start + c.late_start_per_rows * (tile.rows + tile.columns) / kBlockRows);
  const double exchange = splits > 1 ? c.exchange + splits * c.exchange_per_sender +
                                           sm.blocks * tile.chunks() * c.exchange_per_chunk
                                     : 0;
  const double l2_cost = (l2_activations / (1 + column_tiles / c.halving_readers) +
                          l2_weights / (1 + row_tiles / c.halving_readers)) /
                         c.l2_cost_rate;
  const double pauses =
      plan.schedule.patch == Patch::kLine && tile.groups == 1 ? kLinesOnOneGroup : 1;
  return pauses * sm.waves * (start + body + exchange + epilogue + l2_cost) / kCyclesPerMicrosecond;
}

Candidates RankSchedules(const GemmShape& shape, const Machine& machine) {
  constexpr int kMostOfOneTile = 3;
  struct Ranked {
    GemmSchedule schedule;
    double estimate;
  };
  // Sorted, with one place to spare.
  Ranked ranked[Candidates::capacity() + 1];
  Ranked* end = ranked;
  ForEachPlan(shape, machine, [&](const GemmPlan& plan) {
    const double estimate = EstimateMicroseconds(shape, machine, plan, CostsFor(shape.type));
    if (end == ranked + Candidates::capacity() && estimate > end[-1].estimate) return;
    Ranked* place = std::ranges::lower_bound(ranked, end, estimate, {}, &Ranked::estimate);
    // Schedules that differ only in shared memory that they do not use give the same plan.
    if (place != end && place->estimate == estimate) return;
    *end++ = {plan.schedule, estimate};
    std::rotate(place, end - 1, end);
    int alike = 0;
    end = std::remove_if(ranked, end, [&](const Ranked& other) {
      return other.schedule.tile == plan.schedule.tile && ++alike > kMostOfOneTile;
    });
    end = std::min(end, ranked + Candidates::capacity());
  });
  Candidates candidates;
  for (const Ranked* one = ranked; one != end; ++one) candidates.push_back(one->schedule);
  return candidates;
}

}  // namespace tiercel::cuda::gemm
