#pragma once

#include <cstdint>
#include <vector>

#include "dnn/testing/case.h"

// Test cases on 8-bit types. Their values and scales are small multiples of powers of two, so that
// every step is exact in any order, and many results are ties.

namespace tiercel::cuda::quantized {

enum class Ending : uint8_t {
  kSums,
  kGelu,
  kFloatResidual,
  // These end in 8 bits.
  kBytes,
  kCenteredBytes,  // With no zero point.
  kCurvedBytes,
  // Only for integers.
  kSignedResidual,
  kUnsignedResidual,
  kUnroundedResidual,  // The sum is not quantised before it meets the residual.
};
inline constexpr Ending kFloat8Endings[] = {Ending::kGelu, Ending::kFloatResidual, Ending::kBytes,
                                            Ending::kCenteredBytes, Ending::kCurvedBytes};
inline constexpr Ending kIntegerEndings[] = {Ending::kSums,
                                             Ending::kGelu,
                                             Ending::kFloatResidual,
                                             Ending::kBytes,
                                             Ending::kCenteredBytes,
                                             Ending::kCurvedBytes,
                                             Ending::kSignedResidual,
                                             Ending::kUnsignedResidual,
                                             Ending::kUnroundedResidual};

// The whole range of an integer type; for float8, a seeded choice among -2 to 2 in halves.
check::Spec Bytes(DType type, const Dims& shape);
// Appends the instructions that the importer makes of a QuantizeLinear.
int Quantize(ProgramBuilder& p, int x, DType type, double scale, double zero);

check::Case Product(Precision precision, DType type, const Dims& x, int64_t columns, Ending ending);
// With square filters, padded by half their size, and no residual.
check::Case Convolution(DType type, const Dims& x, int64_t filters, int64_t kernel, int64_t stride,
                        int64_t padding, Ending ending = Ending::kBytes);

}  // namespace tiercel::cuda::quantized
