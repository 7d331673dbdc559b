#include "dnn/cuda/top_k/ranking.cuh"

// Needs what ranking.cuh does. A block takes a row. It finds the weakest result a byte at a time,
// lists all that are as good, and places each by counting those that beat it.

namespace tiercel::cuda::top_k {

// An element's key and then its position, as one long number that is highest for the best.
struct Digits {
  uint64_t key;
  uint32_t tail;

  Digits Leading(int bytes) const {
    const int more = bytes - kKeyBytes;
    return {bytes == 0 ? 0 : key & ~uint64_t{0} << (64 - 8 * min(bytes, kKeyBytes)),
            more <= 0 ? 0 : tail & ~0u << (32 - 8 * more)};
  }
  int At(int i) const {
    return (i < kKeyBytes ? key >> (56 - 8 * i) : tail >> (24 - 8 * (i - kKeyBytes))) & 255;
  }
  void Set(int i, uint32_t digit) {
    if (i < kKeyBytes) {
      key |= uint64_t{digit} << (56 - 8 * i);
    } else {
      tail |= digit << (24 - 8 * (i - kKeyBytes));
    }
  }
};

TIERCEL_KERNEL(top_many, TopKParams) {
  static_assert(kBlockThreads == 256);
  __shared__ int counts[256];
  __shared__ int listed;
  ReleaseLaterKernels();
  const AxisRow row(at, p.row, blockIdx.x);
  const auto digits_of = [&](Index i) { return Digits{KeyOf(row.Load(i)), ~uint32_t(i)}; };
  Ranked* list = static_cast<Ranked*>(at.workspace) + blockIdx.x * p.k;
  if (threadIdx.x == 0) listed = 0;
  AwaitEarlierKernels();

  Digits weakest = {};
  int known = 0;
  for (int wanted = p.k; wanted > 0; ++known) {
    counts[threadIdx.x] = 0;
    __syncthreads();
    for (Index i = threadIdx.x; i < row.length; i += kBlockThreads) {
      const Digits digits = digits_of(i);
      const Digits leading = digits.Leading(known);
      if (leading.key == weakest.key && leading.tail == weakest.tail) {
        atomicAdd(&counts[digits.At(known)], 1);
      }
    }
    __syncthreads();
    // Eight digits at a time first, since each step waits for its loads.
    int digit = 255;
    for (;; digit -= 8) {
      int eight = 0;
#pragma unroll
      for (int i = 0; i < 8; ++i) eight += counts[digit - i];
      if (eight >= wanted) break;
      wanted -= eight;
    }
    while (counts[digit] < wanted) wanted -= counts[digit--];
    weakest.Set(known, digit);
    if (counts[digit] == wanted) wanted = 0;
    __syncthreads();
  }

  for (Index i = threadIdx.x; i < row.length; i += kBlockThreads) {
    const Digits digits = digits_of(i);
    const Digits leading = digits.Leading(known);
    if (leading.key > weakest.key || (leading.key == weakest.key && leading.tail >= weakest.tail)) {
      list[atomicAdd(&listed, 1)] = {digits.key, i};
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < p.k; i += kBlockThreads) {
    const Ranked own = list[i];
    int place = 0;
    for (int other = 0; other < p.k; ++other) place += list[other].Beats(own);
    StoreRanked(at, row, place, own.position);
  }
}

}  // namespace tiercel::cuda::top_k
