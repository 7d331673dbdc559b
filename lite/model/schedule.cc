#include "lite/model/schedule.h"

#include <algorithm>
#include <ranges>

#include "dnn/core/vector.h"

namespace tiercel::lite {
namespace {

using format::Region;
using format::Step;

std::span<const uint32_t> HostOperands(const Step& step) {
  return step.inputs.subspan(std::min<size_t>(OperandsOf(step.op).first_host, step.inputs.size()));
}

auto Outputs(const Step& step) {
  return std::views::iota(step.first_output, step.first_output + step.output_count);
}

class RegionScheduler {
 public:
  RegionScheduler(const Region& region, Schedule& schedule, BumpAllocator& pool)
      : region_(region),
        schedule_(schedule),
        pool_(pool),
        origins_(pool.allocator()),
        segments_(pool.allocator()) {}

  Result<RegionSchedule> Run() {
    TIERCEL_ASSIGN(facts_, pool_.NewArray<ValueFacts>(region_.value_count));
    TIERCEL_TRY(origins_.Resize(region_.value_count));
    RegionSchedule result = {facts_, {}, schedule_.slot_count};
    for (uint32_t value = 0; value < region_.parameters.size(); ++value) GiveSlot(value);
    TIERCEL_TRY(Cut());
    for (int index = 0; index < static_cast<int>(segments_.size()); ++index) {
      TIERCEL_TRY(FindInputs(index));
    }
    for (Segment& segment : segments_) {
      segment.id = schedule_.segment_count++;
      if (segment.is_control) continue;
      TIERCEL_TRY(FindOutputs(segment));
      MarkBackwards(segment);
    }
    TIERCEL_ASSIGN(result.segments, pool_.Copy(std::span<const Segment>(segments_)));
    return result;
  }

 private:
  struct Origin {
    int segment = -1;        // Of the step that defines it.
    bool derivable = false;  // From shapes and constants, within that segment.
    int listed_by = -1;      // The last segment that took it as an input,
    uint32_t position = 0;   // and where in that list.
  };

  void GiveSlot(uint32_t value) {
    if (facts_[value].slot < 0) facts_[value].slot = static_cast<int32_t>(schedule_.slot_count++);
  }

  int current() const { return static_cast<int>(segments_.size()); }

  bool IsDerivable(uint32_t value) const {
    return region_.constant(value) != nullptr ||
           (origins_[value].derivable && origins_[value].segment == current());
  }

  Status Cut() {
    size_t begin = 0;
    const auto close = [&](size_t end, bool is_control) {
      Segment segment;
      segment.steps = region_.steps.subspan(begin, end - begin);
      segment.is_control = is_control;
      begin = end;
      return segments_.Append(segment);
    };
    for (size_t i = 0; i < region_.steps.size(); ++i) {
      const Step& step = region_.steps[i];
      const bool is_control = OperandsOf(step.op).by_executor;
      const bool waits = std::ranges::any_of(HostOperands(step), [&](uint32_t value) {
        return origins_[value].segment == current() && !origins_[value].derivable;
      });
      if ((is_control || waits) && begin < i) TIERCEL_TRY(close(i, false));
      const bool derivable =
          !is_control && !OperandsOf(step.op).varies &&
          (OperandsOf(step.op).shapes_only ||
           std::ranges::all_of(step.inputs, [&](auto v) { return IsDerivable(v); }));
      for (const uint32_t value : Outputs(step)) origins_[value] = {current(), derivable};
      if (is_control) TIERCEL_TRY(close(i + 1, true));
    }
    return close(region_.steps.size(), false);
  }

  Status FindInputs(int index) {
    Segment& segment = segments_[index];
    if (segment.is_control) {
      for (const uint32_t value : segment.steps[0].inputs) GiveSlot(value);
      for (const uint32_t value : Outputs(segment.steps[0])) GiveSlot(value);
      return {};
    }
    Vector<SegmentInput> inputs(pool_.allocator());
    const auto use = [&](std::span<const uint32_t> values, bool keyed) -> Status {
      for (const uint32_t value : values) {
        Origin& origin = origins_[value];
        if (origin.segment == index || region_.constant(value) != nullptr) continue;
        if (origin.listed_by != index) {
          GiveSlot(value);
          origin.listed_by = index;
          origin.position = static_cast<uint32_t>(inputs.size());
          TIERCEL_TRY(inputs.Append({value}));
        }
        inputs[origin.position].keyed |= keyed;
      }
      return {};
    };
    for (const Step& step : segment.steps) {
      TIERCEL_TRY(use(step.inputs, false));
      TIERCEL_TRY(use(HostOperands(step), true));
    }
    if (&segment == &segments_.back()) TIERCEL_TRY(use(region_.results, false));
    TIERCEL_ASSIGN(segment.inputs, pool_.Copy(std::span<const SegmentInput>(inputs)));
    return {};
  }

  Status FindOutputs(Segment& segment) {
    if (&segment == &segments_.back()) {
      segment.outputs = region_.results;
      return {};
    }
    Vector<uint32_t> outputs(pool_.allocator());
    for (const Step& step : segment.steps) {
      for (const uint32_t value : Outputs(step)) {
        if (facts_[value].slot >= 0) TIERCEL_TRY(outputs.Append(value));
      }
    }
    TIERCEL_ASSIGN(segment.outputs, pool_.Copy(std::span<const uint32_t>(outputs)));
    return {};
  }

  void MarkBackwards(const Segment& segment) {
    const int index = static_cast<int>(&segment - segments_.data());
    const auto need = [&](std::span<const uint32_t> values) {
      for (const uint32_t value : values) {
        if (origins_[value].segment == index) facts_[value].needed_by_planner = true;
      }
    };
    for (const uint32_t value : segment.outputs) facts_[value].exported = true;
    for (const Step& step : segment.steps | std::views::reverse) {
      const bool needed =
          std::ranges::any_of(Outputs(step), [&](auto v) { return facts_[v].needed_by_planner; });
      facts_[step.first_output].needed_by_planner = needed;
      need(needed && !OperandsOf(step.op).shapes_only ? step.inputs : HostOperands(step));
      if (std::holds_alternative<ReshapeOp>(step.op) && facts_[step.first_output].exported) {
        facts_[step.inputs[0]].exported = true;
      }
    }
  }

  const Region& region_;
  Schedule& schedule_;
  BumpAllocator& pool_;
  std::span<ValueFacts> facts_;
  Vector<Origin> origins_;
  Vector<Segment> segments_;
};

}  // namespace

Result<Schedule> MakeSchedule(const format::Program& program, BumpAllocator& pool) {
  Schedule schedule;
  TIERCEL_ASSIGN(const auto regions, pool.NewArray<RegionSchedule>(program.regions.size()));
  for (size_t i = 0; i < regions.size(); ++i) {
    TIERCEL_ASSIGN(regions[i], RegionScheduler(program.regions[i], schedule, pool).Run());
  }
  schedule.regions = regions;
  return schedule;
}

}  // namespace tiercel::lite
