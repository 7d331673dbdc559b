#include "dnn/core/narrow_types.h"

#include <algorithm>
#include <cmath>

namespace tiercel {
namespace {

struct FloatFormat {
  int sign_bit;
  int mantissa_bits;
  int bias;
  int largest;   // The code of the largest finite value.
  int overflow;  // What a larger one becomes.
  int nan;
  // With no negative zero, that code is the only NaN.
  bool has_negative_zero() const { return nan != sign_bit; }
  bool has_infinity() const { return overflow != nan && overflow != largest; }
};

FloatFormat FormatOf(DType type) {
  if (type == DType::kFloat8E4M3Fn) return {0x80, 3, 7, 0x7e, 0x7f, 0x7f};
  if (type == DType::kFloat8E4M3Fnuz) return {0x80, 3, 8, 0x7f, 0x80, 0x80};
  if (type == DType::kFloat8E5M2) return {0x80, 2, 15, 0x7b, 0x7c, 0x7e};
  if (type == DType::kFloat8E5M2Fnuz) return {0x80, 2, 16, 0x7f, 0x80, 0x80};
  return {0x8, 1, 1, 0x7, 0x7, 0};
}

double DecodeFloat(int bits, const FloatFormat& format) {
  const int code = bits & (format.sign_bit - 1);
  const double sign = (bits & format.sign_bit) != 0 ? -1 : 1;
  if (code > format.largest) {
    return sign * (format.has_infinity() && code == format.overflow ? INFINITY : NAN);
  }
  if (bits == format.sign_bit && !format.has_negative_zero()) return NAN;
  const int binade = std::max((code >> format.mantissa_bits) - 1, 0);
  const int steps = code - (binade << format.mantissa_bits);
  return sign * std::ldexp(steps, binade + 1 - format.bias - format.mantissa_bits);
}

int EncodeFloat(double value, const FloatFormat& format) {
  const int sign = std::signbit(value) ? format.sign_bit : 0;
  if (std::isnan(value)) return format.nan | sign;
  // Beyond the range of every format, and small enough to count in steps.
  const double magnitude = std::min(std::abs(value), 0x1p20);
  const int binade = magnitude == 0 ? 0 : std::max(std::ilogb(magnitude) + format.bias - 1, 0);
  const double steps = std::ldexp(magnitude, format.bias + format.mantissa_bits - 1 - binade);
  // Rounding up out of a binade carries into the exponent by itself.
  const int code = (binade << format.mantissa_bits) + static_cast<int>(std::nearbyint(steps));
  if (code == 0 && !format.has_negative_zero()) return 0;
  return sign | (code > format.largest ? format.overflow : code);
}

constexpr int kPowerBias = 127;
constexpr int kPowerNan = 255;

int EncodePower(double value) {
  if (!(value > 0) || std::isinf(value)) return kPowerNan;
  const int exponent = std::ilogb(value);
  const int nearest = exponent + (value >= std::ldexp(1.5, exponent) ? 1 : 0);
  return std::clamp(nearest + kPowerBias, 0, kPowerNan);
}

}  // namespace

Scalar DecodeNarrow(uint8_t bits, DType type) {
  if (type == DType::kFloat8E8M0) {
    return {.real = bits == kPowerNan ? NAN : std::ldexp(1.0, bits - kPowerBias)};
  }
  if (IsFloat(type)) return {.real = DecodeFloat(bits, FormatOf(type))};
  const int range = 1 << BitsOf(type);
  const int sign = IsSignedInteger(type) ? range / 2 : 0;
  return {.integer = ((bits & (range - 1)) ^ sign) - sign};
}

uint8_t EncodeNarrow(Scalar value, DType type) {
  if (type == DType::kFloat8E8M0) return EncodePower(value.real);
  if (IsFloat(type)) return EncodeFloat(value.real, FormatOf(type));
  return value.integer & ((1 << BitsOf(type)) - 1);
}

}  // namespace tiercel
