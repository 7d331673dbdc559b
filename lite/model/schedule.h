#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/bump_allocator.h"
#include "dnn/core/status.h"
#include "serialization/format/program.h"

// Cuts a region into segments, each of which can be planned whole before it runs. A segment ends
// before a step whose host operand depends on data computed in it, and around each operator
// that the executor carries out.

namespace tiercel::lite {

struct ValueFacts {
  // Where a value that outlives its segment is kept, among a Session's slots; else -1. The
  // parameters' slots are consecutive.
  int32_t slot = -1;
  // Some host operand depends on it, and it depends only on shapes and constants.
  bool needed_by_planner = false;
  // It leaves its segment, perhaps reshaped, so it keeps its declared type under any precision.
  bool exported = false;
};

struct SegmentInput {
  uint32_t value = 0;
  // A host operand: its elements join the key of the segment's plans.
  bool keyed = false;
};

struct Segment {
  std::span<const format::Step> steps;
  // One step that the executor carries out. It has no plans, inputs or outputs.
  bool is_control = false;
  uint32_t id = 0;  // Among all the model's segments.
  std::span<const SegmentInput> inputs;
  // The values that later segments need; for the last segment, the region's results.
  std::span<const uint32_t> outputs;
};

struct RegionSchedule {
  std::span<const ValueFacts> values;
  // Never empty, and the last is not a control segment.
  std::span<const Segment> segments;
  uint32_t first_parameter_slot = 0;
};

struct Schedule {
  std::span<const RegionSchedule> regions;  // As in the Program.
  uint32_t slot_count = 0;
  uint32_t segment_count = 0;
};

Result<Schedule> MakeSchedule(const format::Program& program, BumpAllocator& pool);

}  // namespace tiercel::lite
