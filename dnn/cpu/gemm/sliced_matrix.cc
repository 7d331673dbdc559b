#include "dnn/cpu/gemm/sliced_matrix.h"

namespace tiercel::cpu {
namespace {

// Whole vectors, and whole groups of six.
constexpr int64_t kDepthUnit = 48;
// Below these, starting and ending a tile, or scaling the rows, costs what the pairs save.
constexpr int64_t kMinDepth = 96;
constexpr int64_t kMinColumns = 96;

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
  if (rows <= kSlicePanelsForOneRow) return {rows, 1, kSlicePanelsForOneRow * kSlicePanelWidth};
  // A block of weights takes an eighth of the second-level cache; a quarter is 4% slower.
  return {kMaxScaledRows,
          device.cache_floats() / 8 / (CeilDiv(k_size_, slices_) * kSlicePanelWidth),
          kSlicePanelWidth};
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

void SlicedMatrix::ScaleRows(const GemmArgs& gemm, int64_t slice, const float* matrix,
                             float* scratch) const {
  const Part depths = Depths(slice);
  kernels_.scale_rows(gemm, depths.begin, depths.size,
                      *reinterpret_cast<const SliceProfile*>(matrix + ProfileOffset(slice)),
                      reinterpret_cast<ScaledRow*>(scratch));
}

void SlicedMatrix::Multiply(const GemmArgs& gemm, int64_t slice, const float* matrix,
                            int64_t column, const float* scratch) const {
  kernels_.multiply(gemm, reinterpret_cast<const ScaledRow*>(scratch),
                    reinterpret_cast<const ScaledColumns*>(matrix + ColumnsOffset(slice)) +
                        column / kSlicePanelWidth);
}

}  // namespace tiercel::cpu
