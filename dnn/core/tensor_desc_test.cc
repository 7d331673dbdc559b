#include "dnn/core/tensor_desc.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace tiercel {
namespace {

// Each element's offset, in row-major order.
std::vector<int64_t> Offsets(const TensorDesc& desc) {
  std::vector<int64_t> offsets(desc.elements());
  for (int64_t i = 0; i < desc.elements(); ++i) {
    int64_t rest = i;
    for (int axis = desc.rank() - 1; axis >= 0; rest /= desc.shape[axis--]) {
      offsets[i] += rest % desc.shape[axis] * desc.strides[axis];
    }
  }
  return offsets;
}

TEST(TensorDesc, ReshapingAndCoalescingKeepTheOrderOfElements) {
  const TensorDesc sources[] = {TensorDesc::Dense(DType::kFloat32, {2, 1, 3, 4}),
                                {DType::kFloat32, {2, 1, 3, 4}, {30, 7, -8, -2}},
                                Broadcasted(TensorDesc::Dense(DType::kFloat32, {4}), {2, 1, 3, 4})};
  const Dims targets[] = {{24}, {6, 4}, {2, 12}, {4, 6}, {1, 2, 3, 2, 2, 1}, {3, 2, 4}, {2, 2, 6}};
  int expressed = 0;
  for (const TensorDesc& source : sources) {
    Dims permutation = {0, 1, 2, 3};
    do {
      const TensorDesc view = Transposed(source, permutation);
      TensorDesc coalesced = view;
      CoalesceDims({&coalesced, 1});
      ASSERT_EQ(Offsets(coalesced), Offsets(view));
      for (const Dims& target : targets) {
        const std::optional<TensorDesc> reshaped = Reshaped(view, target);
        if (!reshaped) continue;
        ASSERT_EQ(Offsets(*reshaped), Offsets(view));
        expressed += view.IsDense() ? 0 : 1;
      }
    } while (std::ranges::next_permutation(permutation).found);
  }
  EXPECT_GT(expressed, 50);
}

TEST(TensorDesc, HeadsOfAPackedProjectionAreAView) {
  const TensorDesc keys = {DType::kFloat16, {2, 5, 8}, {120, 24, 1}};
  EXPECT_EQ(Reshaped(keys, {2, 5, 2, 4})->strides, Dims({120, 24, 4, 1}));
  EXPECT_FALSE(Reshaped(keys, {2, 40}));
}

TEST(TensorDesc, AShapeMayNotOverflowEvenIfEmpty) {
  EXPECT_TRUE(IsValidShape(Dims{0, 1 << 30}));
  EXPECT_FALSE(IsValidShape(Dims{0, INT64_MAX, 4}));
  EXPECT_FALSE(IsValidShape(Dims{-1}));
}

}  // namespace
}  // namespace tiercel
