#pragma once

#include <optional>

#include "serialization/lowering/tensor.h"

// Where the taps of a sliding window lie, and the convolution that moves them.

namespace tiercel::lowering {

// How many windows fit along each axis of a plane, with explicit pads.
Sizes WindowCounts(const Window& window, const Sizes& plane, const Sizes& kernel);
// For each axis, where every tap of every window lies: a list in the order [kernel..., counts...].
Tensors WindowPositions(Emitter& emit, const Window& window, const Sizes& kernel,
                        const Sizes& counts);

// x [N, C, spatial...], w [O, C / groups, kernel...] -> [N, O, windows...]. The channels fall into
// `fields` groups, each of whose taps has its own offsets [N, fields * taps * axes, windows...] and
// its own factor in `mask` [N, fields * taps, windows...].
Tensor ConvolveDeformed(const ConvOp& op, Tensor x, Tensor w, int64_t fields, Tensor offsets,
                        const std::optional<Tensor>& mask);

}  // namespace tiercel::lowering
