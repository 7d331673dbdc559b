#pragma once

#include <cstdint>

// Constants and small types that the host and every kernel share.

namespace tiercel::cuda {

inline constexpr int kWarpSize = 32;

constexpr int Tiles(int size, int tile) { return (size + tile - 1) / tile; }
constexpr int Padded(int size, int tile) { return Tiles(size, tile) * tile; }
constexpr int Larger(int a, int b) { return a > b ? a : b; }

// Divides numbers below 2^31 by a multiplication and a shift.
struct Divisor {
  constexpr Divisor() = default;
  constexpr explicit Divisor(int64_t divisor) : value(static_cast<int>(divisor)) {
    while ((int64_t{1} << shift) < divisor) ++shift;
    multiplier = static_cast<uint32_t>((((int64_t{1} << shift) - divisor) << 32) / divisor + 1);
  }
  constexpr int Quotient(int dividend) const {
    const auto bits = static_cast<uint32_t>(dividend);
    return static_cast<int>((static_cast<uint32_t>(uint64_t{bits} * multiplier >> 32) + bits) >>
                            shift);
  }
  constexpr int Remainder(int dividend) const { return dividend - Quotient(dividend) * value; }

  int value = 1;
  uint32_t multiplier = 1;
  int shift = 0;
};

// The driver's CUtensorMap, which describes a tensor to TMA.
struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

}  // namespace tiercel::cuda
