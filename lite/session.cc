#include "lite/session.h"

#include <algorithm>

#include "lite/footprint.h"
#include "lite/signature.h"

namespace tiercel::lite {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;

Status Entered(Stream& stream, FunctionRef<Status()> work) {
  TIERCEL_TRY(stream.Enter());
  Status status = work();
  stream.Leave();
  return status;
}

}  // namespace

Session::Session(Shared<Model> model)
    : model_(std::move(model)), inputs_(model_->host()), outputs_(model_->host()) {}

Result<Shared<Session>> Session::Create(Shared<Model> model, const SessionOptions& options) {
  if (options.borrowed_stream != nullptr && model->device().is_host()) {
    return Error(kInvalid, "a CUDA stream was given for a model on the CPU");
  }
  TIERCEL_ASSIGN(Shared<Session> session,
                 Shared<Session>::Make(model->host_memory()->source, model));
  TIERCEL_TRY(session->inputs_.Resize(model->inputs().size()));
  TIERCEL_TRY(session->outputs_.Resize(model->outputs().size()));
  TIERCEL_ASSIGN(session->stream_, model->device().NewStream(options.borrowed_stream));
  TIERCEL_ASSIGN(session->executor_, MakeOwned<Executor>(model->host(), *model, *session->stream_,
                                                         options.plans_per_segment));
  TIERCEL_TRY(session->executor_->Initialize());
  return session;
}

Session::~Session() {
  if (!stream_) return;
  // Queued work may still be using the plans, and nobody is left to tell of a failure.
  (void)Entered(*stream_, [&] {
    Status status = stream_->Synchronize();
    executor_ = Owned<Executor>();
    return status;
  });
}

Status Session::Wait() {
  return Entered(*stream_, [&] { return executor_->Wait(); });
}

Status Session::Run(const RunRequest& request, bool wait) {
  TIERCEL_TRY(MatchInputs(request));
  TIERCEL_TRY(MatchOutputs(request));
  Status status = Entered(*stream_, [&] {
    Status ran = RunEntered(wait);
    // After a failure the caller may free the tensors, and a fault must not blame the next run.
    if (!ran.ok()) (void)executor_->Wait();
    return ran;
  });
  for (Output& output : outputs_) {
    Shared<Tensor> created = std::move(output.created);
    if (status.ok() && created.get() != nullptr) *output.entry = created.Release();
  }
  return status;
}

Status Session::RunEntered(bool wait) {
  TIERCEL_TRY(SendInputs());
  Status status = executor_->RunModel(
      [&](size_t index, const TensorDesc& desc) { return PlaceOutput(index, desc); });
  if (status.ok()) status = DeliverOutputs();
  if (status.ok() && wait) status = executor_->Wait();
  return WithInputShapes(std::move(status));
}

Status Session::CheckDevice(const Tensor& tensor) const {
  if (tensor.device().is_cpu() || tensor.device() == model_->device_id()) return {};
  return Error(kInvalid,
               "expected a tensor on the host or on the model's device, %s, found one on %s",
               model_->device_id().name(), tensor.device().name());
}

Status Session::MatchInputs(const RunRequest& request) {
  const std::span<const format::ValueInfo> declared = model_->program().main().parameters;
  for (Input& input : inputs_) input.tensor = nullptr;
  for (size_t position = 0; position < request.inputs.size(); ++position) {
    TIERCEL_ASSIGN(const size_t index, FindValue(declared, request.input_names, position, "input"));
    const char* name = declared[index].name;
    const Tensor* tensor = request.inputs[position];
    if (tensor == nullptr) return Error(kInvalid, "input '%s' is NULL", name);
    if (inputs_[index].tensor != nullptr) return Error(kInvalid, "input '%s' is given twice", name);
    TIERCEL_TRY(CheckInput(declared[index], tensor->desc()));
    TIERCEL_TRY(CheckDevice(*tensor).In("input '%s'", name));
    inputs_[index].tensor = tensor;
  }
  for (size_t index = 0; index < declared.size(); ++index) {
    if (inputs_[index].tensor != nullptr) continue;
    Message shape;
    shape.AppendShape(declared[index]);
    return Error(kInvalid, "input '%s' is missing: expected %s of shape %s", declared[index].name,
                 NameOf(declared[index].type), declared[index].ranked ? shape.c_str() : "any");
  }
  return CheckEqualDims(model_->program(), [&](size_t index) -> const Dims& {
    return inputs_[index].tensor->desc().shape;
  });
}

Status Session::MatchOutputs(const RunRequest& request) {
  const std::span<const format::ValueInfo> declared = model_->program().main().result_infos;
  for (Output& output : outputs_) output.entry = nullptr;
  for (size_t position = 0; position < request.outputs.size(); ++position) {
    TIERCEL_ASSIGN(const size_t index,
                   FindValue(declared, request.output_names, position, "output"));
    const char* name = declared[index].name;
    if (outputs_[index].entry != nullptr) {
      return Error(kInvalid, "output '%s' is asked for twice", name);
    }
    outputs_[index].entry = &request.outputs[position];
    const Tensor* tensor = request.outputs[position];
    if (tensor == nullptr) continue;
    TIERCEL_TRY(CheckDevice(*tensor).In("output '%s'", name));
    const auto overlaps = [&](const Tensor* other) { return other && tensor->Overlaps(*other); };
    if (std::ranges::any_of(request.inputs, overlaps) ||
        std::ranges::any_of(request.outputs.first(position), overlaps)) {
      return Error(kInvalid, "output '%s' overlaps an input or another output", name);
    }
  }
  return {};
}

Status Session::SendInputs() {
  for (size_t index = 0; index < inputs_.size(); ++index) {
    Input& input = inputs_[index];
    TensorRef& parameter = executor_->parameter(0, index);
    parameter = {input.tensor->desc(), input.tensor->data()};
    // An empty tensor may have no address, and kernels take null for an unused operand.
    if (input.tensor->device() == model_->device_id() && parameter.data != nullptr) continue;
    const Footprint footprint = FootprintOf(parameter.desc);
    TIERCEL_TRY(executor_->Reserve(input.staging, footprint.bytes));
    TIERCEL_TRY(stream_->Copy(input.staging.data(), footprint.Begin(parameter.data),
                              footprint.bytes, CopyDirection::kToDevice));
    parameter.data = input.staging.data() + footprint.before;
  }
  return {};
}

Result<void*> Session::PlaceOutput(size_t index, const TensorDesc& desc) {
  Output& output = outputs_[index];
  output.target = output.entry != nullptr ? *output.entry : nullptr;
  if (output.target == nullptr && output.entry != nullptr) {
    TIERCEL_ASSIGN(output.created, Tensor::OnHost(model_->host_memory(), desc));
    output.target = output.created.get();
  } else if (output.target != nullptr && output.target->desc() != desc) {
    const TensorDesc& given = output.target->desc();
    if (!output.target->owns_memory()) {
      return Error(kInvalid, "output '%s': expected a dense buffer of %s %s, found %s%s %s",
                   model_->outputs()[index].name, NameOf(desc.type), DimsText(desc.shape).c_str(),
                   given.IsDense() ? "" : "strided ", NameOf(given.type),
                   DimsText(given.shape).c_str());
    }
    TIERCEL_TRY(stream_->Synchronize());
    TIERCEL_TRY(output.target->Resize(desc));
  }
  output.staged = output.target == nullptr || output.target->device() != model_->device_id() ||
                  output.target->data() == nullptr ||
                  reinterpret_cast<uintptr_t>(output.target->data()) % kBindingAlignment != 0;
  if (!output.staged) return output.target->data();
  TIERCEL_TRY(executor_->Reserve(output.staging, desc.dense_bytes()));
  return static_cast<void*>(output.staging.data());
}

Status Session::DeliverOutputs() {
  for (const Output& output : outputs_) {
    if (!output.staged || output.target == nullptr) continue;
    const bool to_host = output.target->device().is_cpu();
    TIERCEL_TRY(stream_->Copy(output.target->data(), output.staging.data(),
                              output.target->desc().dense_bytes(),
                              to_host ? CopyDirection::kToHost : CopyDirection::kWithinDevice));
  }
  return {};
}

// A node's complaint about its operands is seldom enough to tell which input was wrong.
Status Session::WithInputShapes(Status status) const {
  if (status.code() != kInvalid || inputs_.empty()) return status;
  Message shapes;
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const format::ValueInfo& declared = model_->program().main().parameters[index];
    shapes.Append("%s'%s' ", index == 0 ? "" : ", ", declared.name);
    if (declared.ranked && declared.shape != inputs_[index].tensor->desc().shape) {
      shapes.AppendShape(declared);
      shapes.Append(" = ");
    }
    shapes.Append("%s", DimsText(inputs_[index].tensor->desc().shape).c_str());
  }
  return Error(kInvalid, "%s (the inputs were %s)", status.message(), shapes.c_str());
}

}  // namespace tiercel::lite
