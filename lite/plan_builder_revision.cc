// How PlanBuilder writes new shapes over a plan that it has finished.

#include <algorithm>
#include <cstring>

#include "lite/plan_builder.h"

namespace tiercel::lite {
namespace {

// Half as much again, so that a tensor which keeps growing seldom moves the others.
size_t WithRoomToGrow(size_t bytes) { return bytes + bytes / 2; }

}  // namespace

Status PlanBuilder::Diverged() {
  return Error(StatusCode::kInternal, "the revision needs other launches or tensors");
}

void PlanBuilder::StartRevision(Pool& pool) {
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
    plan_.arena_blocks_[storage.index].bytes = WithRoomToGrow(fresh.bytes);
    arena_is_stale_ = true;
  } else if (fresh.kind == Kind::kLiteral && fresh.bytes > uploads_[storage.index].room) {
    uploads_[storage.index].room = WithRoomToGrow(fresh.bytes);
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
Status PlanBuilder::ReviseLaunch(Launch launch, std::span<const Placed> inputs,
                                 std::span<const Placed> outputs, const Placed& workspace) {
  if (at_.launches == end_.launches || (plan_.replay_ && !replayable_)) return Diverged();
  Launch& earlier = plan_.launches_[at_.launches];
  if (earlier.input_count != launch.input_count || earlier.output_count != launch.output_count)
    return Diverged();
  launch.first_address = earlier.first_address;
  earlier = launch;
  plan_.changed_[at_.launches] = true;
  Reference* reference = &references_[launch.first_address];
  for (const std::span<const Placed> tensors : {inputs, outputs, {&workspace, 1}}) {
    for (const Placed& tensor : tensors) {
      TIERCEL_ASSIGN(const Reference fresh, ReferenceTo(tensor));
      if (fresh.storage != reference->storage) return Diverged();
      *reference++ = fresh;
    }
  }
  return {};
}

}  // namespace tiercel::lite
