// The last stage of PlanBuilder: gives each storage its address.

#include <algorithm>
#include <cstring>

#include "lite/plan_builder.h"

namespace tiercel::lite {
namespace {

// A GPU reads whole lines of 128 bytes, and its libraries prefer operands on 256.
constexpr size_t kGpuArenaAlignment = 256;

}  // namespace

Status PlanBuilder::LayOutTemporaries() {
  const size_t alignment = model_.device().is_host() ? kAlignment : kGpuArenaAlignment;
  TIERCEL_ASSIGN(plan_.arena_bytes_, LayOutArena(plan_.arena_blocks_, alignment, model_.host()));
  return {};
}

Status PlanBuilder::UploadLiterals(Stream& stream) {
  size_t bytes = 0;
  bool changed = false;
  for (Upload& upload : uploads_) {
    upload.offset = bytes;
    bytes += RoundUp(upload.room, kAlignment);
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

}  // namespace tiercel::lite
