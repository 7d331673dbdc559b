#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace tiercel::cpu {

// Has the order of the floats, with one zero and with NaN on top.
inline uint32_t OrderOf(float value) {
  if (std::isnan(value)) return UINT32_MAX;
  const auto bits = std::bit_cast<int32_t>(value + 0.0f);
  return bits ^ (bits >> 31 | INT32_MIN);
}

}  // namespace tiercel::cpu
