#pragma once

#include <cstdint>

#include "dnn/core/status.h"
#include "dnn/core/tensor_desc.h"
#include "dnn/core/weight_cache.h"
#include "dnn/cuda/conv/sm90_stem_params.h"
#include "dnn/cuda/gemm/sm90_launch.h"
#include "dnn/cuda/gemm/sm90_packing.h"
#include "dnn/cuda/gemm/sm90_shape.h"
#include "dnn/cuda/runtime/device.h"
#include "dnn/cuda/runtime/stream.h"

// Convolutions whose pixels are too small for TMA. Their input, `image`, is
// [N, H, W, C] with any strides, in float32 or in the shape's type. The stem also takes volumes,
// whose planes lie one below the other in H.

namespace tiercel::cuda::conv {

// What keeps either kernel from reading the image, as a literal fit for Decline; or null.
const char* WhyImageUnsupported(const TensorDesc& image);

// The whole convolution in one kernel, with no residual. Windows are padded to whole pairs of cells
// with zero weights, so an infinite or NaN pixel also spoils the outputs just to its left.
class StemLaunch {
 public:
  static const char* WhyUnsupported(const gemm::GemmShape& shape);
  StemLaunch(const gemm::GemmShape& shape, const TensorDesc& image,
             const gemm::EpilogueParams& epilogue, const gemm::Machine& machine,
             const gemm::QuantizedParams& quantized = {});

  gemm::PackedWeights weight_layout() const {
    return {shape_.columns, params_.weight_blocks, shape_.weight_type()};
  }
  void PackWeights(const Constant& filters, void* packed) const;

  const LaunchConfig& config() const { return config_; }
  Status Load(CudaDevice& device);
  Status Run(CudaStream& stream, const gemm::GemmAddresses& addresses);

 private:
  StemParams params_;
  gemm::QuantizedParams quantized_;
  gemm::GemmShape shape_;
  LaunchConfig config_;
  const Function* function_ = nullptr;
};

// Copies each window to a row of a matrix, which leaves a plain GEMM.
class UnfoldLaunch {
 public:
  UnfoldLaunch(const gemm::GemmShape& shape, const TensorDesc& image);

  // The GEMM that remains.
  static gemm::GemmShape Gemm(const gemm::GemmShape& shape);
  void PackWeights(const Constant& filters, const gemm::PackedWeights& layout, void* packed) const;
  size_t matrix_bytes() const { return static_cast<size_t>(config_.max_index) * 16; }

  const LaunchConfig& config() const { return config_; }
  Status Load(CudaDevice& device);
  Status Run(CudaStream& stream, const void* input, void* matrix);

 private:
  UnfoldParams params_;
  gemm::GemmShape shape_;
  LaunchConfig config_;
  const Function* function_ = nullptr;
};

}  // namespace tiercel::cuda::conv
