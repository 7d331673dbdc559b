#pragma once

#include <cstdint>

#include "dnn/core/dtype.h"
#include "dnn/core/status.h"
#include "dnn/cuda/gemm/sm90_params.h"
#include "dnn/cuda/gemm/sm90_schedule.h"
#include "dnn/cuda/runtime/driver.h"

// Describes tensors to TMA, which loads them in swizzled boxes of `box_rows` rows of
// 128 bytes, with zeros for what lies outside.

namespace tiercel::cuda::gemm {

struct TmaMatrix {
  const void* data;
  DType type;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;  // In elements.
};

Result<TensorMap> MapRows(const DriverApi& driver, const TmaMatrix& matrix, int box_rows);

// The rows are the pixels of the shape's input, however many `pixels` counts.
Result<TensorMap> MapWindows(const DriverApi& driver, TmaMatrix pixels, const GemmShape& shape,
                             const GemmPlan& plan, int box_rows);

}  // namespace tiercel::cuda::gemm
