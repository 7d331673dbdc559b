#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dnn/core/backend.h"
#include "dnn/core/bump_allocator.h"
#include "dnn/core/tensor_desc.h"
#include "dnn/core/vector.h"
#include "lite/plan/arena_layout.h"
#include "tiercel/tiercel.h"

namespace tiercel::lite {

// The most alignment that a plan assumes of memory that is bound to it, which may be a caller's.
inline constexpr size_t kBindingAlignment = 16;

// An operand's place: an offset from one of the plan's bases.
struct Address {
  // The first bases; the inputs' follow, and then the outputs'.
  static constexpr uint32_t kAbsolute = 0;
  static constexpr uint32_t kArena = 1;
  static constexpr uint32_t kLiterals = 2;
  static constexpr uint32_t kFirstBinding = 3;

  uint32_t base = kAbsolute;
  intptr_t offset = 0;
};

struct Launch {
  Kernel* kernel = nullptr;
  // In Plan::addresses, from `first_address` on: the inputs, the outputs, the workspace.
  uint32_t first_address = 0;
  uint32_t input_count = 0;
  uint32_t output_count = 0;
  uint32_t step = 0;  // In Program::steps.
  tiercel_step_info info = {};
};

// A segment's kernels, prepared for one set of input shapes, with each tensor's place settled. A
// PlanBuilder fills it in.
class Plan {
 public:
  explicit Plan(Allocator& host)
      : pool_(host),
        launches_(host),
        addresses_(host),
        output_descs_(host),
        aliases_(host),
        arena_blocks_(host),
        changed_(host) {}

  size_t arena_bytes() const { return arena_bytes_; }
  std::span<const ArenaBlock> arena_blocks() const { return arena_blocks_; }
  // Dense unless they are aliases, and of their declared types; kUndefined for those that are not
  // wanted.
  std::span<const TensorDesc> output_descs() const { return output_descs_; }
  std::span<Launch> launches() { return launches_; }
  // The input whose memory and strides this output shares, or -1.
  int32_t alias_of(size_t output) const { return aliases_[output]; }

  // Inputs lie as they did when the plan was made. Outputs are aligned to kBindingAlignment.
  void BindArena(void* data) { Bind(Address::kArena, data); }
  void BindInput(size_t index, const void* data) { Bind(Address::kFirstBinding + index, data); }
  void BindOutput(size_t index, void* data) {
    Bind(bases_.size() - output_descs_.size() + index, data);
  }

  // Lets the builder revise the plan between runs. Call it once all launches are added.
  Status ExpectRevisions() { return changed_.Resize(launches_.size()); }

  // See RunArgs::serial.
  void set_serial(uint64_t serial) { serial_ = serial; }

  // Queues every launch, unless the run is interrupted. `stream` is the one that the plan was made
  // for.
  Status Run(Stream& stream);
  // Runs the launches one by one, adding to their times. `milliseconds` has room for each.
  Status Profile(Stream& stream, std::span<double> milliseconds);
  void ClearProfile();

 private:
  friend class PlanBuilder;

  void Bind(size_t base, const void* data) {
    if (bases_[base] != data) pointers_are_stale_ = true;
    bases_[base] = data;
  }
  void RefreshPointers();
  Status RunLaunch(size_t index, Stream& stream);

  BumpAllocator pool_;  // Holds the kernels.
  Vector<Launch> launches_;
  Vector<Address> addresses_;
  Vector<TensorDesc> output_descs_;
  Vector<int32_t> aliases_;
  size_t arena_bytes_ = 0;
  Vector<ArenaBlock> arena_blocks_;
  Buffer literals_;  // On a GPU, the tensors that the planner computed.
  Owned<Replay> replay_;
  // If it expects revisions: for each launch, whether it differs from what was last replayed.
  Vector<bool> changed_;

  std::span<const void*> bases_;
  std::span<void*> pointers_;  // One for each address.
  uint64_t serial_ = 0;
  bool pointers_are_stale_ = true;
  bool profiled_ = false;
};

}  // namespace tiercel::lite
