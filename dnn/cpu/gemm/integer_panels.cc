#include "dnn/cpu/gemm/integer_panels.h"

#include <algorithm>
#include <cstring>

#include "dnn/core/interrupt.h"

namespace tiercel::cpu {
namespace {

// Lays one column's weights out in words, `stride` bytes apart, and gives their sum.
template <int kTerms>
uint32_t PackColumn(const int8_t* weights, int64_t step, int64_t k_size, int8_t* to,
                    int64_t stride) {
  uint32_t sum = 0;
  int64_t k = 0;
  for (; k + kTerms <= k_size; k += kTerms, to += stride) {
#pragma GCC unroll 4
    for (int i = 0; i < kTerms; ++i) sum += to[i] = weights[(k + i) * step];
  }
  for (int i = 0; k + i < k_size; ++i) sum += to[i] = weights[(k + i) * step];
  return sum;
}

}  // namespace

void PackIntegerPanels(const IntegerGemm& gemm, const Source& matrix, int64_t k_size, Part columns,
                       void* packed) {
  // A piece with this K stays in the first-level cache in either orientation.
  constexpr int64_t kPackedKAtOnce = 64;
  const int64_t column_bytes = IntegerColumnBytes(gemm, k_size);
  const auto pack = gemm.terms == 2 ? PackColumn<2> : PackColumn<4>;
  std::memset(static_cast<int8_t*>(packed) + columns.begin * column_bytes, 0,
              RoundUp<int64_t>(columns.size, gemm.lanes) * column_bytes);
  for (int64_t row = 0; row < k_size; row += kPackedKAtOnce) {
    if (Interrupted(kPackedKAtOnce * columns.size)) return;
    for (int64_t column = columns.begin; column < columns.end(); column += gemm.panel_width) {
      const int64_t used = std::min<int64_t>(gemm.panel_width, columns.end() - column);
      const int64_t width = RoundUp<int64_t>(used, gemm.lanes);
      auto* column_sums =
          reinterpret_cast<uint32_t*>(static_cast<int8_t*>(packed) + column * column_bytes);
      int8_t* words = reinterpret_cast<int8_t*>(column_sums + width) + row * width;
      const auto* piece = static_cast<const int8_t*>(matrix.At(row, column).data);
      for (int64_t i = 0; i < used; ++i) {
        column_sums[i] += pack(piece + i * matrix.column_stride, matrix.row_stride,
                               std::min(kPackedKAtOnce, k_size - row), words + i * gemm.terms,
                               width * gemm.terms);
      }
    }
  }
}

}  // namespace tiercel::cpu
