#include "lite/plan/plan_builder.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "lite/model/transfers.h"
#include "lite/plan/observed_kernel.h"

namespace tiercel::lite {
namespace {

intptr_t ByteOffset(const TensorView& tensor) {
  return tensor.offset * static_cast<intptr_t>(SizeOf(tensor.desc.type));
}

}  // namespace

PlanBuilder::PlanBuilder(const Model& model, Plan& plan)
    : model_(model),
      plan_(plan),
      pool_(&plan.pool_),
      storages_(model.host()),
      references_(model.host()),
      uploads_(model.host()) {}

Result<int32_t> PlanBuilder::AddStorage(const Storage& storage) {
  TIERCEL_TRY(is_revising() ? ReviseStorage(storage) : storages_.Append(storage));
  return static_cast<int32_t>(at_.storages++);
}

Result<TensorView> PlanBuilder::Place(const Storage& storage, DType declared_type,
                                      const TensorDesc& desc) {
  TIERCEL_ASSIGN(const int32_t index, AddStorage(storage));
  return TensorView{desc, declared_type, index};
}

Result<TensorView> PlanBuilder::AddInput(const TensorDesc& desc, size_t alignment,
                                         const void* host_data) {
  return Place({.kind = Kind::kInput,
                .alignment = alignment,
                .index = static_cast<int32_t>(input_count_++),
                .host_data = host_data},
               desc.type, desc);
}

Result<TensorView> PlanBuilder::AddConstant(const format::ConstantInfo& constant) {
  TIERCEL_ASSIGN(const int32_t storage,
                 AddStorage({.kind = Kind::kConstant, .constant = &constant.stored}));
  return TensorView{TensorDesc::Dense(constant.type, constant.shape), constant.type, storage};
}

Result<TensorView> PlanBuilder::AddTemporary(DType declared_type, const TensorDesc& desc,
                                             bool exportable) {
  return Place(
      {.bytes = desc.dense_bytes(), .alignment = exportable ? kBindingAlignment : kAlignment},
      declared_type, desc);
}

Result<TensorView> PlanBuilder::AddLiteral(const TensorDesc& desc) {
  TIERCEL_ASSIGN(void* data, pool().Allocate(desc.dense_bytes(), kBindingAlignment));
  return Place({.kind = Kind::kLiteral,
                .bytes = desc.dense_bytes(),
                .alignment = kBindingAlignment,
                .host_data = data},
               desc.type, desc);
}

Status PlanBuilder::SetNextOutput(const TensorDesc& desc, int32_t alias) {
  const size_t index = output_count_++;
  if (is_revising()) {
    plan_.output_descs_[index] = desc;
    return plan_.aliases_[index] == alias ? Status() : Diverged();
  }
  TIERCEL_TRY(plan_.output_descs_.Append(desc));
  return plan_.aliases_.Append(alias);
}

Result<bool> PlanBuilder::AdoptAsOutput(const TensorView& tensor) {
  Storage& storage = storages_[tensor.storage];
  // A revision adopts only what was adopted before.
  const bool fits =
      storage.kind == Kind::kTemporary && storage.output == (is_revising() ? output_count_ : -1) &&
      storage.alignment == kBindingAlignment && tensor.desc.type == tensor.declared_type &&
      tensor.desc.IsDense() && tensor.desc.dense_bytes() == storage.bytes;
  if (!fits) return false;
  if (storage.index >= 0) plan_.arena_blocks_[storage.index].bytes = 0;
  storage.output = output_count_;
  TIERCEL_TRY(SetNextOutput(TensorDesc::Dense(tensor.declared_type, tensor.desc.shape)));
  return true;
}

Result<TensorView> PlanBuilder::AddOutput(const TensorDesc& desc) {
  const int32_t output = output_count_;
  TIERCEL_TRY(SetNextOutput(desc));
  return Place({.kind = Kind::kOutput, .alignment = kBindingAlignment, .output = output}, desc.type,
               desc);
}

Status PlanBuilder::AddAlias(size_t input, const TensorDesc& desc) {
  return SetNextOutput(desc, static_cast<int32_t>(input));
}

bool PlanBuilder::IsKnown(const TensorView& tensor) const {
  const Storage& storage = storages_[tensor.storage];
  return storage.constant != nullptr || storage.host_data != nullptr;
}

Result<void*> PlanBuilder::HostAddress(const TensorView& tensor) const {
  const Storage& storage = storages_[tensor.storage];
  const void* data = storage.host_data;
  if (storage.constant != nullptr) {
    TIERCEL_ASSIGN(data, model_.host_weights().GetDense(*storage.constant, tensor.desc.type));
  }
  return static_cast<void*>(static_cast<std::byte*>(const_cast<void*>(data)) + ByteOffset(tensor));
}

DType PlanBuilder::InputType(const TensorView& tensor, Precision precision) const {
  if (storages_[tensor.storage].constant == nullptr) return tensor.desc.type;
  return model_.device().ConstantType(tensor.declared_type, precision);
}

Operand PlanBuilder::Describe(const TensorView& tensor, DType type) const {
  const Storage& storage = storages_[tensor.storage];
  const size_t misalignment = static_cast<size_t>(tensor.offset) * SizeOf(type) | storage.alignment;
  const bool whole = storage.constant != nullptr && tensor.desc.IsDense() &&
                     tensor.desc.elements() == storage.constant->elements;
  return {.desc = {type, tensor.desc.shape, tensor.desc.strides},
          .alignment = misalignment & -misalignment,
          .constant = whole ? *storage.constant : Constant(),
          .host_values = {}};
}

Result<PlanBuilder::Reference> PlanBuilder::ReferenceTo(const TensorView& tensor) const {
  if (tensor.storage < 0) return Reference();
  const Constant* constant = storages_[tensor.storage].constant;
  if (constant == nullptr) return Reference{tensor.storage, ByteOffset(tensor)};
  TIERCEL_ASSIGN(const void* data, model_.device_weights().GetDense(*constant, tensor.desc.type));
  return Reference{-1, reinterpret_cast<intptr_t>(data) + ByteOffset(tensor)};
}

Status PlanBuilder::AddReference(const TensorView& tensor) {
  TIERCEL_ASSIGN(const Reference reference, ReferenceTo(tensor));
  TIERCEL_TRY(references_.Append(reference));
  if (reference.storage < 0) return {};
  Storage& storage = storages_[reference.storage];
  Vector<ArenaBlock>& blocks = plan_.arena_blocks_;
  if (storage.kind == Kind::kTemporary && storage.output < 0) {
    if (storage.index < 0) {
      storage.index = static_cast<int32_t>(blocks.size());
      TIERCEL_TRY(blocks.Append({.bytes = storage.bytes, .first_use = at_.launches}));
    }
    blocks[storage.index].last_use = at_.launches;
  } else if (storage.kind == Kind::kLiteral && storage.index < 0 && !model_.device().is_host()) {
    storage.index = static_cast<int32_t>(uploads_.size());
    TIERCEL_TRY(uploads_.Append({reference.storage, storage.bytes}));
  }
  return {};
}

Status PlanBuilder::AddObserver(Launch& launch, std::span<const TensorView> inputs,
                                std::span<const TensorView> outputs) {
  TIERCEL_ASSIGN(const auto shown, pool().NewArray<TensorDesc>(inputs.size() + outputs.size()));
  for (size_t i = 0; i < shown.size(); ++i) {
    const TensorView& tensor = i < inputs.size() ? inputs[i] : outputs[i - inputs.size()];
    if (tensor.storage >= 0 && storages_[tensor.storage].constant == nullptr &&
        !IsOpaque(tensor.desc.type))
      shown[i] = tensor.desc;
  }
  TIERCEL_ASSIGN(launch.kernel, Observe(model_, launch.kernel, launch.info, shown, pool()));
  replayable_ = false;
  return {};
}

Status PlanBuilder::AddLaunch(const Prepared& prepared, const LaunchLabel& label,
                              std::span<const TensorView> inputs,
                              std::span<const TensorView> outputs) {
  const TensorDesc& shown = outputs[0].desc;
  TIERCEL_ASSIGN(const auto shape, pool().Copy(std::span<const int64_t>(shown.shape)));
  Launch launch = {.kernel = prepared.kernel,
                   .first_address = static_cast<uint32_t>(references_.size()),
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
  TensorView workspace;
  if (prepared.workspace_bytes != 0) {
    TIERCEL_ASSIGN(workspace, Place({.bytes = prepared.workspace_bytes}, DType::kUndefined, {}));
  }
  // A step on the host waits for the device, which a replay cannot hold.
  if (label.on_host) replayable_ = false;
  if (is_revising()) {
    TIERCEL_TRY(ReviseLaunch(launch, inputs, outputs, workspace));
  } else {
    for (const std::span<const TensorView> tensors : {inputs, outputs, {&workspace, 1}}) {
      for (const TensorView& tensor : tensors) TIERCEL_TRY(AddReference(tensor));
    }
    TIERCEL_TRY(plan_.launches_.Append(launch));
    if (label.step != nullptr && std::string_view(label.algorithm).starts_with("reference")) {
      model_.Log(TIERCEL_LOG_WARNING, "node '%s' (%s) runs on a slow reference kernel%s",
                 label.step->name, label.op, label.on_host ? ", on the host" : "");
    }
  }
  ++at_.launches;
  return {};
}

Status PlanBuilder::LayOutTemporaries() {
  const size_t alignment = model_.device().arena_alignment();
  TIERCEL_ASSIGN(plan_.arena_bytes_, LayOutArena(plan_.arena_blocks_, alignment, model_.host()));
  return {};
}

Status PlanBuilder::UploadLiterals(Stream& stream) {
  size_t bytes = 0;
  bool changed = false;
  for (Upload& upload : uploads_) {
    upload.offset = bytes;
    bytes += RoundUp(upload.capacity, kAlignment);
    changed = changed || !is_revising() || HasChanged(upload.storage);
  }
  if (!changed) return {};
  Buffer staging;
  TIERCEL_TRY(staging.Reserve(model_.host(), bytes));
  for (const Upload& upload : uploads_) {
    const Storage& storage = storages_[upload.storage];
    std::memcpy(staging.data() + upload.offset, storage.host_data, storage.bytes);
  }
  Buffer& literals = plan_.literals_;
  TIERCEL_TRY(Transfers(model_, stream).Reserve(literals, bytes));
  // Runs that are still queued read the last revision's.
  return is_revising()
             ? stream.Copy(literals.data(), staging.data(), bytes, CopyDirection::kToDevice)
             : model_.device().Upload(literals.data(), staging.data(), bytes);
}

Address PlanBuilder::Settle(const Storage& storage) const {
  const auto index = static_cast<uint32_t>(storage.index);
  if (storage.kind == Kind::kInput) return {Address::kFirstBinding + index};
  if (storage.output >= 0) return {Address::kFirstBinding + input_count_ + storage.output};
  if (storage.kind == Kind::kTemporary) {
    return {Address::kArena, static_cast<intptr_t>(plan_.arena_blocks_[index].offset)};
  }
  if (storage.index >= 0) {
    return {Address::kLiterals, static_cast<intptr_t>(uploads_[index].offset)};
  }
  return {Address::kAbsolute, reinterpret_cast<intptr_t>(storage.host_data)};
}

Status PlanBuilder::Finish(Stream& stream) {
  if (std::exchange(arena_is_stale_, false)) TIERCEL_TRY(LayOutTemporaries());
  TIERCEL_TRY(UploadLiterals(stream));
  TIERCEL_TRY(plan_.addresses_.Resize(references_.size()));
  for (size_t i = 0; i < references_.size(); ++i) {
    const auto [storage, offset] = references_[i];
    const Address start = storage >= 0 ? Settle(storages_[storage]) : Address();
    plan_.addresses_[i] = {start.base, start.offset + offset};
  }
  if (!is_revising()) {
    const size_t bases = Address::kFirstBinding + input_count_ + plan_.output_descs_.size();
    TIERCEL_ASSIGN(plan_.pointers_, pool().NewArray<void*>(references_.size()));
    TIERCEL_ASSIGN(plan_.bases_, pool().NewArray<const void*>(bases));
    if (replayable_ && !plan_.launches_.empty()) {
      TIERCEL_ASSIGN(plan_.replay_, stream.NewReplay());
    }
  }
  plan_.bases_[Address::kLiterals] = plan_.literals_.data();
  plan_.pointers_are_stale_ = true;
  return model_.device().FinishPreparing();
}

Status PlanBuilder::Diverged() {
  return Error(StatusCode::kInternal, "the revision needs other launches or tensors");
}

void PlanBuilder::StartRevision(BumpAllocator& pool) {
  pool_ = &pool;
  ++revision_;
  input_count_ = 0;
  output_count_ = 0;
}

Status PlanBuilder::Redo(const Mark& begin, const Mark& end, FunctionRef<Status()> plan) {
  at_ = begin;
  end_ = end;
  TIERCEL_TRY(plan());
  return at_ == end_ ? Status() : Diverged();
}

Status PlanBuilder::ReviseStorage(const Storage& fresh) {
  if (at_.storages == end_.storages) return Diverged();
  Storage& storage = storages_[at_.storages];
  if (storage.kind != fresh.kind || (fresh.kind == Kind::kOutput && storage.output != fresh.output))
    return Diverged();
  storage.revision = revision_;
  storage.earlier_data = storage.host_data;
  // A keyed input's earlier elements are gone.
  storage.changed = storage.alignment != fresh.alignment ||
                    (fresh.kind == Kind::kInput && fresh.host_data != nullptr) ||
                    (fresh.kind == Kind::kLiteral && storage.bytes != fresh.bytes);
  storage.bytes = fresh.bytes;
  storage.alignment = fresh.alignment;
  storage.host_data = fresh.host_data;
  storage.constant = fresh.constant;
  if (storage.index < 0 || storage.output >= 0) return {};
  if (fresh.kind == Kind::kTemporary && fresh.bytes > plan_.arena_blocks_[storage.index].bytes) {
    plan_.arena_blocks_[storage.index].bytes = WithHeadroom(fresh.bytes);
    arena_is_stale_ = true;
  } else if (fresh.kind == Kind::kLiteral && fresh.bytes > uploads_[storage.index].capacity) {
    uploads_[storage.index].capacity = WithHeadroom(fresh.bytes);
  }
  return {};
}

bool PlanBuilder::HasChanged(int32_t index) const {
  const Storage& storage = storages_[index];
  if (storage.revision != revision_) return false;
  return storage.changed ||
         (storage.kind == Kind::kLiteral &&
          std::memcmp(storage.host_data, storage.earlier_data, storage.bytes) != 0);
}

// Its operands lie where they did, so the arena's lifetimes still hold.
Status PlanBuilder::ReviseLaunch(Launch launch, std::span<const TensorView> inputs,
                                 std::span<const TensorView> outputs, const TensorView& workspace) {
  if (at_.launches == end_.launches || (plan_.replay_ && !replayable_)) return Diverged();
  Launch& earlier = plan_.launches_[at_.launches];
  if (earlier.input_count != launch.input_count || earlier.output_count != launch.output_count)
    return Diverged();
  launch.first_address = earlier.first_address;
  earlier = launch;
  plan_.changed_[at_.launches] = true;
  Reference* reference = &references_[launch.first_address];
  for (const std::span<const TensorView> tensors : {inputs, outputs, {&workspace, 1}}) {
    for (const TensorView& tensor : tensors) {
      TIERCEL_ASSIGN(const Reference fresh, ReferenceTo(tensor));
      if (fresh.storage != reference->storage) return Diverged();
      *reference++ = fresh;
    }
  }
  return {};
}

}  // namespace tiercel::lite
