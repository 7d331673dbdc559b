#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/function_ref.h"
#include "dnn/core/vector.h"
#include "lite/model.h"
#include "lite/plan_cache.h"
#include "lite/planner.h"

namespace tiercel::lite {

// A tensor in the device's memory, of its stated type, that someone else owns.
struct TensorRef {
  TensorDesc desc;
  void* data = nullptr;
};

// Gives the memory for a region's result, once its dense description is known. The memory is the
// device's, aligned to kBindingAlignment, and overlaps no parameter.
using ResultSink = FunctionRef<Result<void*>(size_t index, const TensorDesc& desc)>;

// Runs regions, segment by segment, with one Session's plans, arena and stream. All but the
// accessors are called inside Stream::Enter.
class Executor {
 public:
  Executor(const Model& model, Stream& stream, size_t plans_per_segment);
  Status Initialize();

  // Where to put a region's parameter before running it.
  TensorRef& parameter(uint32_t region, size_t index) {
    return slots_[model_.schedule().regions[region].first_parameter_slot + index].tensor;
  }

  // Forgets the last run's plans, and runs the model's own region.
  Status RunModel(ResultSink sink);
  // Waits for the device, and reports what its kernels found.
  Status Wait();

  // Makes room in a buffer of the device's that queued work may still be using.
  Status Reserve(Buffer& buffer, size_t bytes);

  void set_profiling(bool enabled) { profiling_ = enabled; }
  // In order of their first use.
  std::span<Plan* const> plans_of_last_run() const { return plans_run_; }
  size_t arena_bytes() const { return arena_.size(); }

 private:
  // Holds a value from the segment that defines it to those that use it.
  struct Slot {
    TensorRef tensor;
    Buffer memory;
    // For a Loop's outputs: where the next iteration writes while `memory` is being read.
    Buffer spare;
  };

  Slot& SlotOf(uint32_t region, uint32_t value) {
    return slots_[model_.schedule().regions[region].values[value].slot];
  }
  Result<void*> Fill(Slot& slot, const TensorDesc& desc);

  Status RunRegion(uint32_t region, ResultSink sink);
  Status RunSegment(uint32_t region, const Segment& segment, ResultSink sink);
  Status DescribeInputs(uint32_t region, const Segment& segment);
  Result<Plan*> FindPlan(uint32_t region, const Segment& segment);
  Status Record(Plan& plan);
  // Waits, and copies the tensor's footprint to the host.
  Status Fetch(const TensorRef& tensor, void* target);

  // In control_flow.cc.
  class LoopRun;
  Status RunControl(uint32_t region, const format::Step& step);
  Result<int64_t> ReadScalar(const TensorRef& tensor, DType type, const char* role);

  const Model& model_;
  Stream& stream_;
  size_t plans_per_segment_;
  bool profiling_ = false;
  Buffer arena_;
  Vector<Slot> slots_;
  Vector<PlanCache> caches_;  // One for each segment.
  Vector<Plan*> plans_run_;

  // Scratch, kept so that a warm run allocates nothing.
  Vector<int64_t> key_;
  Vector<PlanInput> plan_inputs_;
  Vector<double> milliseconds_;
};

}  // namespace tiercel::lite
