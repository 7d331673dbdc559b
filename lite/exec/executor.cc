#include "lite/exec/executor.h"

#include <algorithm>
#include <ranges>

#include "dnn/core/elements.h"
#include "dnn/core/interrupt.h"
#include "lite/model/footprint.h"
#include "lite/state/state.h"
#include "lite/state/string_functions.h"

namespace tiercel::lite {
namespace {

size_t AlignmentOf(const void* data) {
  const uintptr_t bits = reinterpret_cast<uintptr_t>(data) | kBindingAlignment;
  return bits & -bits;
}

size_t WordsFor(const TensorDesc& desc) {
  return CeilDiv(FootprintOf(desc).bytes, sizeof(int64_t));
}

}  // namespace

Executor::Executor(const Transfers& transfers, Buffer& arena, Allocator& arena_allocator,
                   std::span<uint64_t> serials, size_t plans_per_segment)
    : transfers_(transfers),
      model_(transfers.model()),
      stream_(transfers.stream()),
      arena_(arena),
      arena_allocator_(arena_allocator),
      serials_(serials),
      plans_per_segment_(plans_per_segment),
      liveness_(model_.program().main(), model_.host()),
      store_(transfers),
      custom_call_(transfers, store_),
      slots_(model_.host()),
      caches_(model_.host()),
      revisable_(model_.host()),
      plans_run_(model_.host()),
      key_(model_.host()),
      plan_inputs_(model_.host()),
      milliseconds_(model_.host()) {}

Status Executor::Initialize() {
  TIERCEL_TRY(slots_.Resize(model_.schedule().slot_count));
  TIERCEL_TRY(revisable_.Resize(model_.schedule().segment_count));
  while (caches_.size() < model_.schedule().segment_count) {
    TIERCEL_TRY(caches_.Append(PlanCache(model_.host())));
  }
  return {};
}

Status Executor::RunModel(ResultSink sink, AliasSink alias) {
  plans_run_.clear();
  return RunRegion(0, sink, alias);
}

Result<Plan*> Executor::PlanModel() {
  const std::span<const Segment> segments = model_.schedule().regions[0].segments;
  if (segments.size() == 1 && std::ranges::none_of(segments[0].inputs, &SegmentInput::keyed)) {
    plans_run_.clear();
    growing_ = false;
    TIERCEL_ASSIGN(Plan * plan, FindPlan(0, segments[0]));
    TIERCEL_TRY(Record(*plan));
    return plan;
  }
  return Error(
      StatusCode::kUnsupported,
      "the model's steps or sizes depend on its inputs' values, and not only on their shapes");
}

Result<void*> Executor::Fill(Slot& slot, const TensorDesc& desc) {
  TIERCEL_TRY(growing_ ? transfers_.ReserveGrowing(slot.memory, desc.dense_bytes())
                       : transfers_.Reserve(slot.memory, desc.dense_bytes()));
  slot.tensor = {desc, slot.memory.data()};
  return slot.tensor.data;
}

Status Executor::RunRegion(uint32_t region, ResultSink sink, AliasSink alias) {
  const std::span<const Segment> segments = model_.schedule().regions[region].segments;
  for (const Segment& segment : segments.first(segments.size() - 1)) {
    if (segment.is_control) {
      const format::Step& step = segment.steps[0];
      if (region == 0 && !liveness_.needs(step)) continue;
      TIERCEL_TRY(RunOwnStep(region, step).In("node '%s' (%s)", step.name, NameOf(step.op)));
      continue;
    }
    const auto slot = [&](size_t index) -> Slot& { return SlotOf(region, segment.outputs[index]); };
    TIERCEL_TRY(RunSegment(
        region, segment,
        [&](size_t index, const TensorDesc& desc) { return Fill(slot(index), desc); },
        [&](size_t index, const TensorRef& result) { return Refer(slot(index), result); }));
  }
  return RunSegment(region, segments.back(), sink, alias);
}

Status Executor::RunSegment(uint32_t region, const Segment& segment, ResultSink sink,
                            AliasSink alias) {
  TIERCEL_TRY(CheckInterrupt());
  TIERCEL_ASSIGN(Plan * plan, FindPlan(region, segment));
  TIERCEL_TRY(transfers_.Reserve(arena_, plan->arena_bytes(), arena_allocator_));
  plan->set_serial(serials_[segment.id]++);
  plan->BindArena(arena_.data());
  for (size_t i = 0; i < segment.inputs.size(); ++i) {
    plan->BindInput(i, SlotOf(region, segment.inputs[i].value).tensor.data);
  }
  for (size_t i = 0; i < segment.outputs.size(); ++i) {
    if (plan->output_descs()[i].type == DType::kUndefined || plan->alias_of(i) >= 0) continue;
    TIERCEL_ASSIGN(void* data, sink(i, plan->output_descs()[i]));
    plan->BindOutput(i, data);
  }
  TIERCEL_TRY(Record(*plan));
  if (profiling_) TIERCEL_TRY(milliseconds_.Resize(plan->launches().size()));
  TIERCEL_TRY(profiling_ ? plan->Profile(stream_, milliseconds_) : plan->Run(stream_));
  for (size_t i = 0; i < segment.outputs.size(); ++i) {
    if (plan->alias_of(i) < 0) continue;
    const TensorRef& input = SlotOf(region, segment.inputs[plan->alias_of(i)].value).tensor;
    input.state->capacity_is_claimed |= plan->output_descs()[i] != input.desc;
    TIERCEL_TRY(alias(i, {plan->output_descs()[i], input.data, input.state}));
  }
  return {};
}

// A State that comes in twice offers its spare capacity only once.
void Executor::OfferCapacities(uint32_t region, const Segment& segment) {
  const auto state_of = [&](size_t i) {
    return SlotOf(region, segment.inputs[i].value).tensor.state;
  };
  for (size_t i = 0; i < plan_inputs_.size(); ++i) {
    PlanInput& input = plan_inputs_[i];
    if (!input.is_state || state_of(i)->capacity_is_claimed || state_of(i)->capacity() == 0)
      continue;
    input.capacity = state_of(i)->capacity();
    input.growth_axis = state_of(i)->axis();
    state_of(i)->capacity_is_claimed = true;
  }
  for (size_t i = 0; i < plan_inputs_.size(); ++i) {
    if (plan_inputs_[i].capacity != 0) state_of(i)->capacity_is_claimed = false;
  }
}

// The key holds the keyed inputs' bytes, where the planner reads them, then every input's layout,
// then their capacities, then the results that are wanted.
Status Executor::DescribeInputs(uint32_t region, const Segment& segment) {
  const Liveness* liveness = LivenessOf(region);
  const auto needed = [&](const SegmentInput& input) {
    return liveness == nullptr || liveness->needs(input.value);
  };
  const std::span<const int64_t> selection =
      liveness != nullptr ? liveness->key() : std::span<int64_t>();
  size_t words = selection.size() + segment.inputs.size();
  size_t keyed_words = 0;
  for (const SegmentInput& input : segment.inputs | std::views::filter(needed)) {
    const TensorDesc& desc = SlotOf(region, input.value).tensor.desc;
    words += 3 + 2 * desc.rank();
    if (input.keyed) keyed_words += WordsFor(desc);
  }
  key_.clear();
  // The first word gives the empty tensors an address, and tells where the layouts begin.
  TIERCEL_TRY(key_.Resize(1 + keyed_words + words));
  TIERCEL_TRY(plan_inputs_.Resize(segment.inputs.size()));
  key_[0] = static_cast<int64_t>(keyed_words);
  int64_t* contents = key_.data() + 1;
  int64_t* layout = contents + keyed_words;
  for (size_t i = 0; i < segment.inputs.size(); ++i) {
    if (!needed(segment.inputs[i])) {
      plan_inputs_[i] = {};
      continue;
    }
    const TensorRef& tensor = SlotOf(region, segment.inputs[i].value).tensor;
    PlanInput& input = plan_inputs_[i];
    input = {tensor.desc, AlignmentOf(tensor.data)};
    input.is_state = tensor.state != nullptr && !segment.inputs[i].keyed;
    *layout++ = static_cast<int64_t>(tensor.desc.type);
    *layout++ = static_cast<int64_t>(input.alignment);
    *layout++ = tensor.desc.rank();
    layout = std::ranges::copy(tensor.desc.shape, layout).out;
    layout = std::ranges::copy(tensor.desc.strides, layout).out;
    if (!segment.inputs[i].keyed) continue;
    TIERCEL_TRY(transfers_.Fetch(tensor, contents));
    input.host_data = reinterpret_cast<std::byte*>(contents) + FootprintOf(tensor.desc).before;
    contents += WordsFor(tensor.desc);
  }
  OfferCapacities(region, segment);
  for (const PlanInput& input : plan_inputs_)
    *layout++ = input.is_state ? input.capacity * kMaxRank + input.growth_axis : -1;
  std::ranges::copy(selection, layout);
  return {};
}

Result<Plan*> Executor::FindPlan(uint32_t region, const Segment& segment) {
  TIERCEL_TRY(DescribeInputs(region, segment));
  const PlanScope scope = {model_, region, segment, LivenessOf(region)};
  if (growing_) return RevisePlan(scope);
  PlanCache& cache = caches_[segment.id];
  if (Plan* plan = cache.Find(key_)) return plan;
  TIERCEL_ASSIGN(Owned<Plan> made, MakePlan(scope, plan_inputs_, stream_));
  LogPlanning(*made);
  if (cache.size() >= plans_per_segment_) {
    TIERCEL_TRY(Retire(cache.oldest()));
    cache.DropOldest();
  }
  Plan* plan = made.get();
  TIERCEL_TRY(cache.Insert(key_, std::move(made)));
  return plan;
}

Result<Plan*> Executor::RevisePlan(const PlanScope& scope) {
  Owned<RevisablePlan>& kept = revisable_[scope.segment.id];
  if (kept && kept->Revise(key_, plan_inputs_, stream_)) return &kept->plan();
  if (const Owned<RevisablePlan> spoilt = std::move(kept)) TIERCEL_TRY(Retire(spoilt->plan()));
  TIERCEL_ASSIGN(Owned<RevisablePlan> made, MakeOwned<RevisablePlan>(model_.host(), scope));
  TIERCEL_TRY(made->Make(key_, plan_inputs_, stream_));
  LogPlanning(made->plan());
  kept = std::move(made);
  return &kept->plan();
}

void Executor::LogPlanning(Plan& plan) const {
  model_.Log(TIERCEL_LOG_INFO, "planned %zu kernels for new shapes, with an arena of %zu bytes",
             plan.launches().size(), plan.arena_bytes());
}

// Afterwards the plan may be destroyed.
Status Executor::Retire(const Plan& plan) {
  TIERCEL_TRY(plans_run_.Resize(plans_run_.size() - std::ranges::remove(plans_run_, &plan).size()));
  return stream_.Synchronize();
}

Status Executor::Record(Plan& plan) {
  if (std::ranges::find(plans_run_, &plan) != plans_run_.end()) return {};
  plan.ClearProfile();
  return plans_run_.Append(&plan);
}

Status Executor::RunOwnStep(uint32_t region, const format::Step& step) {
  for (const uint32_t value : step.inputs) {
    const format::ConstantInfo* constant = model_.program().regions[region].constant(value);
    if (constant == nullptr) continue;
    TIERCEL_ASSIGN(SlotOf(region, value).tensor, transfers_.OnDevice(*constant));
  }
  const auto input = [&](size_t i) { return SlotOf(region, step.inputs[i]).tensor; };
  const auto output = [&](size_t i) -> Slot& { return SlotOf(region, step.first_output + i); };
  if (std::holds_alternative<IfOp>(step.op)) return RunIf(region, step);
  if (std::holds_alternative<LoopOp>(step.op)) return RunLoop(region, step);
  if (const auto* custom = std::get_if<CustomOp>(&step.op)) {
    return custom_call_.Run(
        *custom, step.inputs.size(), input,
        [&](size_t i, const TensorDesc& desc) { return Fill(output(i), desc); });
  }
  const auto* text = std::get_if<TextOp>(&step.op);
  if (step.output_count != (text != nullptr && text->function == TextFunction::kSplit ? 2 : 1)) {
    return Error(StatusCode::kInvalidModel, "it cannot have %u outputs", step.output_count);
  }
  if (text != nullptr) return RunTextStep(region, step, text->function);
  if (const auto* unbox = std::get_if<UnboxOp>(&step.op))
    return RunUnbox(*unbox, input(0), output(0));
  return RunBox(input(0), output(0));
}

Status Executor::RunBox(const TensorRef& x, Slot& y) {
  if (HandleDepth(x.desc.type) == kMaxHandleDepth)
    return Error(StatusCode::kInvalidModel, "handles nest too deep");
  TIERCEL_ASSIGN(int64_t handle, store_.Box(x, CopyDirection::kWithinDevice));
  TIERCEL_ASSIGN(y.tensor, transfers_.Send({TensorDesc::Dense(Boxed(x.desc.type), {}), &handle},
                                           CopyDirection::kToDevice, y.memory));
  return {};
}

Status Executor::RunUnbox(const UnboxOp& op, const TensorRef& x, Slot& y) {
  if (!IsHandle(x.desc.type))
    return Error(StatusCode::kInvalidModel, "expected a handle, found %s", NameOf(x.desc.type));
  TIERCEL_ASSIGN(const int64_t handle, ReadScalar(x, x.desc.type, "handle"));
  TIERCEL_ASSIGN(y.tensor, store_.Unbox(handle, Unboxed(x.desc.type)));
  if (op.rank < 0 || op.rank == y.tensor.desc.rank()) return {};
  return Error(StatusCode::kInvalidArgument, "expected an item of rank %d, found shape %s", op.rank,
               DimsText(y.tensor.desc.shape).c_str());
}

Status Executor::RunTextStep(uint32_t region, const format::Step& step, TextFunction function) {
  Buffer scratch[TextOp::kOperands.max];
  TensorRef inputs[TextOp::kOperands.max];
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    TIERCEL_ASSIGN(inputs[i],
                   transfers_.FetchDense(SlotOf(region, step.inputs[i]).tensor, scratch[i]));
  }
  uint32_t next = step.first_output;
  return RunText(function, {inputs, step.inputs.size()}, store_.strings(), model_.host(),
                 [&](const TensorRef& output) -> Status {
                   Slot& slot = SlotOf(region, next++);
                   TIERCEL_ASSIGN(slot.tensor,
                                  transfers_.Send(output, CopyDirection::kToDevice, slot.memory));
                   return {};
                 });
}

Result<int64_t> Executor::ReadScalar(const TensorRef& tensor, DType type, const char* role) {
  if (tensor.desc.type != type || tensor.desc.elements() != 1) {
    return Error(StatusCode::kInvalidArgument, "expected one %s as the %s, found %s of shape %s",
                 NameOf(type), role, NameOf(tensor.desc.type), DimsText(tensor.desc.shape).c_str());
  }
  int64_t bytes = 0;
  TIERCEL_TRY(transfers_.Fetch(tensor, &bytes));
  return LoadScalar(&bytes, type, 0).integer;
}

}  // namespace tiercel::lite
