#pragma once

#include "dnn/cuda/device/params.h"

namespace tiercel::cuda::elementwise {

struct CountParams {
  int64_t count;
};

}  // namespace tiercel::cuda::elementwise

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::elementwise {

TIERCEL_KERNEL(iota, CountParams) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const auto position = ThreadNumber<int64_t>();
  if (position < p.count) static_cast<int64_t*>(at.outputs[0])[position] = position;
}

}  // namespace tiercel::cuda::elementwise

#endif  // __CUDACC_RTC__
