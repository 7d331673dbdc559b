#include "dnn/cuda/runtime/tensor_map.h"

#include <bit>

namespace tiercel::cuda {

Result<TensorMap> FinishTensorMap(const Driver& driver, CUresult result, const CUtensorMap& encoded,
                                  uint64_t extent_bytes) {
  TIERCEL_TRY(driver.Check(result, "describe a tensor"));
  auto map = std::bit_cast<TensorMap>(encoded);
  // Drivers up to CUDA 13.1 set a bit that is wrong for a tensor under 128 KiB. NVIDIA's CUTLASS
  // clears it too.
  if (extent_bytes < (128 << 10)) map.opaque[1] &= ~(uint64_t{1} << 21);
  return map;
}

}  // namespace tiercel::cuda
