#pragma once

#include <cstdint>

#include "dnn/cpu/simd/microkernels.h"
#include "dnn/cpu/simd/unroll.h"
#ifdef TIERCEL_EMULATE_VECTORS
#include "dnn/cpu/simd/emulated_vector.h"
#else
#include "dnn/cpu/simd/vector.h"
#endif

namespace tiercel::cpu::TIERCEL_ISA {

inline constexpr float kInfinity = __builtin_inff();

struct AllLanes {
  TIERCEL_SIMD_INLINE Vec Get(const float* from) const { return Load(from); }
  TIERCEL_SIMD_INLINE void Put(Vec value, float* to) const { Store(value, to); }
  TIERCEL_SIMD_INLINE Vec Or(Vec value, Vec /*rest*/) const { return value; }
};

struct FirstLanes {
  TIERCEL_SIMD_INLINE Vec Get(const float* from) const { return LoadFirst(from, count); }
  TIERCEL_SIMD_INLINE void Put(Vec value, float* to) const { StoreFirst(value, to, count); }
  TIERCEL_SIMD_INLINE Vec Or(Vec value, Vec rest) const { return KeepFirst(value, count, rest); }

  int64_t count;
};

// Calls body(index, lanes) for each vector of a row, with FirstLanes for a last, partial one.
template <class Body>
TIERCEL_SIMD_INLINE void ForEachVector(int64_t count, Body body) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) body(i, AllLanes());
  if (i < count) body(i, FirstLanes{count - i});
}

template <class Lanes>
TIERCEL_SIMD_INLINE Vec GetOrZero(Lanes lanes, const float* row, int64_t index) {
  return row == nullptr ? Splat(0) : lanes.Get(row + index);
}

TIERCEL_SIMD_INLINE Vec Clamp(Vec x, float low, float high) {
  return AtMost(AtLeast(x, Splat(low)), Splat(high));
}

// Adds the residual to a sum that holds the bias already, and clamps it.
template <class Lanes>
TIERCEL_SIMD_INLINE Vec Finish(Vec sum, const RegisterEpilogue& epilogue, int64_t pixel,
                               int64_t channel, Lanes lanes) {
  if (epilogue.residual != nullptr) {
    sum = sum + lanes.Get(epilogue.residual + pixel * epilogue.residual_stride + channel);
  }
  return Clamp(sum, epilogue.low, epilogue.high);
}

}  // namespace tiercel::cpu::TIERCEL_ISA
