#include "dnn/cpu/gemm/sliced_matrix.h"

#include <algorithm>

#include "dnn/core/interrupt.h"
#include "dnn/cpu/epilogue/fused_epilogue.h"

namespace tiercel::cpu {
namespace {

// Whole vectors, and whole groups of six.
constexpr int64_t kDepthUnit = 48;
// Below these, starting and ending a tile, or scaling the rows, costs what the pairs save.
constexpr int64_t kMinDepth = 96;
constexpr int64_t kMinColumns = 96;
// With fewer, weights arrive from memory more slowly than they are used.
constexpr int64_t kMinBlockRows = 24;

}  // namespace

SlicedMatrix::SlicedMatrix(const InnerProductKernels& kernels, int64_t k_size, int64_t columns)
    : kernels_(kernels),
      k_size_(k_size),
      panels_(CeilDiv<int64_t>(columns, kSlicePanelWidth)),
      slices_(CeilDiv<int64_t>(k_size, kMaxSliceDepth)) {}

bool SlicedMatrix::Gains(int64_t k_size, int64_t columns) {
  return k_size >= kMinDepth && columns >= kMinColumns;
}

GemmGrid::Limits SlicedMatrix::BlockLimits(const CpuDevice& device, int64_t rows) const {
  // With fewer columns, a block would fetch each row for a single tile.
  constexpr int kWidth = 2 * kSlicePanelWidth;
  if (rows <= kSlicePanelsForOneRow) return {rows, 1, kSlicePanelsForOneRow * kSlicePanelWidth};
  // Scaled rows are kept for all blocks of columns, and long ones must not take much memory.
  const int64_t block_rows =
      std::clamp<int64_t>(2 * device.cache_floats() / k_size_, kMinBlockRows, kMaxScaledRows);
  // A block of weights takes an eighth of the second-level cache; a quarter is 4% slower.
  return {block_rows, device.cache_floats() / 8 / (CeilDiv(k_size_, slices_) * kWidth), kWidth};
}

Part SlicedMatrix::Depths(int64_t slice) const {
  return Part::Of(k_size_, slices_, slice, kDepthUnit);
}

void SlicedMatrix::ScaleWeights(int64_t slice, float* matrix) const {
  const Part depths = Depths(slice);
  kernels_.scale_weights(
      {matrix + depths.begin * kSlicePanelWidth, k_size_ * kSlicePanelWidth, panels_, depths.size},
      reinterpret_cast<ScaledColumns*>(matrix + ColumnsOffset(slice)),
      *reinterpret_cast<SliceProfile*>(matrix + ProfileOffset(slice)));
}

void SlicedMatrix::ScaleRows(const GemmArgs& gemm, const float* matrix, float* scratch) const {
  for (int64_t slice = 0; slice < slices_; ++slice) {
    if (slice > 0 && Interrupted(gemm.rows * kMaxSliceDepth)) return;
    const Part depths = Depths(slice);
    kernels_.scale_rows(gemm, depths.begin, depths.size,
                        *reinterpret_cast<const SliceProfile*>(matrix + ProfileOffset(slice)),
                        reinterpret_cast<ScaledRow*>(scratch) + slice * gemm.rows);
  }
}

void SlicedMatrix::Multiply(const GemmArgs& gemm, const float* matrix, int64_t column,
                            const float* scratch) const {
  // Rows whose scaling was interrupted hold no indices.
  if (slices_ > 1 && Interrupted()) return;
  GemmArgs part = gemm;
  for (int64_t slice = 0; slice < slices_; ++slice, part.accumulate = true) {
    if (slice > 0 && Interrupted(gemm.rows * gemm.columns)) return;
    const Part depths = Depths(slice);
    const bool last = slice + 1 == slices_;
    part.b_row = depths.begin;
    part.k_size = depths.size;
    part.epilogue = last ? gemm.epilogue : kNoEpilogue;
    part.epilogue.bias = gemm.epilogue.bias;
    part.prefetch = last ? gemm.prefetch : gemm.b + depths.end() * kSlicePanelWidth;
    kernels_.multiply(part, reinterpret_cast<const ScaledRow*>(scratch) + slice * gemm.rows,
                      reinterpret_cast<const ScaledColumns*>(matrix + ColumnsOffset(slice)) +
                          column / kSlicePanelWidth);
  }
}

}  // namespace tiercel::cpu
