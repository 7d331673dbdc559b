#pragma once

#include "serialization/mge/variable.h"

namespace tiercel::mge {

// One of Elemwise's modes, on operands of one type. The comparisons give bool.
Tensor ApplyMode(fb::Mode mode, const Tensors& operands);

// Whether the mode takes whole numbers to whole numbers, and means the same on integers and floats.
bool IsExact(fb::Mode mode);

}  // namespace tiercel::mge
