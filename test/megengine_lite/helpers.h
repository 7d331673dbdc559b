#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "lite-c/global_c.h"

#define EXPECT_LITE(call) EXPECT_EQ(call, 0) << LITE_get_last_error()
#define EXPECT_LITE_FAILS(call, words) \
  EXPECT_THAT((call) == -1 ? LITE_get_last_error() : "success", testing::HasSubstr(words))

namespace tiercel::megengine_lite {

using Floats = std::vector<float>;
using Sizes = std::vector<size_t>;

inline LiteLayout Layout(const Sizes& shape, LiteDataType type = LITE_FLOAT) {
  LiteLayout layout = {{}, shape.size(), type};
  std::ranges::copy(shape, layout.shapes);
  return layout;
}

inline Sizes Shape(LiteTensor tensor) {
  LiteLayout layout = {};
  EXPECT_LITE(LITE_get_tensor_layout(tensor, &layout));
  return {layout.shapes, layout.shapes + layout.ndim};
}

inline LiteTensor NewTensor(const Sizes& shape = {}) {
  LiteTensor tensor = nullptr;
  EXPECT_LITE(LITE_make_tensor({0, Layout(shape), LITE_CPU, 0}, &tensor));
  return tensor;
}

inline void Write(LiteTensor tensor, const Sizes& shape, Floats values) {
  LiteTensor source = NewTensor();
  EXPECT_LITE(LITE_reset_tensor(source, Layout(shape), values.data()));
  EXPECT_LITE(LITE_tensor_copy(tensor, source));
  EXPECT_LITE(LITE_destroy_tensor(source));
}

inline Floats Read(LiteTensor tensor) {
  size_t bytes = 0;
  EXPECT_LITE(LITE_get_tensor_total_size_in_byte(tensor, &bytes));
  Floats values(bytes / sizeof(float));
  LiteTensor target = NewTensor();
  EXPECT_LITE(LITE_reset_tensor(target, Layout({values.size()}), values.data()));
  EXPECT_LITE(LITE_tensor_copy(target, tensor));
  EXPECT_LITE(LITE_destroy_tensor(target));
  return values;
}

}  // namespace tiercel::megengine_lite
