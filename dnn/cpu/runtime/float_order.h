#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>

namespace tiercel::cpu {

// Has the order of the floats, with one zero and with NaN on top.
inline uint32_t OrderOf(float value) {
  if (std::isnan(value)) return UINT32_MAX;
  const auto bits = std::bit_cast<int32_t>(value + 0.0f);
  return bits ^ (bits >> 31 | INT32_MIN);
}
inline uint64_t OrderOf(double value) {
  if (std::isnan(value)) return UINT64_MAX;
  const auto bits = std::bit_cast<int64_t>(value + 0.0);
  return bits ^ (bits >> 63 | INT64_MIN);
}
// Integers likewise, for code that serves every type.
template <std::integral T>
uint64_t OrderOf(T value) {
  using Bits = std::make_unsigned_t<T>;
  return static_cast<Bits>(value) ^ (std::is_signed_v<T> ? uint64_t{1} << (8 * sizeof(T) - 1) : 0);
}

}  // namespace tiercel::cpu
