#include "lite/plan/planner.h"

#include <algorithm>

#include "dnn/core/elements.h"
#include "dnn/core/groups.h"
#include "dnn/core/interrupt.h"
#include "dnn/core/views.h"
#include "dnn/selection/operators.h"

namespace tiercel::lite {
namespace {

using format::Step;

// Up to this many elements, a step on known tensors costs the reference kernels some tens of
// microseconds, once, and spares a launch on every run. It covers position ids at 512 tokens.
constexpr int64_t kMaxFoldedElements = 1024;

// Planning a step takes about as long as a reference kernel does for this many elements.
constexpr int64_t kWorkPerPart = 256;

// The shape rules refuse a longer list of axes, pads or sizes without reading it.
constexpr int64_t kMaxHostOperandLength = 2 * kMaxRank;

bool HasKernel(const Op& op) {
  return !IsView(op) && !std::holds_alternative<ConcatOp>(op) && !OperandsOf(op).shapes_only;
}

size_t GroupSizeAt(std::span<const Step> steps) {
  const size_t size = steps[0].group_size;
  const bool whole = size > 1 && size <= steps.size() &&
                     std::ranges::all_of(steps.first(size), HasKernel, &Step::op);
  return whole ? size : 1;
}

// For `count` objects that the caller constructs. Clearing them first would slow the planning of
// every new shape.
template <class T>
Result<std::span<T>> AllocateArray(size_t count, BumpAllocator& pool) {
  TIERCEL_ASSIGN(void* memory, pool.Allocate(count * sizeof(T), alignof(T)));
  return std::span(static_cast<T*>(memory), count);
}

// For views of one shape.
bool AreSameElements(const TensorView& a, const TensorView& b) {
  bool same = a.storage == b.storage && a.offset == b.offset;
  for (int axis = 0; same && axis < a.desc.rank(); ++axis) {
    same = a.desc.shape[axis] == 1 || a.desc.strides[axis] == b.desc.strides[axis];
  }
  return same;
}

Status Blame(Status status, const Step& step) {
  return std::move(status).In("node '%s' (%s)", step.name, NameOf(step.op));
}

}  // namespace

Result<Owned<Plan>> MakePlan(const PlanScope& scope, std::span<const PlanInput> inputs,
                             Stream& stream) {
  TIERCEL_ASSIGN(Owned<Plan> plan, MakeOwned<Plan>(scope.model.host(), scope.model.host()));
  PlanBuilder builder(scope.model, *plan);
  ConcatPlaces places(scope.model.host(), !scope.model.device().is_host());
  if constexpr (KeepsOperator(ConcatOp::kId)) TIERCEL_TRY(Planner::Survey(scope, inputs, places));
  Planner planner(scope, builder, kMaxFoldedElements, &places);
  TIERCEL_TRY(planner.PlanInputs(inputs));
  TIERCEL_TRY(planner.ForEachPart([&](Planner::Steps steps) { return planner.PlanPart(steps); }));
  TIERCEL_TRY(planner.PlanOutputs());
  TIERCEL_TRY(builder.Finish(stream));
  return plan;
}

Planner::Planner(const PlanScope& scope, PlanBuilder& builder, int64_t folded_elements,
                 ConcatPlaces* places)
    : model_(scope.model),
      region_(model_.program().regions[scope.region]),
      facts_(model_.schedule().regions[scope.region].values),
      segment_(scope.segment),
      liveness_(scope.liveness),
      gives_results_(&segment_ == &model_.schedule().regions[scope.region].segments.back()),
      first_value_(segment_.steps.empty() ? region_.value_count : segment_.steps[0].first_output),
      folded_elements_(folded_elements),
      builder_(builder),
      places_(places),
      selector_(model_, builder_),
      defined_(model_.host()),
      inputs_(model_.host()),
      states_(model_.host()),
      scratch_(model_.host()) {}

Status Planner::Survey(const PlanScope& scope, std::span<const PlanInput> inputs,
                       ConcatPlaces& places) {
  const auto facts = scope.model.schedule().regions[scope.region].values;
  const auto joins_temporary = [&](const Step& step) {
    return std::holds_alternative<ConcatOp>(step.op) && !facts[step.first_output].exported &&
           !facts[step.first_output].needed_by_planner;
  };
  if (std::ranges::none_of(scope.segment.steps, joins_temporary)) return {};
  Plan discarded(scope.model.host());
  PlanBuilder builder(scope.model, discarded);
  Planner planner(scope, builder, 0);
  planner.surveys_ = true;
  TIERCEL_TRY(planner.PlanInputs(inputs));
  TIERCEL_TRY(planner.ForEachPart([&](Steps steps) { return planner.SurveyPart(steps, places); }));
  places.Settle();
  return {};
}

Status Planner::SurveyPart(Steps steps, ConcatPlaces& places) {
  if (Interrupted(kWorkPerPart)) return CheckInterrupt();
  scratch_.Clear();
  for (const Step& step : steps) {
    const int64_t first_new_storage = builder_.mark().storages;
    Call call;
    TIERCEL_TRY(Blame(Declare(step, call), step));
    const TensorView& output = call.outputs[0];
    const bool is_movable = step.output_count == 1 && output.storage >= first_new_storage &&
                            !builder_.IsKnown(output) && !facts_[step.first_output].exported;
    TIERCEL_TRY(call.now ? Blame(Emit(call), step)
                         : places.Note(call, is_movable, &step != &steps.back()));
  }
  return {};
}

Status Planner::PlanInputs(std::span<const PlanInput> inputs) {
  if (!segment_.steps.empty()) {
    const Step& last = segment_.steps.back();
    TIERCEL_TRY(defined_.Resize(last.first_output + last.output_count - first_value_));
  }
  TIERCEL_TRY(inputs_.Resize(inputs.size()));
  states_.Clear();
  selector_.ForgetKernels();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const PlanInput& input = inputs[i];
    TIERCEL_ASSIGN(const TensorView view,
                   builder_.AddInput(input.desc, input.alignment, input.host_data));
    inputs_[i].Set(view);
    if (input.is_state) TIERCEL_TRY(states_.Add(i, view, input.capacity, input.growth_axis));
  }
  return {};
}

Status Planner::ForEachPart(FunctionRef<Status(Steps)> visit) const {
  for (Steps rest = segment_.steps; !rest.empty();) {
    const Steps part = rest.first(GroupSizeAt(rest));
    if (liveness_ == nullptr || liveness_->needs(part.back())) TIERCEL_TRY(visit(part));
    rest = rest.subspan(part.size());
  }
  return {};
}

Status Planner::PlanPart(Steps steps) {
  if (Interrupted(kWorkPerPart)) return CheckInterrupt();
  scratch_.Clear();
  Call calls[kMaxGroupSize];
  bool claimable = steps.size() > 1;
  for (size_t i = 0; i < steps.size(); ++i) {
    TIERCEL_TRY(Blame(Declare(steps[i], calls[i]), steps[i]));
    claimable = claimable && !calls[i].now && calls[i].outputs[0].desc.elements() != 0;
  }
  if (claimable) {
    Result<bool> claimed = selector_.EmitGroup(steps[0].group_kind, {calls, steps.size()});
    if (!claimed.ok() || *claimed) return Blame(std::move(claimed).status(), steps[0]);
  }
  for (size_t i = 0; i < steps.size(); ++i) TIERCEL_TRY(Blame(Emit(calls[i]), steps[i]));
  return {};
}

Status Planner::PlanOutputs() {
  for (size_t i = 0; i < segment_.outputs.size(); ++i) {
    TIERCEL_TRY(IsWanted(i) ? Export(segment_.outputs[i]) : builder_.AddOutput({}).status());
  }
  return {};
}

bool Planner::AppendsToState(const Step& step) const {
  return std::holds_alternative<ConcatOp>(step.op) && region_.constant(step.inputs[0]) == nullptr &&
         states_.InputOf(FindVariable(step.inputs[0]));
}

bool Planner::IsWanted(size_t output) const {
  if (liveness_ == nullptr) return true;
  return gives_results_ ? liveness_->wants_result(output)
                        : liveness_->needs(segment_.outputs[output]);
}

const TensorView& Planner::FindVariable(uint32_t value) const {
  if (value >= first_value_) return defined_[value - first_value_].view;
  const auto input = std::ranges::find(segment_.inputs, value, &SegmentInput::value);
  return inputs_[input - segment_.inputs.begin()].view;
}

Result<TensorView> Planner::Find(uint32_t value) {
  if (const auto* constant = region_.constant(value)) return builder_.AddConstant(*constant);
  return FindVariable(value);
}

Result<std::span<const int64_t>> Planner::ReadHostOperand(const TensorView& tensor) {
  const TensorDesc& desc = tensor.desc;
  if (desc.rank() > 1 || desc.elements() > kMaxHostOperandLength) {
    return std::span<const int64_t>();
  }
  if (!builder_.IsKnown(tensor)) {
    return Error(StatusCode::kInternal, "a host operand is not known while planning");
  }
  TIERCEL_ASSIGN(const void* data, builder_.HostAddress(tensor));
  TIERCEL_ASSIGN(const std::span<int64_t> values, scratch_.NewArray<int64_t>(desc.elements()));
  const int64_t stride = desc.rank() == 1 ? desc.strides[0] : 0;
  for (int64_t i = 0; i < desc.elements(); ++i) {
    values[i] = LoadScalar(data, desc.type, i * stride).integer;
  }
  return std::span<const int64_t>(values);
}

// Runs the step's shape rule and gives its outputs their places. Views are complete after this.
Status Planner::Declare(const Step& step, Call& call) {
  TIERCEL_ASSIGN(const auto inputs, AllocateArray<TensorView>(step.inputs.size(), scratch_));
  TIERCEL_ASSIGN(const auto shapes, AllocateArray<ShapeInput>(step.inputs.size(), scratch_));
  const int first_host = OperandsOf(step.op).first_host;
  for (size_t i = 0; i < inputs.size(); ++i) {
    TIERCEL_ASSIGN(const TensorView& input, Find(step.inputs[i]));
    new (&shapes[i]) ShapeInput{input.declared_type, input.desc.shape, {}};
    new (&inputs[i]) TensorView(input);
    if (static_cast<int>(i) < first_host) continue;
    TIERCEL_ASSIGN(shapes[i].host_values, ReadHostOperand(inputs[i]));
  }
  TIERCEL_TRY(InferOutputs(step.op, shapes, inferred_).As(StatusCode::kInvalidArgument));
  if (static_cast<uint32_t>(inferred_.size()) != step.output_count) {
    return Error(StatusCode::kInvalidModel, "expected %d outputs, found %u", inferred_.size(),
                 step.output_count);
  }

  const bool now = CanComputeNow(step, inputs, inferred_);
  TIERCEL_ASSIGN(const auto outputs, AllocateArray<TensorView>(step.output_count, scratch_));
  const Precision precision = now || step.keep_fp32 ? Precision::kFp32 : model_.precision();
  call = {&step.op, &step, precision, now, inputs, shapes, outputs};
  for (uint32_t i = 0; i < step.output_count; ++i) {
    TIERCEL_ASSIGN(const TensorView& output,
                   PlaceOutput(call, inferred_[i], step.first_output + i));
    new (&outputs[i]) TensorView(output);
    defined_[step.first_output + i - first_value_].Set(output);
  }
  return {};
}

bool Planner::CanComputeNow(const Step& step, std::span<const TensorView> inputs,
                            const InferredOutputs& outputs) const {
  if (OperandsOf(step.op).shapes_only || facts_[step.first_output].needed_by_planner) return true;
  if (OperandsOf(step.op).varies || OperandsOf(step.op).in_place) return false;
  const auto small = [&](const TensorDesc& desc) { return desc.elements() <= folded_elements_; };
  return std::ranges::all_of(
             inputs, [&](const TensorView& t) { return builder_.IsKnown(t) && small(t.desc); }) &&
         std::ranges::all_of(outputs, small);
}

Result<TensorView> Planner::PlaceOutput(const Call& call, const TensorDesc& inferred,
                                        uint32_t value) {
  if (IsView(*call.op)) return PlaceView(call, inferred.shape);
  // The reader has checked that it is one of the model's inputs, and Bindings that it may change.
  if (OperandsOf(*call.op).in_place) return call.inputs[0];
  if (call.now) return builder_.AddLiteral(inferred);
  if (const auto* concat = std::get_if<ConcatOp>(call.op)) {
    if (const auto grown = states_.Extend(call.inputs[0], concat->axis, inferred.shape))
      return *grown;
  }
  if (facts_[value].exported) return builder_.AddTemporary(inferred.type, inferred, true);
  TensorDesc desc = inferred;
  desc.type = model_.device().TemporaryType(desc.type, call.precision);
  return PlaceTemporary(value, inferred.type, desc);
}

Result<TensorView> Planner::PlaceTemporary(uint32_t value, DType declared_type,
                                           const TensorDesc& desc) {
  constexpr bool kHasConcat = KeepsOperator(ConcatOp::kId);
  if (kHasConcat && places_ != nullptr) {
    TIERCEL_ASSIGN(const auto place, places_->Take(value, declared_type, desc, builder_));
    if (place) return *place;
  }
  return builder_.AddTemporary(declared_type, desc);
}

Result<TensorView> Planner::PlaceView(const Call& call, const Dims& shape) {
  TensorView source = call.inputs[0];
  std::optional<View> view = MakeView(*call.op, source.desc, call.shapes, shape);
  if (!view && !call.now) {
    TIERCEL_ASSIGN(const TensorView copy,
                   PlaceTemporary(call.step->first_output, source.declared_type,
                                  TensorDesc::Dense(source.desc.type, shape)));
    TensorView target = copy;
    if (const std::optional<TensorDesc> desc = Reshaped(copy.desc, source.desc.shape)) {
      target.desc = *desc;
      if (!surveys_) TIERCEL_TRY(selector_.EmitCopy(call, source, target));
      return copy;
    }
  }
  if (!view) {
    TIERCEL_ASSIGN(source, selector_.EmitDenseCopy(call, source, source.desc.type));
    view = View{TensorDesc::Dense(source.desc.type, shape)};
  }
  return TensorView{view->desc, source.declared_type, source.storage, source.offset + view->offset};
}

Status Planner::Emit(const Call& call) {
  if (HasKernel(*call.op)) return selector_.Emit(call);
  if (const auto* concat = std::get_if<ConcatOp>(call.op)) {
    TensorView part = call.outputs[0];
    for (const TensorView& input : call.inputs) {
      part.desc.shape = input.desc.shape;
      if (!AreSameElements(input, part)) TIERCEL_TRY(selector_.EmitCopy(call, input, part));
      part.offset += part.desc.shape[concat->axis] * part.desc.strides[concat->axis];
    }
  } else if (const auto* expression = std::get_if<ShapeExprOp>(call.op)) {
    TIERCEL_ASSIGN(const ShapeExprValues values, EvaluateShapeExpr(*expression, call.shapes));
    TIERCEL_ASSIGN(void* target, builder_.HostAddress(call.outputs[0]));
    std::ranges::copy(values, static_cast<int64_t*>(target));
  }
  return {};
}

Status Planner::Export(uint32_t value) {
  TIERCEL_ASSIGN(const TensorView source, Find(value));
  if (const std::optional<size_t> input = states_.InputOf(source))
    return builder_.AddAlias(*input, source.desc);
  TIERCEL_ASSIGN(const bool adopted, builder_.AdoptAsOutput(source));
  if (adopted) return {};
  TIERCEL_ASSIGN(const TensorView target,
                 builder_.AddOutput(TensorDesc::Dense(source.declared_type, source.desc.shape)));
  Call context;
  const auto after = std::ranges::upper_bound(segment_.steps, value, {}, &Step::first_output);
  if (after != segment_.steps.begin()) context.step = &*std::prev(after);
  return selector_.EmitCopy(context, source, target);
}

}  // namespace tiercel::lite
