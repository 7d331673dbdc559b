#pragma once

namespace tiercel::cuda {

// The threads of a block that work on one row.
struct ThreadGroup {
  explicit ThreadGroup(const ThreadGroups& thread_groups) : lanes(thread_groups.lanes) {
    const int thread = threadIdx.x;
    const int rows = kBlockThreads / lanes;
    spacing = thread_groups.interleaved ? rows : 1;
    lane = thread_groups.interleaved ? thread / rows : thread % lanes;
    row = int64_t{blockIdx.x} * rows + (thread_groups.interleaved ? thread % rows : thread / lanes);
  }

  // Gives every lane the combination of all their values, in a fixed order. The whole block calls
  // it. T has 32 or 64 bits.
  template <class T, int kCount, class Combine>
  void FoldEach(T (&values)[kCount], Combine combine) const {
    __shared__ T exchange[kCount][kBlockThreads];
    for (int distance = spacing; distance < spacing * lanes; distance *= 2) {
      if (distance < 32) {
        for (T& value : values) value = combine(value, __shfl_xor_sync(~0u, value, distance));
        continue;
      }
      for (int i = 0; i < kCount; ++i) exchange[i][threadIdx.x] = values[i];
      __syncthreads();
      for (int i = 0; i < kCount; ++i) {
        values[i] = combine(values[i], exchange[i][threadIdx.x ^ distance]);
      }
      __syncthreads();
    }
  }

  template <class T, class Combine>
  T Fold(T value, Combine combine) const {
    T values[] = {value};
    FoldEach(values, combine);
    return values[0];
  }

  int lanes;
  int lane;
  int spacing;  // Between the threads of neighbouring lanes.
  int64_t row;
};

}  // namespace tiercel::cuda
