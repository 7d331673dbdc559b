#pragma once

#include <cstdint>

#include "dnn/core/dtype.h"
#include "dnn/core/status.h"
#include "dnn/cuda/gemm/sm90_launch.h"
#include "dnn/cuda/gemm/sm90_packing.h"
#include "dnn/cuda/gemm/sm90_params.h"
#include "dnn/cuda/gemm/sm90_quantized_params.h"
#include "dnn/cuda/gemm/sm90_schedule.h"
#include "dnn/cuda/gemm/sm90_shape.h"
#include "dnn/cuda/runtime/device.h"
#include "dnn/cuda/runtime/stream.h"

namespace tiercel::cuda::gemm {

// Loads the kernel of each tile for activations of that type. Only the first call reaches the
// driver.
Status LoadEveryGemm(CudaDevice& device, DType type);

// The GEMM kernel, set up for one shape and plan.
class GemmLaunch {
 public:
  // `pixel_stride`, a multiple of 16 bytes, is the distance in elements
  // between the input's pixels or rows; apart from that the input is dense.
  GemmLaunch(const GemmShape& shape, const GemmPlan& plan, int64_t pixel_stride,
             const EpilogueParams& epilogue, const QuantizedParams& quantized = {});

  // The layout that PackMatrix or PackFilters must give the weights.
  static PackedWeights WeightLayout(const GemmShape& shape);

  const LaunchConfig& config() const { return config_; }

  Status Load(CudaDevice& device);
  Status Run(CudaStream& stream, const GemmAddresses& addresses);

 private:
  GemmParams params_;
  QuantizedParams quantized_;
  GemmShape shape_;
  GemmPlan plan_;
  int64_t pixel_stride_;
  LaunchConfig config_;
  const Function* function_ = nullptr;
  // The addresses that the tensor maps hold.
  const void* mapped_input_ = nullptr;
  const void* mapped_residual_ = nullptr;
};

}  // namespace tiercel::cuda::gemm
