#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/vector.h"
#include "lite/plan/planner.h"

namespace tiercel::lite {

// A plan that follows shapes which change a little on each run, as a decoder's do with each token.
// Only the steps that see a change are planned again, and on a GPU only their nodes of the one
// graph are patched. Used inside Stream::Enter.
class RevisablePlan {
 public:
  explicit RevisablePlan(const PlanScope& scope);

  // As MakePlan. `key` tells the inputs apart.
  Status Make(std::span<const int64_t> key, std::span<const PlanInput> inputs, Stream& stream);
  // False if other inputs need other launches or temporaries, or cannot be planned at all. The
  // plan is then unusable.
  bool Revise(std::span<const int64_t> key, std::span<const PlanInput> inputs, Stream& stream);

  Plan& plan() { return plan_; }

 private:
  // Holds the kernels and literals of one revision, until later ones have replaced them all.
  struct Generation {
    explicit Generation(Allocator& host) : pool(host) {}

    BumpAllocator pool;
    size_t parts = 0;
  };

  // What a step or group added to the builder. The last part has no steps: it gives the outputs.
  struct Part {
    Planner::Steps steps;
    PlanBuilder::Mark begin;
    PlanBuilder::Mark end = {};
    Generation* generation = nullptr;  // Null for the plan's own pool.
    bool is_always_redone = false;
  };

  Status PlanPart(Part& part);
  Status ReviseParts(std::span<const PlanInput> inputs, Stream& stream);
  bool SeesChange(const Part& part) const;
  Status Redo(Part& part, Generation& generation);

  PlanScope scope_;
  Plan plan_;
  PlanBuilder builder_;
  Planner planner_;
  Vector<int64_t> key_;
  Vector<int64_t> selection_;
  Vector<Part> parts_;
  Vector<Owned<Generation>> generations_;
  Vector<bool> changed_;  // In this revision, for each of the region's values.
};

}  // namespace tiercel::lite
