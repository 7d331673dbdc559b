#pragma once

#include <cstddef>
#include <cstdint>

#include "lite/model/transfers.h"

namespace tiercel::lite {

// An output that a Session keeps as an input of its next run, such as a decoder's KV cache.
//
// One that is seen to grow along an axis is laid out with spare capacity there. A Concat that
// appends to it then writes only the new part, so the cost of copying it is shared out over many
// runs.
class State {
 public:
  State(size_t input, size_t output) : input_(input), output_(output) {}

  size_t input() const { return input_; }
  size_t output() const { return output_; }
  bool has_value() const { return desc_.type != DType::kUndefined; }
  const TensorDesc& desc() const { return desc_; }

  // The value, with its spare capacity not yet claimed in this run.
  TensorRef StartRun() {
    capacity_is_claimed = false;
    return {desc_, memory_.data(), this};
  }
  // The size that the value may grow to in place along axis(); 0 if it cannot grow in place.
  int64_t capacity() const { return capacity_; }
  int axis() const { return axis_; }

  // Takes a result that lies in this State's own memory. If that used up the capacity, grows it.
  void KeepInPlace(const TensorDesc& desc, const Transfers& transfers);
  // Takes a dense result out of `staging`, which may get other memory. `before` is the shape that
  // the run began with.
  Status Keep(const TensorDesc& result, Buffer& staging, const Dims& before,
              const Transfers& transfers);
  void Forget() { desc_ = {}; }
  // Forgets the value without freeing its memory, which another thread may have left in any state.
  void Abandon() { new (this) State(input_, output_); }

  // Copies a value that lies in this State's memory to dense memory of the device's.
  Status CopyOut(const TensorDesc& desc, void* target, Stream& stream) const;

  // Only one tensor of a run may extend into the spare capacity.
  bool capacity_is_claimed = false;

 private:
  // Copies the value, which has `source_capacity` at `source`, to `target` with spare capacity.
  Status MoveTo(Buffer& target, const std::byte* source, int64_t source_capacity,
                const Transfers& transfers);

  size_t input_;
  size_t output_;
  Buffer memory_;
  TensorDesc desc_;
  int axis_ = 0;
  int64_t capacity_ = 0;
};

}  // namespace tiercel::lite
