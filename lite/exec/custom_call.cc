#include "lite/exec/custom_call.h"

#include <cinttypes>

#include "lite/c_error.h"
#include "lite/exec/boundary.h"

namespace tiercel::lite {

Status CustomCall::Run(const CustomOp& op, size_t input_count, FunctionRef<TensorRef(size_t)> input,
                       ResultSink sink) {
  const tiercel_operator& registered = *model_.FindOperator(op.name);
  op_ = &op;
  sink_ = &sink;
  on_host_ = !model_.device_id().is_cuda() || registered.run_cuda == nullptr;
  input_count_ = input_count - op.attribute_names.size();
  if (inputs_.size() < input_count) TIERCEL_TRY(inputs_.Resize(input_count));
  if (outputs_.size() < output_count()) TIERCEL_TRY(outputs_.Resize(output_count()));
  for (Argument& output : outputs_) output.target = nullptr;
  for (size_t i = 0; i < input_count; ++i)
    TIERCEL_TRY(Expose(input(i), on_host_ || i >= input_count_, inputs_[i]));
  const auto run = on_host_ ? registered.run_cpu : registered.run_cuda;
  TIERCEL_TRY(FromCError(run(registered.context, reinterpret_cast<tiercel_call*>(this)))
                  .In("%s", registered.name));
  return DeliverOutputs().In("%s", registered.name);
}

Status CustomCall::Point(Argument& argument, const TensorRef& value, bool on_host) const {
  if (argument.tensor.get() == nullptr || argument.tensor->owns_memory()) {
    TIERCEL_ASSIGN(argument.tensor, Shared<Tensor>::Make(model_.host_memory()->source));
  }
  argument.tensor->Point(value.data, value.desc, on_host ? DeviceId() : model_.device_id());
  return {};
}

Status CustomCall::Expose(const TensorRef& value, bool on_host, Argument& argument) {
  if (IsHandle(value.desc.type))
    return Error(StatusCode::kUnsupported, "a custom operator takes only tensors");
  const bool strings = value.desc.type == DType::kString;
  if (!on_host && !strings && value.desc.IsDense()) return Point(argument, value, false);
  TIERCEL_ASSIGN(TensorRef dense, transfers_.FetchDense(value, argument.host_copy));
  if (strings) {
    TIERCEL_ASSIGN(argument.tensor, CopyToTensor(dense, model_, store_.strings()));
    return {};
  }
  if (!on_host) {
    TIERCEL_ASSIGN(dense, transfers_.Send(dense, CopyDirection::kToDevice, argument.device_copy));
  }
  return Point(argument, dense, on_host);
}

const Tensor* CustomCall::attribute(std::string_view name) const {
  for (size_t i = 0; i < op_->attribute_names.size(); ++i) {
    if (name == attribute_name(i)) return inputs_[input_count_ + i].tensor.get();
  }
  return nullptr;
}

Result<const Tensor*> CustomCall::MakeOutput(size_t index, const Dims& shape) {
  if (index >= output_count() || outputs_[index].target != nullptr) {
    return Error(StatusCode::kInvalidArgument,
                 "expected each of %zu outputs to be made once, found output %zu", output_count(),
                 index);
  }
  if (const int64_t rank = op_->output_ranks[index]; rank >= 0 && rank != shape.size()) {
    return Error(StatusCode::kInvalidArgument,
                 "expected output %zu to have rank %" PRId64
                 " as the model declares, found shape %s",
                 index, rank, DimsText(shape).c_str());
  }
  TensorRef value = {TensorDesc::Dense(static_cast<DType>(op_->output_types[index]), shape)};
  if (value.desc.type == DType::kString)
    return Error(StatusCode::kUnsupported, "a custom operator cannot give strings");
  Argument& output = outputs_[index];
  TIERCEL_ASSIGN(void* target, (*sink_)(index, value.desc));
  value.data = target;
  if (on_host_ && !model_.device().is_host()) {
    TIERCEL_TRY(output.host_copy.Reserve(model_.host(), value.desc.dense_bytes()));
    value.data = output.host_copy.data();
  }
  TIERCEL_TRY(Point(output, value, on_host_));
  output.target = target;
  return output.tensor.get();
}

Status CustomCall::DeliverOutputs() {
  for (size_t i = 0; i < output_count(); ++i) {
    const Argument& output = outputs_[i];
    if (output.target == nullptr)
      return Error(StatusCode::kInvalidArgument, "it did not make output %zu", i);
    if (output.target == output.tensor->data()) continue;
    TIERCEL_TRY(transfers_.Copy(output.target, output.tensor->data(),
                                output.tensor->desc().dense_bytes(), CopyDirection::kToDevice));
  }
  return {};
}

}  // namespace tiercel::lite
