#pragma once

// The threads of a block that work on one row.
struct Team {
  explicit Team(const Teams& teams) : lanes(teams.lanes) {
    const int thread = threadIdx.x;
    const int rows = kBlockThreads / lanes;
    spacing = teams.interleaved ? rows : 1;
    lane = teams.interleaved ? thread / rows : thread % lanes;
    row = int64_t{blockIdx.x} * rows + (teams.interleaved ? thread % rows : thread / lanes);
  }

  // Gives every lane the combination of all their values, in a fixed order. The whole block calls
  // it. T has 32 or 64 bits.
  template <class T, class Combine>
  T Fold(T value, Combine combine) const {
    __shared__ T exchange[kBlockThreads];
    for (int distance = spacing; distance < spacing * lanes; distance *= 2) {
      if (distance < 32) {
        value = combine(value, __shfl_xor_sync(~0u, value, distance));
        continue;
      }
      exchange[threadIdx.x] = value;
      __syncthreads();
      value = combine(value, exchange[threadIdx.x ^ distance]);
      __syncthreads();
    }
    return value;
  }

  int lanes;
  int lane;
  int spacing;  // Between the threads of neighbouring lanes.
  int64_t row;
};
