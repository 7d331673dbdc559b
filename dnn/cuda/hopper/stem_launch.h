#pragma once

#include <cstdint>

#include "dnn/core/status.h"
#include "dnn/core/tensor_desc.h"
#include "dnn/core/weight_cache.h"
#include "dnn/cuda/hopper/launch.h"
#include "dnn/cuda/hopper/packing.h"
#include "dnn/cuda/hopper/params.h"
#include "dnn/cuda/hopper/shape.h"
#include "dnn/cuda/runtime/device.h"
#include "dnn/cuda/runtime/stream.h"

// Convolutions whose pixels are too small for the bulk copy engine. Their input, `image`, is
// [N, H, W, C] with any strides, in float32 or in the shape's type.

namespace tiercel::cuda::hopper {

// What keeps either kernel from reading the image, as a literal fit for Decline; or null.
const char* ImageObstacle(const TensorDesc& image);

// The whole convolution in one kernel, with no residual. Windows are padded to whole pairs of cells
// with zero weights, so an infinite or NaN pixel also spoils the outputs just to its left.
class StemLaunch {
 public:
  static const char* Obstacle(const Shape& shape);
  StemLaunch(const Shape& shape, const TensorDesc& image, const EpilogueParams& epilogue,
             const Machine& machine, const QuantizedParams& quantized = {});

  PackedWeights weight_layout() const {
    return {shape_.columns, params_.weight_blocks, shape_.weight_type()};
  }
  void PackWeights(const Constant& filters, void* packed) const;

  const LaunchConfig& config() const { return config_; }
  Status Load(CudaDevice& device);
  Status Run(CudaStream& stream, const Addresses& addresses);

 private:
  StemParams params_;
  QuantizedParams quantized_;
  Shape shape_;
  LaunchConfig config_;
  const Function* function_ = nullptr;
};

// Copies each window to a row of a matrix, which leaves a plain matrix product.
class UnfoldLaunch {
 public:
  UnfoldLaunch(const Shape& shape, const TensorDesc& image);

  // The product that remains.
  static Shape Product(const Shape& shape);
  void PackWeights(const Constant& filters, const PackedWeights& layout, void* packed) const;
  size_t matrix_bytes() const { return static_cast<size_t>(config_.max_index) * 16; }

  const LaunchConfig& config() const { return config_; }
  Status Load(CudaDevice& device);
  Status Run(CudaStream& stream, const void* input, void* matrix);

 private:
  UnfoldParams params_;
  Shape shape_;
  LaunchConfig config_;
  const Function* function_ = nullptr;
};

}  // namespace tiercel::cuda::hopper
