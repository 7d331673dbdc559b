#include "lite/plan_builder.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "lite/observed_kernel.h"

namespace tiercel::lite {
namespace {

// A GPU reads whole lines of 128 bytes, and its libraries prefer operands on 256.
constexpr size_t kGpuArenaAlignment = 256;

intptr_t ByteOffset(const Placed& tensor) {
  return tensor.offset * static_cast<intptr_t>(SizeOf(tensor.desc.type));
}

}  // namespace

PlanBuilder::PlanBuilder(const Model& model, Plan& plan)
    : model_(model),
      plan_(plan),
      storages_(model.host()),
      references_(model.host()),
      blocks_(model.host()),
      uploads_(model.host()) {}

Result<Placed> PlanBuilder::Place(const Storage& storage, DType stated, const TensorDesc& desc) {
  TIERCEL_TRY(storages_.Append(storage));
  return Placed{desc, stated, static_cast<int32_t>(storages_.size() - 1)};
}

Result<Placed> PlanBuilder::AddInput(const TensorDesc& desc, size_t alignment,
                                     const void* host_data) {
  return Place({.kind = Kind::kInput,
                .alignment = alignment,
                .index = static_cast<int32_t>(input_count_++),
                .host_data = host_data},
               desc.type, desc);
}

Result<Placed> PlanBuilder::AddConstant(const format::ConstantInfo& constant) {
  return Place({.kind = Kind::kConstant, .constant = &constant.stored}, constant.type,
               TensorDesc::Dense(constant.type, constant.shape));
}

Result<Placed> PlanBuilder::AddTemporary(DType stated, const TensorDesc& desc, bool exportable) {
  return Place(
      {.bytes = desc.dense_bytes(), .alignment = exportable ? kBindingAlignment : kAlignment},
      stated, desc);
}

Result<Placed> PlanBuilder::AddLiteral(const TensorDesc& desc) {
  TIERCEL_ASSIGN(void* data, pool().Allocate(desc.dense_bytes(), kBindingAlignment));
  return Place({.kind = Kind::kLiteral,
                .bytes = desc.dense_bytes(),
                .alignment = kBindingAlignment,
                .host_data = data},
               desc.type, desc);
}

Result<bool> PlanBuilder::AdoptAsOutput(const Placed& tensor) {
  Storage& storage = storages_[tensor.storage];
  if (storage.kind != Kind::kTemporary || storage.alignment != kBindingAlignment ||
      tensor.desc.type != tensor.stated || !tensor.desc.IsDense() ||
      tensor.desc.dense_bytes() != storage.bytes) {
    return false;
  }
  if (storage.index >= 0) blocks_[storage.index].bytes = 0;
  storage.kind = Kind::kOutput;
  storage.index = static_cast<int32_t>(plan_.output_descs_.size());
  TIERCEL_TRY(plan_.output_descs_.Append(TensorDesc::Dense(tensor.stated, tensor.desc.shape)));
  return true;
}

Result<Placed> PlanBuilder::AddOutput(const TensorDesc& desc) {
  const auto index = static_cast<int32_t>(plan_.output_descs_.size());
  TIERCEL_TRY(plan_.output_descs_.Append(desc));
  return Place({.kind = Kind::kOutput, .alignment = kBindingAlignment, .index = index}, desc.type,
               desc);
}

Status PlanBuilder::AddAlias(size_t input, const TensorDesc& desc) {
  TIERCEL_TRY(plan_.output_descs_.Append(desc));
  TIERCEL_TRY(plan_.aliases_.Resize(plan_.output_descs_.size()));
  plan_.aliases_.back() = static_cast<int32_t>(input) + 1;
  return {};
}

bool PlanBuilder::IsKnown(const Placed& tensor) const {
  const Storage& storage = storages_[tensor.storage];
  return storage.constant != nullptr || storage.host_data != nullptr;
}

Result<void*> PlanBuilder::HostAddress(const Placed& tensor) const {
  const Storage& storage = storages_[tensor.storage];
  const void* data = storage.host_data;
  if (storage.constant != nullptr) {
    TIERCEL_ASSIGN(data, model_.host_weights().GetDense(*storage.constant, tensor.desc.type));
  }
  return static_cast<void*>(static_cast<std::byte*>(const_cast<void*>(data)) + ByteOffset(tensor));
}

Placed PlanBuilder::AsInput(const Placed& tensor, Precision precision) const {
  Placed input = tensor;
  if (storages_[tensor.storage].constant != nullptr) {
    input.desc.type = StorageType(tensor.stated, precision);
  }
  return input;
}

Operand PlanBuilder::Describe(const Placed& tensor) const {
  const Storage& storage = storages_[tensor.storage];
  const size_t misalignment = static_cast<size_t>(ByteOffset(tensor)) | storage.alignment;
  Operand operand;
  operand.desc = tensor.desc;
  operand.alignment = misalignment & -misalignment;
  if (storage.constant != nullptr && tensor.desc.IsDense() &&
      tensor.desc.elements() == storage.constant->elements) {
    operand.constant = *storage.constant;
  }
  return operand;
}

Status PlanBuilder::AddAddress(const Placed& tensor) {
  if (tensor.storage < 0) return plan_.addresses_.Append({});
  Storage& storage = storages_[tensor.storage];
  Address address = {Address::kAbsolute, ByteOffset(tensor)};
  const auto launch = static_cast<uint32_t>(plan_.launches_.size());
  if (storage.kind == Kind::kConstant) {
    TIERCEL_ASSIGN(const void* data,
                   model_.device_weights().GetDense(*storage.constant, tensor.desc.type));
    address.offset += reinterpret_cast<intptr_t>(data);
    return plan_.addresses_.Append(address);
  }
  if (storage.kind == Kind::kTemporary) {
    if (storage.index < 0) {
      storage.index = static_cast<int32_t>(blocks_.size());
      TIERCEL_TRY(blocks_.Append({.bytes = storage.bytes, .first_use = launch}));
    }
    blocks_[storage.index].last_use = launch;
  } else if (storage.kind == Kind::kLiteral && storage.index < 0 && !model_.device().is_host()) {
    storage.index = static_cast<int32_t>(uploads_.size());
    TIERCEL_TRY(uploads_.Append(tensor.storage));
  }
  TIERCEL_TRY(references_.Append({static_cast<uint32_t>(plan_.addresses_.size()), tensor.storage}));
  return plan_.addresses_.Append(address);
}

Status PlanBuilder::AddObserver(Launch& launch, std::span<const Placed> inputs,
                                std::span<const Placed> outputs) {
  TIERCEL_ASSIGN(const auto shown, pool().NewArray<TensorDesc>(inputs.size() + outputs.size()));
  for (size_t i = 0; i < shown.size(); ++i) {
    const Placed& tensor = i < inputs.size() ? inputs[i] : outputs[i - inputs.size()];
    if (tensor.storage >= 0 && storages_[tensor.storage].constant == nullptr &&
        !IsOpaque(tensor.desc.type))
      shown[i] = tensor.desc;
  }
  TIERCEL_ASSIGN(launch.kernel, Observe(model_, launch.kernel, launch.info, shown, pool()));
  replayable_ = false;
  return {};
}

Status PlanBuilder::AddLaunch(const Prepared& prepared, const LaunchLabel& label,
                              std::span<const Placed> inputs, std::span<const Placed> outputs) {
  const TensorDesc& shown = outputs[0].desc;
  TIERCEL_ASSIGN(const auto shape, pool().Copy(std::span<const int64_t>(shown.shape)));
  Launch launch = {.kernel = prepared.kernel,
                   .first_address = static_cast<uint32_t>(plan_.addresses_.size()),
                   .input_count = static_cast<uint32_t>(inputs.size()),
                   .output_count = static_cast<uint32_t>(outputs.size()),
                   .step = label.step != nullptr
                               ? static_cast<uint32_t>(label.step - model_.program().steps.data())
                               : UINT32_MAX,
                   .info = {label.step != nullptr ? label.step->name : "", label.op,
                            label.algorithm, label.on_host ? "cpu" : model_.device_id().name(),
                            static_cast<tiercel_dtype>(shown.type), shown.rank(), shape.data(), 0,
                            0, 0, label.auxiliary, label.cost.operations, label.cost.bytes}};
  if (label.step != nullptr) {
    launch.info.first_node = launch.step;
    launch.info.node_count = label.node_count;
  }
  if (model_.observer().observe != nullptr) TIERCEL_TRY(AddObserver(launch, inputs, outputs));
  for (const Placed& tensor : inputs) TIERCEL_TRY(AddAddress(tensor));
  for (const Placed& tensor : outputs) TIERCEL_TRY(AddAddress(tensor));
  Placed workspace;
  if (prepared.workspace_bytes != 0) {
    TIERCEL_ASSIGN(workspace, Place({.bytes = prepared.workspace_bytes}, DType::kUndefined, {}));
  }
  TIERCEL_TRY(AddAddress(workspace));
  if (label.step != nullptr && std::string_view(label.algorithm).starts_with("reference")) {
    model_.Log(TIERCEL_LOG_WARNING, "node '%s' (%s) runs on a slow reference kernel%s",
               label.step->name, label.op, label.on_host ? ", on the host" : "");
  }
  // A step on the host waits for the device, which a replay cannot hold.
  if (label.on_host) replayable_ = false;
  return plan_.launches_.Append(launch);
}

Status PlanBuilder::UploadLiterals(Vector<size_t>& offsets) {
  if (uploads_.empty()) return {};
  size_t bytes = 0;
  for (const int32_t storage : uploads_) {
    TIERCEL_TRY(offsets.Append(bytes));
    bytes += RoundUp(storages_[storage].bytes, kAlignment);
  }
  Buffer staging;
  TIERCEL_TRY(staging.Reserve(model_.host(), bytes));
  for (size_t i = 0; i < uploads_.size(); ++i) {
    const Storage& storage = storages_[uploads_[i]];
    std::memcpy(staging.data() + offsets[i], storage.host_data, storage.bytes);
  }
  TIERCEL_TRY(plan_.literals_.Reserve(model_.device().memory(), bytes));
  return model_.device().Upload(plan_.literals_.data(), staging.data(), bytes);
}

Address PlanBuilder::Settle(const Storage& storage, std::span<const size_t> literal_offsets) const {
  const auto index = static_cast<uint32_t>(storage.index);
  if (storage.kind == Kind::kInput) return {Address::kFirstBinding + index};
  if (storage.kind == Kind::kOutput) return {Address::kFirstBinding + input_count_ + index};
  if (storage.kind == Kind::kTemporary) {
    return {Address::kArena, static_cast<intptr_t>(blocks_[index].offset)};
  }
  if (storage.index >= 0)
    return {Address::kLiterals, static_cast<intptr_t>(literal_offsets[index])};
  return {Address::kAbsolute, reinterpret_cast<intptr_t>(storage.host_data)};
}

Status PlanBuilder::Finish(Stream& stream) {
  Device& device = model_.device();
  TIERCEL_ASSIGN(
      plan_.arena_bytes_,
      LayOutArena(blocks_, device.is_host() ? kAlignment : kGpuArenaAlignment, model_.host()));
  TIERCEL_ASSIGN(plan_.arena_blocks_, pool().Copy(std::span<const ArenaBlock>(blocks_)));
  Vector<size_t> literal_offsets(model_.host());
  TIERCEL_TRY(UploadLiterals(literal_offsets));
  for (const Reference& reference : references_) {
    const Address start = Settle(storages_[reference.storage], literal_offsets);
    Address& address = plan_.addresses_[reference.address];
    address = {start.base, start.offset + address.offset};
  }
  TIERCEL_ASSIGN(plan_.pointers_, pool().NewArray<void*>(plan_.addresses_.size()));
  TIERCEL_ASSIGN(plan_.bases_, pool().NewArray<const void*>(Address::kFirstBinding + input_count_ +
                                                            plan_.output_descs_.size()));
  plan_.bases_[Address::kLiterals] = plan_.literals_.data();
  if (replayable_ && !plan_.launches_.empty()) {
    TIERCEL_ASSIGN(plan_.replay_, stream.NewReplay());
  }
  return device.FinishPreparing();
}

}  // namespace tiercel::lite
