#include "dnn/gpu/walk.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace tiercel::gpu {

static_assert(kMaxAxes > kMaxRank);

// Granlund and Montgomery's division by an invariant integer.
Extent MakeExtent(int64_t size) {
  if (size < 1 || size > INT32_MAX) return {std::max<int64_t>(size, 1), 0, 0};
  const auto divisor = static_cast<uint64_t>(size);
  const uint64_t power = std::bit_ceil(divisor);
  return {size, static_cast<uint32_t>(((power - divisor) << 32) / divisor + 1),
          static_cast<uint32_t>(std::countr_zero(power))};
}

int64_t Reach(const TensorDesc& desc) {
  int64_t distance = 0;
  for (int axis = 0; axis < desc.rank(); ++axis) {
    distance += std::abs(desc.strides[axis]) * std::max<int64_t>(desc.shape[axis] - 1, 0);
  }
  return std::max(distance, desc.elements());
}

bool HasPacks(const TensorDesc& desc, size_t alignment, int width) {
  const int last = desc.rank() - 1;
  if (last < 0 || desc.strides[last] != 1 || desc.shape[last] % width != 0) return false;
  for (int axis = 0; axis < last; ++axis) {
    if (desc.shape[axis] > 1 && desc.strides[axis] % width != 0) return false;
  }
  return alignment >= width * SizeOf(desc.type);
}

void GroupIntoPacks(std::span<TensorDesc> descs, int width) {
  for (TensorDesc& desc : descs) {
    desc.shape.back() /= width;
    desc.strides.back() *= width;
  }
}

TensorDesc Select(const TensorDesc& desc, unsigned keep) {
  TensorDesc part = {desc.type, {}, {}};
  for (int axis = 0; axis < desc.rank(); ++axis) {
    if ((keep >> axis & 1) == 0) continue;
    part.shape.push_back(desc.shape[axis]);
    part.strides.push_back(desc.strides[axis]);
  }
  return part;
}

}  // namespace tiercel::gpu
