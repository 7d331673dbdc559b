#include "lite/plan/state_inputs.h"

#include <algorithm>

namespace tiercel::lite {

Status StateInputs::Add(size_t input, const Placed& tensor, int64_t room, int axis) {
  return states_.Append({input, tensor.storage, room, axis, tensor.desc, tensor.desc});
}

StateInputs::Entry* StateInputs::Find(const Placed& tensor) const {
  Entry* state = std::ranges::lower_bound(states_, tensor.storage, {}, &Entry::storage);
  const bool found = state != states_.end() && state->storage == tensor.storage &&
                     tensor.offset == 0 &&
                     (tensor.desc == state->given || tensor.desc == state->extended);
  return found ? state : nullptr;
}

std::optional<size_t> StateInputs::InputOf(const Placed& tensor) const {
  const Entry* state = Find(tensor);
  return state != nullptr ? std::optional(state->input) : std::nullopt;
}

std::optional<Placed> StateInputs::Extend(const Placed& first, int axis, const Dims& shape) {
  Entry* state = Find(first);
  if (state == nullptr || state->room == 0 || axis != state->axis || shape[axis] > state->room) {
    return std::nullopt;
  }
  state->room = 0;
  state->extended.shape = shape;
  Placed extension = first;
  extension.desc = state->extended;
  return extension;
}

}  // namespace tiercel::lite
