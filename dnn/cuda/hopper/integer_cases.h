#pragma once

#include <cstdint>

#include "dnn/testing/case.h"

// Test cases on 8-bit integers. Their scales are small multiples of powers of two, so that every
// step is exact in any order, and many results are ties.

namespace tiercel::cuda::hopper {

enum class Ending : uint8_t {
  kSums,
  kGelu,
  kBytes,
  kFloatResidual,
  kSignedResidual,
  kUnsignedResidual
};
inline constexpr Ending kEndings[] = {Ending::kSums,           Ending::kGelu,
                                      Ending::kBytes,          Ending::kFloatResidual,
                                      Ending::kSignedResidual, Ending::kUnsignedResidual};

check::Case IntegerProduct(Precision precision, DType type, const Dims& x, int64_t columns,
                           Ending ending);
// With square filters, padded by half their size, and Ending::kBytes.
check::Case IntegerConv(DType type, const Dims& x, int64_t filters, int64_t kernel, int64_t stride,
                        int64_t padding);

}  // namespace tiercel::cuda::hopper
