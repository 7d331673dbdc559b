#include "lite/model/tensor.h"

#include <algorithm>
#include <memory>
#include <tuple>
#include <utility>

#include "lite/model/footprint.h"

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
  if (desc.type == DType::kString && !device.is_cpu()) {
    return Error(StatusCode::kInvalidArgument, "expected strings on the host, found them on %s",
                 device.name());
  }
  TIERCEL_ASSIGN(Shared<Tensor> tensor, Shared<Tensor>::Make(SystemMemory()));
  tensor->Point(data, desc, device);
  return tensor;
}

void Tensor::Point(void* data, const TensorDesc& desc, const DeviceId& device) {
  // Strides that mean nothing would otherwise give one shape several plans.
  desc_ = desc.IsDense() ? TensorDesc::Dense(desc.type, desc.shape) : desc;
  data_ = data;
  device_ = device;
}

Result<Shared<Tensor>> Tensor::OnHost(const Shared<HostMemory>& memory, const TensorDesc& desc) {
  TIERCEL_ASSIGN(Shared<Tensor> tensor, Shared<Tensor>::Make(memory->source));
  tensor->host_ = memory;
  tensor->allocator_ = &memory->allocator;
  if (memory->outputs) tensor->memory_ = memory->outputs->Take(desc.dense_bytes());
  TIERCEL_TRY(tensor->Resize(desc));
  return tensor;
}

Result<Shared<Tensor>> Tensor::InModelMemory(const Shared<Model>& model, Allocator& memory,
                                             const DeviceId& device, const TensorDesc& desc) {
  TIERCEL_ASSIGN(Shared<Tensor> tensor, Shared<Tensor>::Make(model->host_memory()->source));
  tensor->model_ = model;
  tensor->allocator_ = &memory;
  tensor->device_ = device;
  TIERCEL_TRY(tensor->Resize(desc));
  return tensor;
}

Result<Shared<Tensor>> Tensor::OnDevice(const Shared<Model>& model, const TensorDesc& desc) {
  if (model->device().is_host() || desc.type == DType::kString)
    return OnHost(model->host_memory(), desc);
  return InModelMemory(model, model->device().memory(), model->device_id(), desc);
}

Result<Shared<Tensor>> Tensor::Pinned(const Shared<Model>& model, const TensorDesc& desc) {
  Allocator* pinned = model->device().pinned_memory();
  if (pinned == nullptr || desc.type == DType::kString) return OnHost(model->host_memory(), desc);
  return InModelMemory(model, *pinned, {}, desc);
}

Result<Shared<Tensor>> Tensor::Container(const Shared<HostMemory>& memory, ValueKind kind,
                                         size_t count) {
  static_assert(sizeof(Shared<Tensor>) <= sizeof(int64_t));
  TIERCEL_ASSIGN(Shared<Tensor> tensor,
                 OnHost(memory, TensorDesc::Dense(DType::kInt64, {static_cast<int64_t>(count)})));
  tensor->Point(nullptr, TensorDesc::Dense(DType::kUndefined, {0}), {});
  tensor->kind_ = kind;
  tensor->item_count_ = count;
  std::ranges::uninitialized_default_construct(tensor->items());
  return tensor;
}

Tensor::~Tensor() {
  std::ranges::destroy(items());
  if (host_.get() != nullptr && host_->outputs) host_->outputs->Give(std::move(memory_));
}

Result<char*> Tensor::ReserveText(size_t bytes) {
  TIERCEL_TRY(text_.Reserve(*allocator_, bytes));
  return reinterpret_cast<char*>(text_.data());
}

void Tensor::Swap(Tensor& other) {
  const auto members = [](Tensor& t) {
    return std::tie(t.host_, t.model_, t.allocator_, t.memory_, t.text_, t.kind_, t.item_count_,
                    t.desc_, t.data_, t.device_);
  };
  auto mine = members(*this);
  auto theirs = members(other);
  mine.swap(theirs);
}

bool Tensor::Overlaps(const Tensor& other) const {
  const auto range = [](const Tensor& tensor) {
    const Footprint footprint = FootprintOf(tensor.desc_);
    const auto begin = reinterpret_cast<uintptr_t>(tensor.data_) - footprint.before;
    return std::pair(begin, begin + std::max(footprint.bytes,
                                             tensor.item_count_ == 0 ? tensor.memory_.size() : 0));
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
  if (kind_ != ValueKind::kTensor)
    return Error(StatusCode::kInvalidArgument, "expected a tensor, found a container");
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
