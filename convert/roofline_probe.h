#pragma once

#include <cstdint>
#include <string>

#include "dnn/core/status.h"

namespace tiercel::convert {

enum class RooflineProbe : uint8_t { kMatMul, kMemory };

// The bytes of a .tier file that measures a device's peak arithmetic or its memory bandwidth. Its
// input "x" is a float32 matrix of [side, side].
Result<std::string> EncodeRooflineProbe(RooflineProbe probe, int64_t side);

}  // namespace tiercel::convert
