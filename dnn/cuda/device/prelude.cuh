#pragma once

#include "dnn/cuda/device/activations.cuh"
#include "dnn/cuda/device/entry.cuh"
#include "dnn/cuda/device/params.h"
#include "dnn/cuda/device/scalar.cuh"

// KernelBuilder begins every source with this file. The definitions that follow it choose a
// kernel's types and constants, and each kernel's file lists those that it needs.

namespace tiercel::cuda {

// Declares a kernel, whose parameters are `at` and `p`.
#define TIERCEL_KERNEL(name, Params) TIERCEL_ENTRY(name, kBlockThreads, Addresses, at, Params, p)

template <class Index>
Index ThreadNumber() {
  return static_cast<Index>(blockIdx.x) * kBlockThreads + static_cast<Index>(threadIdx.x);
}

// Divides `position` by the extent, and gives the remainder.
inline int32_t Split(int32_t& position, const Extent& extent) {
  const int32_t whole = position;
  position = (__umulhi(whole, extent.multiplier) + whole) >> extent.shift;
  return whole - position * static_cast<int32_t>(extent.size);
}
inline int64_t Split(int64_t& position, int64_t size) {
  const int64_t whole = position;
  position /= size;
  return whole - position * size;
}
inline int64_t Split(int64_t& position, const Extent& extent) {
  return Split(position, extent.size);
}

// Adds the offsets of a position in the first kUsed tensors of the walk.
template <class Index, int kTensors, int kUsed>
void Locate(const Walk<kTensors>& walk, Index position, Index (&offsets)[kUsed]) {
#pragma unroll 1
  for (int i = 0; i < walk.rank; ++i) {
    const Index coordinate = Split(position, walk.axes[i].extent);
#pragma unroll
    for (int tensor = 0; tensor < kUsed; ++tensor) {
      offsets[tensor] += coordinate * static_cast<Index>(walk.axes[i].strides[tensor]);
    }
  }
}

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
