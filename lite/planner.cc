#include "lite/planner.h"

#include <algorithm>

#include "dnn/core/elements.h"
#include "dnn/core/groups.h"
#include "dnn/core/views.h"
#include "lite/kernel_selector.h"
#include "lite/plan_builder.h"

namespace tiercel::lite {
namespace {

using format::Step;

// Up to this many elements, a step on known tensors costs the reference kernels some tens of
// microseconds, once, and spares a launch on every run. It covers position ids at 512 tokens.
constexpr int64_t kMaxFoldedElements = 1024;

// The shape rules refuse a longer list of axes, pads or sizes without reading it.
constexpr int64_t kMaxHostOperandLength = 2 * kMaxRank;

bool HasKernel(const Op& op) {
  return !IsView(op) && !std::holds_alternative<ConcatOp>(op) && !OperandsOf(op).shapes_only;
}

class Planner {
 public:
  Planner(const Model& model, uint32_t region, const Segment& segment, const Liveness* liveness,
          Plan& plan)
      : model_(model),
        region_(model.program().regions[region]),
        facts_(model.schedule().regions[region].values),
        segment_(segment),
        liveness_(liveness),
        gives_results_(&segment == &model.schedule().regions[region].segments.back()),
        first_value_(segment.steps.empty() ? region_.value_count : segment.steps[0].first_output),
        builder_(model, plan),
        selector_(model, builder_),
        scratch_(model.host()),
        defined_(model.host()),
        inputs_(model.host()),
        states_(model.host()) {}

  Status Run(std::span<const PlanInput> inputs, Stream& stream) {
    for (const PlanInput& input : inputs) {
      TIERCEL_ASSIGN(const Placed placed,
                     builder_.AddInput(input.desc, input.alignment, input.host_data));
      TIERCEL_TRY(inputs_.Append(placed));
      if (input.is_state)
        TIERCEL_TRY(states_.Append({inputs_.size() - 1, input.room, input.room_axis, placed.desc}));
    }
    TIERCEL_TRY(defined_.Reserve(segment_.steps.size()));
    for (std::span<const Step> rest = segment_.steps; !rest.empty();) {
      const size_t size = GroupSizeAt(rest);
      const Step& last = rest[size - 1];
      if (liveness_ == nullptr || liveness_->needs(last)) {
        TIERCEL_TRY(PlanSteps(rest.first(size)));
      } else {
        TIERCEL_TRY(defined_.Resize(last.first_output + last.output_count - first_value_));
      }
      rest = rest.subspan(size);
    }
    for (size_t i = 0; i < segment_.outputs.size(); ++i) {
      TIERCEL_TRY(IsWanted(i) ? Export(segment_.outputs[i]) : builder_.AddOutput({}).status());
    }
    return builder_.Finish(stream);
  }

 private:
  // An input that lies in a State.
  struct StateInput {
    size_t input;
    int64_t room;
    int axis;
    TensorDesc extended;  // By the Concat that took the room; until then, the input's own.
  };

  // Null unless `tensor` is such an input, whole, or else its extension.
  StateInput* FindState(const Placed& tensor) {
    for (StateInput& state : states_) {
      const Placed& input = inputs_[state.input];
      if (tensor.storage == input.storage && tensor.offset == 0 &&
          (tensor.desc == input.desc || tensor.desc == state.extended))
        return &state;
    }
    return nullptr;
  }

  // A Concat's output as the extension of its first input, if that has the room.
  std::optional<Placed> ExtendInPlace(const Call& call, const Dims& shape) {
    const auto* concat = std::get_if<ConcatOp>(call.op);
    StateInput* state = concat != nullptr ? FindState(call.inputs[0]) : nullptr;
    if (state == nullptr || state->room == 0 || concat->axis != state->axis ||
        shape[state->axis] > state->room)
      return std::nullopt;
    state->room = 0;
    state->extended.shape = shape;
    Placed extension = call.inputs[0];
    extension.desc = state->extended;
    return extension;
  }

  bool IsWanted(size_t output) const {
    if (liveness_ == nullptr) return true;
    return gives_results_ ? liveness_->wants_result(output)
                          : liveness_->needs(segment_.outputs[output]);
  }

  static size_t GroupSizeAt(std::span<const Step> steps) {
    const size_t size = steps[0].group_size;
    const bool whole = size > 1 && size <= steps.size() &&
                       std::ranges::all_of(steps.first(size), HasKernel, &Step::op);
    return whole ? size : 1;
  }

  static Status Blame(Status status, const Step& step) {
    return std::move(status).In("node '%s' (%s)", step.name, NameOf(step.op));
  }

  // A single step, or the members of a group.
  Status PlanSteps(std::span<const Step> steps) {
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

  Result<Placed> Find(uint32_t value) {
    if (value >= first_value_) return defined_[value - first_value_];
    if (const auto* constant = region_.constant(value)) return builder_.AddConstant(*constant);
    const auto input = std::ranges::find(segment_.inputs, value, &SegmentInput::value);
    return inputs_[input - segment_.inputs.begin()];
  }

  Result<std::span<const int64_t>> ReadHostOperand(const Placed& tensor) {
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

  // Runs the step's shape rule and gives its outputs their places. Views and shape expressions are
  // complete after this.
  Status Declare(const Step& step, Call& call) {
    TIERCEL_ASSIGN(const auto inputs, scratch_.NewArray<Placed>(step.inputs.size()));
    TIERCEL_ASSIGN(const auto shapes, scratch_.NewArray<ShapeInput>(step.inputs.size()));
    const int first_host = OperandsOf(step.op).first_host;
    for (size_t i = 0; i < inputs.size(); ++i) {
      TIERCEL_ASSIGN(inputs[i], Find(step.inputs[i]));
      shapes[i] = {inputs[i].stated, inputs[i].desc.shape, {}};
      if (static_cast<int>(i) < first_host) continue;
      TIERCEL_ASSIGN(shapes[i].host_values, ReadHostOperand(inputs[i]));
    }
    Result<InferredOutputs> inferred = InferOutputs(step.op, shapes);
    if (!inferred.ok()) return std::move(inferred).status().As(StatusCode::kInvalidArgument);
    if (static_cast<uint32_t>(inferred->size()) != step.output_count) {
      return Error(StatusCode::kInvalidModel, "expected %d outputs, found %u", inferred->size(),
                   step.output_count);
    }

    const bool now = CanComputeNow(step, inputs, *inferred);
    TIERCEL_ASSIGN(const auto outputs, scratch_.NewArray<Placed>(step.output_count));
    const Precision precision = now || step.keep_fp32 ? Precision::kFp32 : model_.precision();
    call = {&step.op, &step, precision, now, inputs, shapes, outputs};
    for (uint32_t i = 0; i < step.output_count; ++i) {
      TIERCEL_ASSIGN(outputs[i], PlaceOutput(call, (*inferred)[i], step.first_output + i));
      TIERCEL_TRY(defined_.Append(outputs[i]));
    }
    return {};
  }

  bool CanComputeNow(const Step& step, std::span<const Placed> inputs,
                     const InferredOutputs& outputs) const {
    if (OperandsOf(step.op).shapes_only || facts_[step.first_output].needed_by_planner) return true;
    if (OperandsOf(step.op).varies) return false;
    const auto small = [](const TensorDesc& desc) { return desc.elements() <= kMaxFoldedElements; };
    return std::ranges::all_of(
               inputs, [&](const Placed& t) { return builder_.IsKnown(t) && small(t.desc); }) &&
           std::ranges::all_of(outputs, small);
  }

  // A CPU computes in float32, so rounding to float16 between steps would cost time and accuracy.
  DType TemporaryType(DType stated, Precision precision) const {
    const bool widens = stated == DType::kFloat16 && model_.device().is_host() &&
                        model_.precision() != Precision::kFp16;
    return widens ? DType::kFloat32 : StorageType(stated, precision);
  }

  Result<Placed> PlaceOutput(const Call& call, const TensorDesc& inferred, uint32_t value) {
    if (IsView(*call.op)) return PlaceView(call, inferred.shape);
    if (call.now) return builder_.AddLiteral(inferred);
    if (const std::optional<Placed> extension = ExtendInPlace(call, inferred.shape))
      return *extension;
    const bool exported = facts_[value].exported;
    TensorDesc desc = inferred;
    if (!exported) desc.type = TemporaryType(desc.type, call.precision);
    return builder_.AddTemporary(inferred.type, desc, exported);
  }

  Result<Placed> PlaceView(const Call& call, const Dims& shape) {
    Placed source = call.inputs[0];
    std::optional<View> view = MakeView(*call.op, source.desc, call.shapes, shape);
    if (!view) {
      TIERCEL_ASSIGN(source, selector_.EmitDenseCopy(call, source, source.desc.type));
      view = View{TensorDesc::Dense(source.desc.type, shape)};
    }
    return Placed{view->desc, source.stated, source.storage, source.offset + view->offset};
  }

  Status Emit(const Call& call) {
    if (HasKernel(*call.op)) return selector_.Emit(call);
    if (const auto* concat = std::get_if<ConcatOp>(call.op)) {
      Placed part = call.outputs[0];
      for (const Placed& input : call.inputs) {
        part.desc.shape = input.desc.shape;
        const bool in_place = &input == call.inputs.data() && input.storage == part.storage;
        if (!in_place) TIERCEL_TRY(selector_.EmitCopy(call, input, part));
        part.offset += part.desc.shape[concat->axis] * part.desc.strides[concat->axis];
      }
    } else if (const auto* expression = std::get_if<ShapeExprOp>(call.op)) {
      TIERCEL_ASSIGN(const ShapeExprValues values, EvaluateShapeExpr(*expression, call.shapes));
      TIERCEL_ASSIGN(void* target, builder_.HostAddress(call.outputs[0]));
      std::ranges::copy(values, static_cast<int64_t*>(target));
    }
    return {};
  }

  Status Export(uint32_t value) {
    TIERCEL_ASSIGN(const Placed source, Find(value));
    if (const StateInput* state = FindState(source))
      return builder_.AddAlias(state->input, source.desc);
    TIERCEL_ASSIGN(const bool adopted, builder_.AdoptAsOutput(source));
    if (adopted) return {};
    TIERCEL_ASSIGN(const Placed target,
                   builder_.AddOutput(TensorDesc::Dense(source.stated, source.desc.shape)));
    Call context;
    const auto after = std::ranges::upper_bound(segment_.steps, value, {}, &Step::first_output);
    if (after != segment_.steps.begin()) context.step = &*std::prev(after);
    return selector_.EmitCopy(context, source, target);
  }

  const Model& model_;
  const format::Region& region_;
  std::span<const ValueFacts> facts_;
  const Segment& segment_;
  const Liveness* liveness_;
  bool gives_results_;
  uint32_t first_value_;  // Of those that the segment defines.
  PlanBuilder builder_;
  KernelSelector selector_;
  Pool scratch_;
  Vector<Placed> defined_;
  Vector<Placed> inputs_;
  Vector<StateInput> states_;
};

}  // namespace

Result<Owned<Plan>> MakePlan(const Model& model, uint32_t region, const Segment& segment,
                             std::span<const PlanInput> inputs, const Liveness* liveness,
                             Stream& stream) {
  TIERCEL_ASSIGN(Owned<Plan> plan, MakeOwned<Plan>(model.host(), model.host()));
  TIERCEL_TRY(Planner(model, region, segment, liveness, *plan).Run(inputs, stream));
  return plan;
}

}  // namespace tiercel::lite
