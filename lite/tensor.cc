#include "lite/tensor.h"

#include <algorithm>
#include <utility>

#include "lite/footprint.h"

namespace tiercel::lite {

Result<Shared<Tensor>> Tensor::Wrap(void* data, const TensorDesc& desc, const DeviceId& device) {
  if (data == nullptr && desc.elements() != 0) {
    return Error(StatusCode::kInvalidArgument, "a tensor of shape %s has NULL for its data",
                 DimsText(desc.shape).c_str());
  }
  if (reinterpret_cast<uintptr_t>(data) % SizeOf(desc.type) != 0) {
    return Error(StatusCode::kInvalidArgument, "expected %s data aligned to %zu bytes, found %p",
                 NameOf(desc.type), SizeOf(desc.type), data);
  }
  TIERCEL_ASSIGN(Shared<Tensor> tensor, Shared<Tensor>::Make(SystemMemory()));
  // Strides that mean nothing would otherwise give one shape several plans.
  tensor->desc_ = desc.IsDense() ? TensorDesc::Dense(desc.type, desc.shape) : desc;
  tensor->data_ = data;
  tensor->device_ = device;
  return tensor;
}

Result<Shared<Tensor>> Tensor::OnHost(const Shared<HostMemory>& memory, const TensorDesc& desc) {
  TIERCEL_ASSIGN(Shared<Tensor> tensor, Shared<Tensor>::Make(memory->source));
  tensor->host_ = memory;
  tensor->allocator_ = &memory->allocator;
  TIERCEL_TRY(tensor->Resize(desc));
  return tensor;
}

Result<Shared<Tensor>> Tensor::OnDevice(const Shared<Model>& model, const TensorDesc& desc) {
  if (model->device().is_host()) return OnHost(model->host_memory(), desc);
  TIERCEL_ASSIGN(Shared<Tensor> tensor, Shared<Tensor>::Make(model->host_memory()->source));
  tensor->model_ = model;
  tensor->allocator_ = &model->device().memory();
  tensor->device_ = model->device_id();
  TIERCEL_TRY(tensor->Resize(desc));
  return tensor;
}

bool Tensor::Overlaps(const Tensor& other) const {
  const auto range = [](const Tensor& tensor) {
    const Footprint footprint = FootprintOf(tensor.desc_);
    const auto begin = reinterpret_cast<uintptr_t>(tensor.data_) - footprint.before;
    return std::pair(begin, begin + std::max(footprint.bytes, tensor.memory_.size()));
  };
  const auto [begin, end] = range(*this);
  const auto [other_begin, other_end] = range(other);
  return this == &other ||
         (device_ == other.device_ && std::max(begin, other_begin) < std::min(end, other_end));
}

Status Tensor::Resize(const TensorDesc& dense) {
  Status status = memory_.Reserve(*allocator_, dense.dense_bytes());
  desc_ = status.ok() ? dense : TensorDesc::Dense(dense.type, {0});
  data_ = memory_.data();
  return status;
}

Status Tensor::CheckWholeCopy(size_t bytes) const {
  if (!desc_.IsDense() || (!device_.is_cpu() && !owns_memory())) {
    return Error(
        StatusCode::kInvalidArgument,
        "expected a dense tensor that is on the host or owns its memory, found a view on %s",
        device_.name());
  }
  if (bytes == desc_.dense_bytes()) return {};
  return Error(StatusCode::kInvalidArgument, "expected %zu bytes for %s of shape %s, found %zu",
               desc_.dense_bytes(), NameOf(desc_.type), DimsText(desc_.shape).c_str(), bytes);
}

Status Tensor::Write(const void* source, size_t bytes) {
  TIERCEL_TRY(CheckWholeCopy(bytes));
  if (!device_.is_cpu() && bytes != 0) return model_->device().Upload(data_, source, bytes);
  std::copy_n(static_cast<const std::byte*>(source), bytes, static_cast<std::byte*>(data_));
  return {};
}

Status Tensor::Read(void* target, size_t bytes) const {
  TIERCEL_TRY(CheckWholeCopy(bytes));
  if (!device_.is_cpu() && bytes != 0) return model_->device().Download(target, data_, bytes);
  std::copy_n(static_cast<const std::byte*>(data_), bytes, static_cast<std::byte*>(target));
  return {};
}

}  // namespace tiercel::lite
