#pragma once

#include <cstdint>

#include "dnn/core/elements.h"

// The encodings of the types for which IsNarrow holds.

namespace tiercel {

Scalar DecodeNarrow(uint8_t bits, DType type);

// Integers wrap. Floats round to the nearest, ties to even. What is too large becomes infinite if
// the type has infinities, else NaN if it has that, else the largest value. float4 takes NaN as 0.
// float8_e8m0fnu holds only powers of two: ties go up, and zero and negative numbers are NaN.
uint8_t EncodeNarrow(Scalar value, DType type);

}  // namespace tiercel
