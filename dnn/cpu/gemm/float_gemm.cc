#include "dnn/cpu/gemm/float_gemm.h"

#include <algorithm>

#include "dnn/core/interrupt.h"

namespace tiercel::cpu {
namespace {

// Long rows come from memory, and the processor prefetches only a few runs at a time.
constexpr int64_t kRowsAtOnce = 8;
// Otherwise the runs are a panel's columns, or the rows are short; this much fits the cache.
constexpr int64_t kPackedKAtOnce = 256;
// Pairs are made from a float32 copy on the stack.
constexpr int64_t kPairedKAtOnce = 64;
constexpr int64_t kWidestPanel = 64;

}  // namespace

FloatGemm FloatGemm::InFloat32(const Problem& problem) {
  FloatGemm float_gemm;
  float_gemm.simd_ = &CpuDevice::Of(problem).simd();
  return float_gemm;
}

FloatGemm FloatGemm::InPrecisionOf(const Problem& problem) {
  FloatGemm float_gemm = InFloat32(problem);
  float_gemm.pairs_ = CpuDevice::Of(problem).PairGemmFor(problem.precision());
  return float_gemm;
}

FloatGemm FloatGemm::ForAttention(const Problem& problem) {
  const FloatGemm lowered = InPrecisionOf(problem);
  return lowered.rounds() && lowered.pairs_->rounds_sums ? InFloat32(problem) : lowered;
}

FloatGemm FloatGemm::Fastest(const Problem& problem, int64_t k_size, int64_t columns) {
  FloatGemm float_gemm = InPrecisionOf(problem);
  if (kCanSlice && !float_gemm.rounds() && problem.IsConstant(1) &&
      SlicedMatrix::Gains(k_size, columns)) {
    float_gemm.inner_product_ = CpuDevice::Of(problem).inner_product();
  }
  return float_gemm;
}

void FloatGemm::Pack(const Source& matrix, int64_t k_size, Part columns, float* packed) const {
  PackBlock(matrix.At(0, columns.begin), k_size, {0, k_size}, columns, packed);
}

void FloatGemm::PackBlock(const Source& block, int64_t k_size, Part rows, Part columns,
                          float* packed) const {
  const int64_t panel_width = this->panel_width();
  const bool streams = block.column_stride == 1 && columns.size > kRowsAtOnce * simd_->lanes;
  const int64_t at_once = streams ? kRowsAtOnce : rounds() ? kPairedKAtOnce : kPackedKAtOnce;
  for (int64_t row = rows.begin; row < rows.end(); row += at_once) {
    const int64_t count = std::min(at_once, rows.end() - row);
    if (Interrupted(count * columns.size / simd_->lanes)) return;
    for (int64_t column = columns.begin; column < columns.end(); column += panel_width) {
      const int64_t used = std::min(panel_width, columns.end() - column);
      const int64_t width = slices() ? panel_width : RoundUp<int64_t>(used, simd_->lanes);
      float* piece = packed + column * Words(k_size) + Words(row) * width;
      const Source source = block.At(row - rows.begin, column - columns.begin);
      if (rounds()) {
        PackPairs(source, count, used, piece);
        continue;
      }
      if (used < width) std::fill_n(piece, count * width, 0.0f);
      CopyBlock(*simd_, source, {piece, DType::kFloat32, width}, count, used);
    }
  }
}

void FloatGemm::PackPairs(const Source& block, int64_t rows, int64_t columns, float* words) const {
  const int64_t width = RoundUp<int64_t>(columns, simd_->lanes);
  alignas(kAlignment) float copy[kPairedKAtOnce * kWidestPanel];
  const float* from = static_cast<const float*>(block.data);
  int64_t stride = block.row_stride;
  const bool whole = columns == width && rows % 2 == 0;
  if (!whole || block.type != DType::kFloat32 || block.column_stride != 1) {
    if (!whole) std::fill_n(copy, 2 * Words(rows) * width, 0.0f);
    CopyBlock(*simd_, block, {copy, DType::kFloat32, width}, rows, columns);
    from = copy;
    stride = width;
  }
  for (int64_t row = 0; row < rows; row += 2, words += width) {
    pairs_->interleave(from + row * stride, from + (row + 1) * stride, width, words);
  }
}

void FloatGemm::Round(GemmArgs& gemm, float* words) const {
  if (rounds()) pairs_->round_rows(gemm, words);
  UseRounded(gemm, words);
}

void FloatGemm::UseRounded(GemmArgs& gemm, const float* words) const {
  if (!rounds()) return;
  gemm.k_size = gemm.a_stride = Words(gemm.taps * gemm.k_size);
  gemm.taps = 1;
  gemm.a = words;
  gemm.a_table = nullptr;
  gemm.a_offset = 0;
}

}  // namespace tiercel::cpu
