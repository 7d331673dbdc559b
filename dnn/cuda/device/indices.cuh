#pragma once

namespace tiercel::cuda {

inline void ReportFault(const Addresses& at, int64_t index, int64_t size) {
  if (atomicExch(&at.fault->claimed, 1u) == 0) *at.fault = {1, at.step, index, size};
}

// Adds the offset that an index leads to. One out of range is reported, and gives false.
template <class Stored>
bool FollowIndex(const Addresses& at, const Indexing& indexing, const Stored* components,
                 int64_t& offset) {
#pragma unroll 1
  for (int i = 0; i < indexing.components; ++i) {
    const int64_t index = components[i * indexing.component_step];
    const int64_t size = indexing.sizes[i];
    if (index < -size || index >= size) {
      ReportFault(at, index, size);
      return false;
    }
    offset += (index < 0 ? index + size : index) * indexing.strides[i];
  }
  return true;
}

}  // namespace tiercel::cuda
