#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "dnn/core/function_ref.h"
#include "lite/model/model.h"
#include "lite/plan/concat_places.h"
#include "lite/plan/kernel_selector.h"
#include "lite/plan/liveness.h"
#include "lite/plan/plan.h"
#include "lite/plan/plan_builder.h"
#include "lite/plan/state_inputs.h"

namespace tiercel::lite {

// One input of a segment, as its plans depend on it.
struct PlanInput {
  TensorDesc desc;
  size_t alignment = kBindingAlignment;
  // For a keyed input: a host copy, laid out as `desc` says. Read only while planning.
  const void* host_data = nullptr;
  // It lies in a State, so an output may refer to it rather than copy it.
  bool is_state = false;
  // If not 0, one Concat along `growth_axis` may extend it in place to this size.
  int64_t capacity = 0;
  int growth_axis = 0;
};

// What to plan. `liveness` is null if everything is needed.
struct PlanScope {
  const Model& model;
  uint32_t region;
  const Segment& segment;
  const Liveness* liveness;
};

// Infers the shapes of a segment, turns views into strides, computes what depends only on shapes,
// prepares a kernel for the rest and lays out the arena. Called inside Stream::Enter. A step that
// the shapes do not fit is a kInvalidArgument that names it.
Result<Owned<Plan>> MakePlan(const PlanScope& scope, std::span<const PlanInput> inputs,
                             Stream& stream);

// The stages of MakePlan, in their order. Each may be repeated over a rewound builder.
class Planner {
 public:
  using Steps = std::span<const format::Step>;

  // A step on known tensors of up to `folded_elements` is computed while planning.
  // Tensors take the places that `places`, if not null, has settled.
  Planner(const PlanScope& scope, PlanBuilder& builder, int64_t folded_elements,
          ConcatPlaces* places = nullptr);

  // Fills in `places` from the shapes alone, if the segment has a Concat that could gain by it.
  static Status Survey(const PlanScope& scope, std::span<const PlanInput> inputs,
                       ConcatPlaces& places);

  Status PlanInputs(std::span<const PlanInput> inputs);
  // Visits each step that is needed. The members of a group are visited together, as one part.
  Status ForEachPart(FunctionRef<Status(Steps)> visit) const;
  Status PlanPart(Steps steps);
  Status PlanOutputs();

  // Whether the last planning of an input, or of a step's output, changed what its users see.
  bool InputHasChanged(size_t index) const { return HasChanged(inputs_[index]); }
  bool ValueHasChanged(uint32_t value) const { return HasChanged(defined_[value - first_value_]); }
  // Whether the step is a Concat that may append in place to a State.
  bool AppendsToState(const format::Step& step) const;

 private:
  struct Definition {
    void Set(const TensorView& tensor) {
      moved = view != tensor;
      view = tensor;
    }

    TensorView view;
    bool moved = false;
  };

  bool HasChanged(const Definition& x) const { return x.moved || builder_.HasChanged(x.view); }
  bool IsWanted(size_t output) const;
  const TensorView& FindVariable(uint32_t value) const;
  Result<TensorView> Find(uint32_t value);
  Result<std::span<const int64_t>> ReadHostOperand(const TensorView& tensor);
  Status SurveyPart(Steps steps, ConcatPlaces& places);
  Status Declare(const format::Step& step, Call& call);
  bool CanComputeNow(const format::Step& step, std::span<const TensorView> inputs,
                     const InferredOutputs& outputs) const;
  Result<TensorView> PlaceOutput(const Call& call, const TensorDesc& inferred, uint32_t value);
  Result<TensorView> PlaceView(const Call& call, const Dims& shape);
  Result<TensorView> PlaceTemporary(uint32_t value, DType declared_type, const TensorDesc& desc);
  Status Emit(const Call& call);
  Status Export(uint32_t value);

  const Model& model_;
  const format::Region& region_;
  std::span<const ValueFacts> facts_;
  const Segment& segment_;
  const Liveness* liveness_;
  bool gives_results_;
  uint32_t first_value_;  // Of those that the segment defines.
  int64_t folded_elements_;
  PlanBuilder& builder_;
  ConcatPlaces* places_;
  bool surveys_ = false;
  KernelSelector selector_;
  Vector<Definition> defined_;
  Vector<Definition> inputs_;
  StateInputs states_;
  InferredOutputs inferred_;  // Of the step that is being declared.
  BumpAllocator scratch_;     // Holds the operands of one part.
};

}  // namespace tiercel::lite
