#include "lite/plan/revisable_plan.h"

#include <algorithm>

namespace tiercel::lite {
namespace {

// What is folded is computed anew on each revision, so beyond lists of sizes a launch is cheaper.
constexpr int64_t kMaxFoldedElements = 16;

Status Assign(Vector<int64_t>& target, std::span<const int64_t> words) {
  TIERCEL_TRY(target.Resize(words.size()));
  std::ranges::copy(words, target.begin());
  return {};
}

std::span<const int64_t> SelectionOf(const PlanScope& scope) {
  return scope.liveness != nullptr ? scope.liveness->key() : std::span<const int64_t>();
}

}  // namespace

RevisablePlan::RevisablePlan(const PlanScope& scope)
    : scope_(scope),
      plan_(scope.model.host()),
      builder_(scope.model, plan_),
      planner_(scope, builder_, kMaxFoldedElements),
      key_(scope.model.host()),
      selection_(scope.model.host()),
      parts_(scope.model.host()),
      generations_(scope.model.host()),
      changed_(scope.model.host()) {}

Status RevisablePlan::Make(std::span<const int64_t> key, std::span<const PlanInput> inputs,
                           Stream& stream) {
  TIERCEL_TRY(Assign(key_, key));
  TIERCEL_TRY(Assign(selection_, SelectionOf(scope_)));
  TIERCEL_TRY(changed_.Resize(scope_.model.program().regions[scope_.region].value_count));
  TIERCEL_TRY(planner_.PlanInputs(inputs));
  const auto add = [&](Planner::Steps steps) -> Status {
    Part part = {steps, builder_.mark()};
    TIERCEL_TRY(PlanPart(part));
    part.end = builder_.mark();
    return parts_.Append(part);
  };
  TIERCEL_TRY(planner_.ForEachPart(add));
  TIERCEL_TRY(add({}));
  TIERCEL_TRY(plan_.ExpectRevisions());
  return builder_.Finish(stream);
}

// Each revision offers the States' spare capacity afresh, so it redoes any step that may claim it.
Status RevisablePlan::PlanPart(Part& part) {
  TIERCEL_TRY(part.steps.empty() ? planner_.PlanOutputs() : planner_.PlanPart(part.steps));
  part.is_always_redone = part.steps.empty() || planner_.AppendsToState(part.steps[0]);
  return {};
}

bool RevisablePlan::Revise(std::span<const int64_t> key, std::span<const PlanInput> inputs,
                           Stream& stream) {
  return std::ranges::equal(key, key_) ||
         (std::ranges::equal(selection_, SelectionOf(scope_)) && Assign(key_, key).ok() &&
          ReviseParts(inputs, stream).ok());
}

Status RevisablePlan::ReviseParts(std::span<const PlanInput> inputs, Stream& stream) {
  Allocator& host = scope_.model.host();
  TIERCEL_ASSIGN(Owned<Generation> owned, MakeOwned<Generation>(host, host));
  Generation& generation = *owned;
  TIERCEL_TRY(generations_.Append(std::move(owned)));
  builder_.StartRevision(generation.pool);

  std::ranges::fill(changed_, false);
  TIERCEL_TRY(builder_.Redo({}, parts_[0].begin, [&] { return planner_.PlanInputs(inputs); }));
  for (size_t i = 0; i < inputs.size(); ++i) {
    changed_[scope_.segment.inputs[i].value] = planner_.InputHasChanged(i);
  }
  for (Part& part : parts_) {
    if (part.is_always_redone || SeesChange(part)) TIERCEL_TRY(Redo(part, generation));
  }
  TIERCEL_TRY(builder_.Finish(stream));

  const auto unused = std::ranges::remove_if(
      generations_, [](const Owned<Generation>& each) { return each->parts == 0; });
  return generations_.Resize(generations_.size() - unused.size());
}

bool RevisablePlan::SeesChange(const Part& part) const {
  for (const format::Step& step : part.steps) {
    for (const uint32_t value : step.inputs) {
      if (changed_[value]) return true;
    }
  }
  return false;
}

Status RevisablePlan::Redo(Part& part, Generation& generation) {
  TIERCEL_TRY(builder_.Redo(part.begin, part.end, [&] { return PlanPart(part); }));
  if (part.generation != nullptr) --part.generation->parts;
  part.generation = &generation;
  ++generation.parts;
  for (const format::Step& step : part.steps) {
    for (uint32_t i = 0; i < step.output_count; ++i) {
      changed_[step.first_output + i] = planner_.ValueHasChanged(step.first_output + i);
    }
  }
  return {};
}

}  // namespace tiercel::lite
