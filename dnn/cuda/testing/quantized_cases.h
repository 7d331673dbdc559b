#pragma once

#include <cstdint>
#include <vector>

#include "dnn/core/groups.h"
#include "dnn/testing/case.h"

// Test cases on 8-bit types. Their values and scales are small multiples of powers of two, so that
// every step is exact in any order, and many results are ties.

namespace tiercel::cuda {

enum class EpilogueForm : uint8_t {
  kAccumulators,
  kGelu,
  kFloatResidual,
  // These end in 8 bits.
  kBytes,
  kCenteredBytes,  // With no zero point.
  kActivatedBytes,
  // Only for integers.
  kSignedResidual,
  kUnsignedResidual,
  kUnroundedResidual,  // The sum is not quantized before it meets the residual.
};
inline constexpr EpilogueForm kFloat8EpilogueForms[] = {
    EpilogueForm::kGelu, EpilogueForm::kFloatResidual, EpilogueForm::kBytes,
    EpilogueForm::kCenteredBytes, EpilogueForm::kActivatedBytes};
inline constexpr EpilogueForm kIntegerEpilogueForms[] = {
    EpilogueForm::kAccumulators,     EpilogueForm::kGelu,
    EpilogueForm::kFloatResidual,    EpilogueForm::kBytes,
    EpilogueForm::kCenteredBytes,    EpilogueForm::kActivatedBytes,
    EpilogueForm::kSignedResidual,   EpilogueForm::kUnsignedResidual,
    EpilogueForm::kUnroundedResidual};

// The whole range of an integer type; for float8, a seeded choice among -2 to 2 in halves.
check::Spec Bytes(DType type, const Dims& shape);
// Appends the instructions that the importer makes of a QuantizeLinear.
int Quantize(ProgramBuilder& p, int x, DType type, double scale, double zero);

check::Case QuantizedGemm(Precision precision, DType type, const Dims& x, int64_t columns,
                          EpilogueForm form);
// With square filters, padded by half their size, and no residual.
check::Case QuantizedConv(DType type, const Dims& x, int64_t filters, int64_t kernel,
                          int64_t stride, int64_t padding,
                          EpilogueForm form = EpilogueForm::kBytes);

// A group of `first` and a Map that quantizes its result.
check::Case ThenQuantize(GroupKind kind, const check::Step& first, DType type);

}  // namespace tiercel::cuda
