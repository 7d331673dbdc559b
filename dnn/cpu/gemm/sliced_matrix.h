#pragma once

#include <cstdint>

#include "dnn/cpu/gemm/gemm_grid.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/inner_product.h"

namespace tiercel::cpu {

// The packed form of [K, columns] weights for Winograd's inner product (simd/inner_product.h): the
// panels, then each slice's profile, then each slice's scaled columns.
class SlicedMatrix {
 public:
  SlicedMatrix(const InnerProductKernels& kernels, int64_t k_size, int64_t columns);

  // Whether the inner product is the faster for weights of that size.
  static bool Gains(int64_t k_size, int64_t columns);

  int64_t slices() const { return slices_; }
  Part Depths(int64_t slice) const;
  int64_t floats() const { return RoundUp<int64_t>(ColumnsOffset(slices_), kSlicePanelWidth); }
  // The scratch that ScaleRows needs.
  static int64_t RowFloats(int64_t rows) { return rows * kFloatsIn<ScaledRow>; }

  GemmGrid::Limits BlockLimits(const CpuDevice& device, int64_t rows) const;

  // Finishes one slice of a matrix whose panels hold the plain weights.
  void ScaleWeights(int64_t slice, float* matrix) const;
  // `scratch` is aligned.
  void ScaleRows(const GemmArgs& gemm, int64_t slice, const float* matrix, float* scratch) const;
  // `gemm` is that slice from that column of the matrix on, and `scratch` holds its rows.
  void Multiply(const GemmArgs& gemm, int64_t slice, const float* matrix, int64_t column,
                const float* scratch) const;

 private:
  template <class T>
  static constexpr int64_t kFloatsIn = sizeof(T) / sizeof(float);

  int64_t ProfileOffset(int64_t slice) const {
    return panels_ * kSlicePanelWidth * k_size_ + slice * kFloatsIn<SliceProfile>;
  }
  int64_t ColumnsOffset(int64_t slice) const {
    return ProfileOffset(slices_) + slice * panels_ * kFloatsIn<ScaledColumns>;
  }

  const InnerProductKernels& kernels_;
  int64_t k_size_;
  int64_t panels_;
  int64_t slices_;
};

}  // namespace tiercel::cpu
