#pragma once

#include <cstdint>

#include "dnn/cpu/runtime/strided_copy.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/integer_gemm.h"

// Packing int8 weights into the panels that IntegerGemmArgs describes.

namespace tiercel::cpu {

inline int64_t IntegerColumnBytes(const IntegerGemm& gemm, int64_t k_size) {
  return static_cast<int64_t>(sizeof(int32_t)) + RoundUp<int64_t>(k_size, gemm.terms);
}

// As FloatGemm::Pack.
void PackIntegerPanels(const IntegerGemm& gemm, const Source& matrix, int64_t k_size, Part columns,
                       void* packed);

}  // namespace tiercel::cpu
