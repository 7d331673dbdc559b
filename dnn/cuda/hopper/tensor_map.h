#pragma once

#include <cstdint>

#include "dnn/core/dtype.h"
#include "dnn/core/status.h"
#include "dnn/cuda/hopper/params.h"
#include "dnn/cuda/hopper/schedule.h"
#include "dnn/cuda/runtime/driver.h"

// Describes tensors to the copy engine, which loads them in swizzled boxes of `box_rows` rows of
// 128 bytes, with zeros for what lies outside.

namespace tiercel::cuda::hopper {

struct Matrix {
  const void* data;
  DType type;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;  // In elements.
};

Result<TensorMap> MapRows(const Driver& driver, const Matrix& matrix, int box_rows);

// The rows are the pixels of the shape's input, however many `pixels` counts.
Result<TensorMap> MapWindows(const Driver& driver, Matrix pixels, const Shape& shape,
                             const Plan& plan, int box_rows);

}  // namespace tiercel::cuda::hopper
