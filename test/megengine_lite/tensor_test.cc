#include "test/megengine_lite/helpers.h"

namespace tiercel::megengine_lite {
namespace {

LiteTensor Slice(LiteTensor tensor, Sizes start, Sizes end, Sizes step = {}) {
  LiteTensor slice = nullptr;
  EXPECT_LITE(LITE_tensor_slice(tensor, start.data(), end.data(), step.data(), end.size(), &slice));
  return slice;
}

TEST(Tensor, SlicesWriteThroughAndOutliveTheirTensor) {
  LiteTensor tensor = NewTensor();
  Write(tensor, {2, 4}, {0, 1, 2, 3, 4, 5, 6, 7});
  LiteTensor odd = Slice(tensor, {0, 1}, {2, 9}, {1, 2});
  EXPECT_EQ(Read(odd), (Floats{1, 3, 5, 7}));
  EXPECT_LITE(LITE_tensor_copy(odd, Slice(tensor, {0, 0}, {2, 2})));
  EXPECT_EQ(Read(tensor), (Floats{0, 0, 2, 1, 4, 4, 6, 5}));
  EXPECT_LITE_FAILS(LITE_tensor_copy(odd, tensor), "expected a source of float32 [2, 2]");
  EXPECT_LITE(LITE_tensor_fill_zero(Slice(tensor, {0, 3}, {2, 4})));
  EXPECT_LITE(LITE_destroy_tensor(tensor));
  EXPECT_EQ(Read(odd), (Floats{0, 0, 4, 0}));
}

TEST(Tensor, ASliceThatGrowsLeavesItsNeighboursAlone) {
  LiteTensor tensor = NewTensor();
  Write(tensor, {3}, {1, 2, 3});
  Write(Slice(tensor, {0}, {1}), {2}, {8, 9});
  EXPECT_EQ(Read(tensor), (Floats{1, 2, 3}));
}

TEST(Tensor, ReshapesAndJoins) {
  LiteTensor tensor = NewTensor();
  Write(tensor, {4}, {1, 2, 3, 4});
  EXPECT_LITE_FAILS(LITE_tensor_reshape(tensor, std::vector{3, -1}.data(), 2), "the elements of");
  EXPECT_LITE_FAILS(LITE_tensor_reshape(tensor, std::vector{-1, -1}.data(), 2), "at most one -1");
  EXPECT_LITE(LITE_tensor_reshape(tensor, std::vector{-1, 2}.data(), 2));
  LiteTensor parts[] = {tensor, Slice(tensor, {0, 1}, {2, 2})};
  LiteTensor whole = nullptr;
  EXPECT_LITE_FAILS(LITE_tensor_concat(parts, 2, 0, LITE_CPU, -1, &whole), "cannot join");
  EXPECT_LITE_FAILS(LITE_tensor_concat(parts, 2, -1, LITE_CPU, -1, &whole), "has no axis");
  EXPECT_LITE(LITE_tensor_concat(parts, 2, 1, LITE_DEVICE_DEFAULT, -1, &whole));
  EXPECT_EQ(Shape(whole), (Sizes{2, 3}));
  EXPECT_EQ(Read(whole), (Floats{1, 2, 2, 3, 4, 4}));
}

TEST(Tensor, MisuseIsAnError) {
  LiteTensor tensor = NewTensor({2, 3});
  void* data = nullptr;
  EXPECT_LITE_FAILS(LITE_reset_tensor_memory(tensor, &data, 8), "expected 24 bytes");
  EXPECT_LITE_FAILS(LITE_get_tensor_memory_with_index(tensor, Sizes{1, 3}.data(), 2, &data),
                    "outside");
  EXPECT_LITE_FAILS(LITE_get_tensor_memory(tensor, nullptr), "NULL");
  EXPECT_LITE_FAILS(LITE_get_tensor_memory(NewTensor(), &data), "no layout");
  EXPECT_LITE_FAILS(LITE_set_tensor_layout(tensor, {{}, 8, LITE_FLOAT}), "at most 7 axes");
  EXPECT_LITE_FAILS(LITE_set_tensor_layout(tensor, Layout({SIZE_MAX / 4, 0, 4})), "too large");
  EXPECT_LITE_FAILS(LITE_set_tensor_layout(tensor, Layout({1}, LITE_UINT)), "not supported");
  EXPECT_LITE_FAILS(LITE_make_tensor({0, {}, LITE_CUDA, 0}, &data), "on the host");
  EXPECT_EQ(Shape(tensor), (Sizes{2, 3}));
  EXPECT_LITE(LITE_destroy_tensor(tensor));
  EXPECT_LITE_FAILS(LITE_tensor_fill_zero(tensor), "destroyed");
  EXPECT_EQ(LITE_get_last_error_code(), LITE_INTERNAL_ERROR);
  LITE_clear_last_error();
  EXPECT_EQ(LITE_get_last_error_code(), OK);
}

}  // namespace
}  // namespace tiercel::megengine_lite
