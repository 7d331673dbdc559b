#include "dnn/cpu/gemm/multiplier.h"

#include <algorithm>

#include "dnn/core/interrupt.h"

namespace tiercel::cpu {
namespace {

// Long rows come from memory, and the processor prefetches only a few runs at a time.
constexpr int64_t kRowsAtOnce = 8;
// Otherwise the runs are a panel's columns, or the rows are short; this much fits the cache.
constexpr int64_t kDepthAtOnce = 256;
// Pairs are made from a float32 copy on the stack.
constexpr int64_t kPairedDepthAtOnce = 64;
constexpr int64_t kWidestPanel = 64;

}  // namespace

Multiplier Multiplier::InFloat32(const Problem& problem) {
  Multiplier multiplier;
  multiplier.simd_ = &CpuDevice::Of(problem).simd();
  return multiplier;
}

Multiplier Multiplier::InPrecisionOf(const Problem& problem) {
  Multiplier multiplier = InFloat32(problem);
  multiplier.pairs_ = CpuDevice::Of(problem).PairGemmFor(problem.precision());
  return multiplier;
}

void Multiplier::Pack(const Source& matrix, int64_t depth, Part columns, float* packed) const {
  PackBlock(matrix.At(0, columns.begin), depth, {0, depth}, columns, packed);
}

void Multiplier::PackBlock(const Source& block, int64_t depth, Part rows, Part columns,
                           float* packed) const {
  const int64_t panel_width = simd_->panel_width;
  const bool streams = block.column_stride == 1 && columns.size > kRowsAtOnce * simd_->lanes;
  const int64_t at_once = streams ? kRowsAtOnce : rounds() ? kPairedDepthAtOnce : kDepthAtOnce;
  for (int64_t row = rows.begin; row < rows.end(); row += at_once) {
    const int64_t count = std::min(at_once, rows.end() - row);
    if (Interrupted(count * columns.size / simd_->lanes)) return;
    for (int64_t column = columns.begin; column < columns.end(); column += panel_width) {
      const int64_t used = std::min(panel_width, columns.end() - column);
      const int64_t width = RoundUp<int64_t>(used, simd_->lanes);
      float* piece = packed + column * Words(depth) + Words(row) * width;
      const Source source = block.At(row - rows.begin, column - columns.begin);
      if (rounds()) {
        PackPairs(source, count, used, piece);
        continue;
      }
      if (used < width) std::fill_n(piece, count * width, 0.0f);
      CopyBlock(source, {piece, DType::kFloat32, width}, count, used);
    }
  }
}

void Multiplier::PackPairs(const Source& block, int64_t rows, int64_t columns, float* words) const {
  const int64_t width = RoundUp<int64_t>(columns, simd_->lanes);
  alignas(kAlignment) float copy[kPairedDepthAtOnce * kWidestPanel];
  const float* from = static_cast<const float*>(block.data);
  int64_t stride = block.row_stride;
  const bool whole = columns == width && rows % 2 == 0;
  if (!whole || block.type != DType::kFloat32 || block.column_stride != 1) {
    if (!whole) std::fill_n(copy, 2 * Words(rows) * width, 0.0f);
    CopyBlock(block, {copy, DType::kFloat32, width}, rows, columns);
    from = copy;
    stride = width;
  }
  for (int64_t row = 0; row < rows; row += 2, words += width) {
    pairs_->interleave(from + row * stride, from + (row + 1) * stride, width, words);
  }
}

void Multiplier::Round(GemmArgs& gemm, float* words) const {
  if (rounds()) pairs_->round_rows(gemm, words);
  UseRounded(gemm, words);
}

void Multiplier::UseRounded(GemmArgs& gemm, const float* words) const {
  if (!rounds()) return;
  gemm.depth = gemm.a_stride = Words(gemm.taps * gemm.depth);
  gemm.taps = 1;
  gemm.a = words;
  gemm.a_table = nullptr;
  gemm.a_offset = 0;
}

}  // namespace tiercel::cpu
