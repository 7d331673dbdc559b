#include "lite/plan/state_inputs.h"

#include <algorithm>

namespace tiercel::lite {

Status StateInputs::Add(size_t input, const TensorView& tensor, int64_t capacity, int axis) {
  return states_.Append({input, tensor.storage, capacity, axis, tensor.desc, tensor.desc});
}

StateInputs::Entry* StateInputs::Find(const TensorView& tensor) const {
  Entry* state = std::ranges::lower_bound(states_, tensor.storage, {}, &Entry::storage);
  const bool found = state != states_.end() && state->storage == tensor.storage &&
                     tensor.offset == 0 &&
                     (tensor.desc == state->given || tensor.desc == state->extended);
  return found ? state : nullptr;
}

std::optional<size_t> StateInputs::InputOf(const TensorView& tensor) const {
  const Entry* state = Find(tensor);
  return state != nullptr ? std::optional(state->input) : std::nullopt;
}

std::optional<TensorView> StateInputs::Extend(const TensorView& first, int axis,
                                              const Dims& shape) {
  Entry* state = Find(first);
  if (state == nullptr || state->capacity == 0 || axis != state->axis ||
      shape[axis] > state->capacity) {
    return std::nullopt;
  }
  state->capacity = 0;
  state->extended.shape = shape;
  TensorView extension = first;
  extension.desc = state->extended;
  return extension;
}

}  // namespace tiercel::lite
