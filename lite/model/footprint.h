#pragma once

#include <cstddef>
#include <cstdint>

#include "dnn/core/tensor_desc.h"

namespace tiercel::lite {

// The bytes from a tensor's lowest address to its highest, gaps included.
struct Footprint {
  // Given the address of element [0, ..., 0].
  std::byte* Begin(const void* first) const {
    return static_cast<std::byte*>(const_cast<void*>(first)) - before;
  }

  size_t before = 0;  // Not 0 only with negative strides.
  size_t bytes = 0;
};

inline Footprint FootprintOf(const TensorDesc& desc) {
  if (desc.elements() == 0) return {};
  int64_t lowest = 0;
  int64_t highest = 0;
  for (int axis = 0; axis < desc.rank(); ++axis) {
    const int64_t reach = (desc.shape[axis] - 1) * desc.strides[axis];
    (reach < 0 ? lowest : highest) += reach;
  }
  const size_t size = SizeOf(desc.type);
  return {static_cast<size_t>(-lowest) * size, static_cast<size_t>(highest - lowest + 1) * size};
}

}  // namespace tiercel::lite
