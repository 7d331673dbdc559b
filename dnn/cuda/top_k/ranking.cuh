#pragma once

#include "dnn/cuda/device/params.h"

// Needs Index, X, Y and kSmallest.

namespace tiercel::cuda::top_k {

struct TopKParams {
  RowParams row;
  int64_t k;
};

}  // namespace tiercel::cuda::top_k

#ifdef __CUDACC_RTC__

#include "dnn/cuda/device/axis_row.cuh"

namespace tiercel::cuda::top_k {

// Keys order as TopK orders elements, the best highest. Only their first kKeyBytes differ.
constexpr int kKeyBytes = sizeof(Wide<X>);

template <class T>
uint64_t KeyOf(T value) {
  constexpr uint64_t kTop = uint64_t{1} << 63;
  uint64_t key = 0;
  if constexpr (kIsFloat<T>) {
    value = scalar::Add(value, T(0));  // The two zeros are equal.
    key = kSame<T, float> ? uint64_t{__float_as_uint(value)} << 32 : __double_as_longlong(value);
    key = value != value ? ~uint64_t{0} : key & kTop ? ~key : key | kTop;
  } else {
    key = static_cast<uint64_t>(value) << (64 - 8 * kKeyBytes) ^ (kIsSigned<T> ? kTop : 0);
  }
  return kSmallest ? ~key : key;
}

struct Ranked {
  bool Beats(const Ranked& other) const {
    return key > other.key || (key == other.key && position < other.position);
  }

  uint64_t key;
  int64_t position;
};

inline void StoreRanked(const Addresses& at, const AxisRow& row, Index place, Index position) {
  row.Store(place, row.Load(position));
  static_cast<int64_t*>(at.outputs[1])[row.offsets[1] + place * row.y_step] = position;
}

}  // namespace tiercel::cuda::top_k

#endif  // __CUDACC_RTC__
