#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/function_ref.h"
#include "dnn/core/vector.h"
#include "lite/exec/custom_call.h"
#include "lite/model/transfers.h"
#include "lite/plan/liveness.h"
#include "lite/plan/plan_cache.h"
#include "lite/plan/planner.h"
#include "lite/plan/revisable_plan.h"
#include "lite/state/run_store.h"

namespace tiercel::lite {

// Takes a result that lies in a State, and so needs no memory.
using AliasSink = FunctionRef<Status(size_t index, const TensorRef& result)>;

// Runs regions, segment by segment, with one Session's plans, arena and stream. All but the
// accessors are called inside Stream::Enter.
class Executor {
 public:
  // `serials` counts the runs of each segment.
  Executor(const Transfers& transfers, Buffer& arena, Allocator& arena_allocator,
           std::span<uint64_t> serials, size_t plans_per_segment);
  Status Initialize();

  // Where to put a region's parameter before running it.
  TensorRef& parameter(uint32_t region, size_t index) {
    return slots_[model_.schedule().regions[region].first_parameter_slot + index].tensor;
  }
  // Of the model's own region; select its results before running it.
  Liveness& liveness() { return liveness_; }
  RunStore& store() { return store_; }

  // Forgets the last run's plans, and runs the model's own region.
  Status RunModel(ResultSink sink, AliasSink alias);
  // The one plan that RunModel would use. Unsupported if the model's plans depend on data.
  Result<Plan*> PlanModel();

  // While a KV cache grows, shapes never repeat, so each segment revises one plan and caches none.
  void set_growing(bool growing) { growing_ = growing; }
  bool growing() const { return growing_; }
  void set_profiling(bool enabled) { profiling_ = enabled; }

  // In order of their first use.
  std::span<Plan* const> plans_of_last_run() const { return plans_run_; }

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
  static Status Refer(Slot& slot, const TensorRef& tensor) {
    slot.tensor = tensor;
    return {};
  }
  const Liveness* LivenessOf(uint32_t region) const { return region == 0 ? &liveness_ : nullptr; }

  Status RunRegion(uint32_t region, ResultSink sink, AliasSink alias);
  Status RunSegment(uint32_t region, const Segment& segment, ResultSink sink, AliasSink alias);
  Status DescribeInputs(uint32_t region, const Segment& segment);
  void OfferCapacities(uint32_t region, const Segment& segment);
  Result<Plan*> FindPlan(uint32_t region, const Segment& segment);
  Result<Plan*> RevisePlan(const PlanScope& scope);
  void LogPlanning(Plan& plan) const;
  Status Retire(const Plan& plan);
  Status Record(Plan& plan);

  // The steps that it carries out itself.
  Status RunOwnStep(uint32_t region, const format::Step& step);
  Status RunBox(const TensorRef& x, Slot& y);
  Status RunUnbox(const UnboxOp& op, const TensorRef& x, Slot& y);
  Status RunTextStep(uint32_t region, const format::Step& step, TextFunction function);
  Result<int64_t> ReadScalar(const TensorRef& tensor, DType type, const char* role);

  // In control_flow.cc.
  class LoopRun;
  Status RunIf(uint32_t region, const format::Step& step);
  Status RunLoop(uint32_t region, const format::Step& step);

  const Transfers& transfers_;
  const Model& model_;
  Stream& stream_;
  Buffer& arena_;
  Allocator& arena_allocator_;
  std::span<uint64_t> serials_;
  size_t plans_per_segment_;
  bool growing_ = false;
  bool profiling_ = false;
  Liveness liveness_;
  RunStore store_;
  CustomCall custom_call_;
  Vector<Slot> slots_;
  Vector<PlanCache> caches_;  // Both have one for each segment.
  Vector<Owned<RevisablePlan>> revisable_;
  Vector<Plan*> plans_run_;

  // Scratch, kept so that a warm run allocates nothing.
  Vector<int64_t> key_;
  Vector<PlanInput> plan_inputs_;
  Vector<double> milliseconds_;
};

}  // namespace tiercel::lite
