#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "dnn/core/tensor_desc.h"
#include "dnn/gpu/walk_params.h"

// Describing tensors to kernels as index walks.

namespace tiercel::gpu {

inline constexpr size_t kPackBytes = 16;

// How many elements of the wider type make a pack.
inline int PackWidth(DType x, DType y) {
  return static_cast<int>(kPackBytes / std::max(SizeOf(x), SizeOf(y)));
}

Extent MakeExtent(int64_t size);

// At least the element count, and the distance between any two elements.
int64_t Reach(const TensorDesc& desc);

// Whether every run of `width` elements along the last dimension is adjacent and aligned as a
// whole. `alignment` is that of the first element, in bytes.
bool HasPacks(const TensorDesc& desc, size_t alignment, int width);
// Makes each position of the last dimension stand for `width` of them.
void GroupIntoPacks(std::span<TensorDesc> descs, int width);

// The dimensions for which `keep` has a bit.
TensorDesc Select(const TensorDesc& desc, unsigned keep);

// `descs` have one shape.
template <int kTensors>
Walk<kTensors> MakeWalk(std::span<const TensorDesc> descs) {
  Walk<kTensors> walk = {};
  walk.count = descs[0].elements();
  walk.rank = descs[0].rank();
  for (int i = 0; i < walk.rank; ++i) {
    const int axis = walk.rank - 1 - i;
    walk.axes[i].extent = MakeExtent(descs[0].shape[axis]);
    for (size_t tensor = 0; tensor < descs.size(); ++tensor) {
      walk.axes[i].strides[tensor] = descs[tensor].strides[axis];
    }
  }
  return walk;
}

// As MakeWalk, with as few axes as will do.
template <class... Descs>
auto ShortestWalk(const Descs&... each) {
  TensorDesc descs[] = {each...};
  CoalesceDims(descs);
  return MakeWalk<sizeof...(Descs)>(descs);
}

}  // namespace tiercel::gpu
