#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "dnn/core/dtype.h"

// Reading, writing and converting elements on the host.

namespace tiercel {

// Narrowing rounds to the nearest, ties to even; what is too large becomes infinite.
inline uint16_t FloatToHalf(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = (bits >> 16) & 0x8000;
  const uint32_t magnitude = bits & 0x7fffffff;
  // Adding 0.5 leaves a float's last place worth 2^-24, the step of a subnormal half.
  const uint32_t subnormal =
      std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) - 0x3f000000;
  const uint32_t normal = (magnitude - ((127 - 15) << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  const uint32_t special = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  const uint32_t finite = magnitude < 0x38800000 ? subnormal : normal;
  return static_cast<uint16_t>(sign | (magnitude >= 0x47800000 ? special : finite));
}

inline float HalfToFloat(uint16_t half) {
  const uint32_t sign = static_cast<uint32_t>(half & 0x8000) << 16;
  const uint32_t magnitude = half & 0x7fff;
  const uint32_t rebias = magnitude >= 0x7c00 ? 255 - 31 : 127 - 15;
  const uint32_t subnormal = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
  const uint32_t normal = (magnitude << 13) + (rebias << 23);
  return std::bit_cast<float>(sign | (magnitude < 0x400 ? subnormal : normal));
}

inline uint16_t FloatToBFloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if ((bits & 0x7fffffff) > 0x7f800000) return static_cast<uint16_t>((bits >> 16) | 0x40);
  return static_cast<uint16_t>((bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

inline float BFloatToFloat(uint16_t value) {
  return std::bit_cast<float>(static_cast<uint32_t>(value) << 16);
}

// One value of any type, widened: `real` for the floats, `integer` for the rest (uint64 by its
// bits, bool as 0 or 1). The other member is zero.
struct Scalar {
  double real = 0;
  int64_t integer = 0;
};

Scalar LoadScalar(const void* data, DType type, int64_t index);
// `value` already has the family of `type`. Integers wrap.
void StoreScalar(void* data, DType type, int64_t index, Scalar value);

// The meaning of a cast on every backend. Floats round to the nearest. A float becomes an integer
// by truncating and saturating to int64 (or uint64), NaN as 0, and then wrapping as integers do.
// Whatever is not zero is true. Strings and handles count as their int64 numbers.
Scalar CastScalar(Scalar value, DType from, DType to);

// Casts `count` dense elements. The two ranges do not overlap.
void ConvertElements(const void* source, DType from, void* target, DType to, int64_t count);

}  // namespace tiercel
