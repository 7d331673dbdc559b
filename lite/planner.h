#pragma once

#include <cstdint>
#include <span>

#include "lite/liveness.h"
#include "lite/model.h"
#include "lite/plan.h"

namespace tiercel::lite {

// One input of a segment, as its plans depend on it.
struct PlanInput {
  TensorDesc desc;
  size_t alignment = kBindingAlignment;
  // For a keyed input: a host copy, laid out as `desc` says. Read only while planning.
  const void* host_data = nullptr;
  // It lies in a State, so an output may refer to it rather than copy it.
  bool is_state = false;
  // If not 0, one Concat along `room_axis` may extend it in place to this size.
  int64_t room = 0;
  int room_axis = 0;
};

// Infers the shapes of a segment of region `region`, turns views into strides, computes what
// depends only on shapes, prepares a kernel for the rest and lays out the arena. Called inside
// Stream::Enter. A step that the shapes do not fit is a kInvalidArgument that names it. `liveness`
// is null if everything is needed.
Result<Owned<Plan>> MakePlan(const Model& model, uint32_t region, const Segment& segment,
                             std::span<const PlanInput> inputs, const Liveness* liveness,
                             Stream& stream);

}  // namespace tiercel::lite
