#include "lite/exec/bindings.h"

#include <algorithm>

#include "dnn/core/interrupt.h"
#include "lite/exec/boundary.h"
#include "lite/model/footprint.h"
#include "lite/model/signature.h"

namespace tiercel::lite {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;

size_t Growth(size_t held, size_t needed) { return std::max(held, needed) - held; }

}  // namespace

Status Bindings::Initialize(std::span<State> states) {
  TIERCEL_TRY(inputs_.Resize(main_.parameters.size()));
  TIERCEL_TRY(outputs_.Resize(main_.results.size()));
  for (const format::Step& step : main_.steps) {
    if (OperandsOf(step.op).in_place) inputs_[step.inputs[0]].is_updated = true;
  }
  states_ = states;
  for (State& state : states)
    inputs_[state.input()].state = outputs_[state.output()].state = &state;
  return {};
}

Status Bindings::Run(const RunRequest& request, bool wait) {
  TIERCEL_TRY(MatchInputs(request));
  TIERCEL_TRY(MatchOutputs(request));
  Status status = Execute(wait);
  // After a failure the caller may free the tensors, and a fault must not blame the next run.
  if (!status.ok()) (void)transfers_.Wait();
  for (Output& output : outputs_) {
    Shared<Tensor> created = std::move(output.created);
    if (status.ok() && created.get() != nullptr) *output.entry = created.Release();
  }
  return status;
}

Result<size_t> Bindings::Prepare(const ShapeRequest& request, size_t arena_bytes) {
  for (Input& input : inputs_) input.given = false;
  for (size_t position = 0; position < request.input_count; ++position) {
    TIERCEL_ASSIGN(const size_t index, MatchInput(request.input_names, position));
    TIERCEL_ASSIGN(const Dims shape, request.shape(position));
    inputs_[index].desc = TensorDesc::Dense(main_.parameters[index].type, shape);
  }
  TIERCEL_TRY(CheckInputs());
  const bool on_host = model_.device().is_host();
  size_t growth = 0;
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const Input& input = inputs_[index];
    executor_.parameter(0, index) = {input.desc};
    if (!on_host) growth += Growth(input.staging.size(), input.desc.dense_bytes());
  }
  TIERCEL_TRY(executor_.liveness().Select([](size_t) { return true; }));
  Result<Plan*> plan = executor_.PlanModel();
  if (!plan.ok()) return WithInputShapes(std::move(plan).status());
  for (size_t index = 0; index < outputs_.size(); ++index) {
    growth += Growth(on_host ? 0 : outputs_[index].staging.size(),
                     (*plan)->output_descs()[index].dense_bytes());
  }
  return growth + Growth(arena_bytes, (*plan)->arena_bytes());
}

Result<size_t> Bindings::MatchInput(const char* const* names, size_t position) {
  TIERCEL_ASSIGN(const size_t index, FindValue(main_.parameters, names, position, "input"));
  if (!std::exchange(inputs_[index].given, true)) return index;
  return Error(kInvalid, "input '%s' is given twice", main_.parameters[index].name);
}

Status Bindings::MatchInputs(const RunRequest& request) {
  for (Input& input : inputs_) input.given = false;
  for (size_t position = 0; position < request.inputs.size(); ++position) {
    TIERCEL_ASSIGN(const size_t index, MatchInput(request.input_names, position));
    const format::ValueInfo& declared = main_.parameters[index];
    const Tensor* tensor = request.inputs[position];
    if (tensor == nullptr) return Error(kInvalid, "input '%s' is NULL", declared.name);
    if (tensor->kind() != ValueKind::kTensor && declared.containers.empty()) {
      return Error(kInvalid, "input '%s': expected a tensor, found a container", declared.name);
    }
    TIERCEL_TRY(CheckDevice(model_, *tensor).In("input '%s'", declared.name));
    inputs_[index].tensor = tensor;
    inputs_[index].desc = tensor->desc();
  }
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (!inputs_[index].is_updated) continue;
    TIERCEL_TRY(CheckUpdatable(index).In("input '%s', which a run changes in place",
                                         main_.parameters[index].name));
  }
  return CheckInputs();
}

// Wrapped memory may be read-only, or a binding's own copy. A tensor elsewhere would be copied too.
Status Bindings::CheckUpdatable(size_t index) const {
  const Input& input = inputs_[index];
  if (input.state != nullptr) return Error(kInvalid, "it cannot be part of a state");
  if (!input.given) return Error(kInvalid, "it was not given");
  if (!input.tensor->owns_memory() || input.tensor->device() != model_.device_id()) {
    return Error(kInvalid, "expected a tensor that was created on %s, found %s on %s",
                 model_.device_id().name(), input.tensor->owns_memory() ? "one" : "wrapped memory",
                 input.tensor->device().name());
  }
  for (size_t other = 0; other < inputs_.size(); ++other) {
    if (other != index && inputs_[other].given && input.tensor->Overlaps(*inputs_[other].tensor))
      return Error(kInvalid, "it overlaps input '%s'", main_.parameters[other].name);
  }
  return {};
}

Status Bindings::CheckInputs() {
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const format::ValueInfo& declared = main_.parameters[index];
    Input& input = inputs_[index];
    if (!input.given && input.state != nullptr && input.state->has_value()) {
      input.desc = input.state->desc();
    } else if (!input.given && !MayBeLeftOut(declared)) {
      return MissingInput(declared);
    } else if (!input.given && declared.default_value != nullptr) {
      input.desc = TensorDesc::Dense(declared.type, declared.default_value->shape);
    }
    // A container's contents are checked as they are imported.
    if (declared.containers.empty()) TIERCEL_TRY(CheckInput(declared, input.desc));
  }
  return CheckEqualDims(model_.program(),
                        [&](size_t index) -> const Dims& { return inputs_[index].desc.shape; });
}

Status Bindings::MatchOutputs(const RunRequest& request) {
  for (Output& output : outputs_) output.entry = nullptr;
  for (size_t position = 0; position < request.outputs.size(); ++position) {
    TIERCEL_ASSIGN(const size_t index,
                   FindValue(main_.result_infos, request.output_names, position, "output"));
    const format::ValueInfo& declared = main_.result_infos[index];
    if (outputs_[index].entry != nullptr)
      return Error(kInvalid, "output '%s' is asked for twice", declared.name);
    outputs_[index].entry = &request.outputs[position];
    const Tensor* tensor = request.outputs[position];
    if (tensor == nullptr) continue;
    TIERCEL_TRY(CheckDevice(model_, *tensor).In("output '%s'", declared.name));
    if (IsOpaque(declared.type) ? !tensor->owns_memory() : tensor->kind() != ValueKind::kTensor) {
      return Error(kInvalid, "output '%s': expected NULL or a tensor that can take it, found a %s",
                   declared.name, tensor->owns_memory() ? "container" : "wrapped one");
    }
    const auto overlaps = [&](const Tensor* other) { return other && tensor->Overlaps(*other); };
    if (std::ranges::any_of(request.inputs, overlaps) ||
        std::ranges::any_of(request.outputs.first(position), overlaps)) {
      return Error(kInvalid, "output '%s' overlaps an input or another output", declared.name);
    }
  }
  return executor_.liveness().Select([&](size_t index) {
    return outputs_[index].entry != nullptr || outputs_[index].state != nullptr;
  });
}

Status Bindings::Execute(bool wait) {
  for (const State& state : states_) outputs_[state.output()].in_state.reset();
  executor_.store().Clear();
  executor_.set_growing(std::ranges::any_of(states_, [&](const State& state) {
    return !inputs_[state.input()].given && state.has_value() && state.capacity() != 0;
  }));
  for (size_t index = 0; index < inputs_.size(); ++index) {
    TIERCEL_ASSIGN(executor_.parameter(0, index), SendInput(index));
  }
  Status status = executor_.RunModel(
      [&](size_t index, const TensorDesc& desc) { return PlaceOutput(index, desc); },
      [&](size_t index, const TensorRef& result) { return TakeAlias(index, result); });
  for (size_t index = 0; status.ok() && index < outputs_.size(); ++index) {
    if (outputs_[index].entry != nullptr) status = DeliverOutput(index);
  }
  if (status.ok() && wait) status = transfers_.Wait();
  if (status.ok()) status = InterruptScope::Current()->CheckAtEnd();
  if (status.ok()) status = KeepStates();
  return WithInputShapes(std::move(status));
}

Result<TensorRef> Bindings::SendInput(size_t index) {
  const format::ValueInfo& declared = main_.parameters[index];
  Input& input = inputs_[index];
  if (!input.given && input.state != nullptr && input.state->has_value())
    return input.state->StartRun();
  if (!input.given && declared.default_value != nullptr)
    return transfers_.OnDevice(*declared.default_value);
  if (IsOpaque(declared.type))
    return ImportValue(input.given ? input.tensor : nullptr, declared, transfers_,
                       executor_.store());
  const TensorRef given = {input.desc, input.tensor->data()};
  // An empty tensor may have no address, and kernels take null for an unused operand.
  if (input.tensor->device() == model_.device_id() && given.data != nullptr) return given;
  if (executor_.growing())
    TIERCEL_TRY(transfers_.ReserveGrowing(input.staging, FootprintOf(input.desc).bytes));
  return transfers_.Send(given, CopyDirection::kToDevice, input.staging);
}

Status Bindings::ChooseTarget(size_t index, const TensorDesc& desc) {
  Output& output = outputs_[index];
  output.target = *output.entry;
  if (output.target == nullptr) {
    TIERCEL_ASSIGN(output.created, Tensor::OnHost(model_.host_memory(), desc));
    output.target = output.created.get();
  }
  const TensorDesc& given = output.target->desc();
  if (given == desc) return {};
  if (!output.target->owns_memory()) {
    return Error(kInvalid, "output '%s': expected a dense buffer of %s %s, found %s%s %s",
                 main_.result_infos[index].name, NameOf(desc.type), DimsText(desc.shape).c_str(),
                 given.IsDense() ? "" : "strided ", NameOf(given.type),
                 DimsText(given.shape).c_str());
  }
  TIERCEL_TRY(transfers_.stream().Synchronize());
  return output.target->Resize(desc);
}

Result<void*> Bindings::PlaceOutput(size_t index, const TensorDesc& desc) {
  Output& output = outputs_[index];
  if (desc.type != main_.result_infos[index].type) {
    return Error(StatusCode::kInvalidModel, "output '%s' is not of its declared type",
                 main_.result_infos[index].name);
  }
  output.target = nullptr;
  if (output.entry != nullptr && !IsOpaque(desc.type)) TIERCEL_TRY(ChooseTarget(index, desc));
  const Tensor* target = output.target;
  const bool direct = target != nullptr && output.state == nullptr &&
                      target->device() == model_.device_id() && target->data() != nullptr &&
                      reinterpret_cast<uintptr_t>(target->data()) % kBindingAlignment == 0;
  if (!direct) TIERCEL_TRY(transfers_.Reserve(output.staging, desc.dense_bytes()));
  output.result = {desc, direct ? target->data() : output.staging.data()};
  return output.result.data;
}

Status Bindings::TakeAlias(size_t index, const TensorRef& result) {
  Output& output = outputs_[index];
  if (result.state == output.state) output.in_state = result.desc;
  if (result.state == output.state && output.entry == nullptr) return {};
  TIERCEL_ASSIGN(void* target,
                 PlaceOutput(index, TensorDesc::Dense(result.desc.type, result.desc.shape)));
  return result.state->CopyOut(result.desc, target, transfers_.stream());
}

Status Bindings::KeepStates() {
  // A merged decoder gives an empty batch in place of a cache that it has not changed. That cannot
  // be the next value of an input whose batch, by its name, is that of another, which is not empty.
  const auto is_placeholder = [&](const TensorDesc& result, const format::ValueInfo& declared) {
    if (result.rank() == 0 || result.shape[0] != 0 || declared.dim_names.empty()) return false;
    const std::string_view batch = declared.dim_names[0];
    for (size_t index = 0; index < inputs_.size() && !batch.empty(); ++index) {
      const auto& names = main_.parameters[index].dim_names;
      const Input& other = inputs_[index];
      if (other.state == nullptr && other.given && other.desc.rank() > 0 &&
          other.desc.shape[0] > 0 && !names.empty() && names[0] == batch) {
        return true;
      }
    }
    return false;
  };
  for (State& state : states_) {
    Output& output = outputs_[state.output()];
    if (output.in_state) {
      state.KeepInPlace(*output.in_state, transfers_);
    } else if (is_placeholder(output.result.desc, main_.parameters[state.input()])) {
      if (inputs_[state.input()].given) state.Forget();
    } else if (Status status = state.Keep(output.result.desc, output.staging,
                                          inputs_[state.input()].desc.shape, transfers_);
               !status.ok()) {
      // Some would be a run ahead of the others.
      for (State& each : states_) each.Forget();
      return status;
    }
  }
  return {};
}

Status Bindings::DeliverOutput(size_t index) {
  Output& output = outputs_[index];
  if (output.target == nullptr) {
    TIERCEL_ASSIGN(Shared<Tensor> value, ExportValue(output.result, main_.result_infos[index],
                                                     transfers_, executor_.store()));
    if (*output.entry != nullptr) {
      (*output.entry)->Swap(*value);
    } else {
      output.created = std::move(value);
    }
    return {};
  }
  if (output.result.data == output.target->data()) return {};
  return transfers_.Copy(
      output.target->data(), output.result.data, output.result.desc.dense_bytes(),
      output.target->device().is_cpu() ? CopyDirection::kToHost : CopyDirection::kWithinDevice);
}

// A node's complaint about its operands is seldom enough to tell which input was wrong.
Status Bindings::WithInputShapes(Status status) const {
  if (status.code() != kInvalid) return status;
  Message shapes;
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const format::ValueInfo& declared = main_.parameters[index];
    if (!inputs_[index].given || !declared.containers.empty()) continue;
    shapes.Append("%s'%s' ", shapes.empty() ? "" : ", ", declared.name);
    if (declared.ranked && declared.shape != inputs_[index].desc.shape) {
      shapes.AppendShape(declared);
      shapes.Append(" = ");
    }
    shapes.Append("%s", DimsText(inputs_[index].desc.shape).c_str());
  }
  if (shapes.empty()) return status;
  return Error(kInvalid, "%s (the inputs were %s)", status.message(), shapes.c_str());
}

}  // namespace tiercel::lite
