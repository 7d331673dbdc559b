#pragma once

#include "dnn/cuda/attention/params.h"

// Attention for a decoder's few queries, in float32. A block takes kRows rows of one key head. A
// thread group of kLanes threads takes whole keys, several at once so that their loads overlap, and
// the thread groups' results are joined at the end. A cluster of kCluster smaller blocks may stand
// for one, since a single multiprocessor takes long to read the keys. Needs Query, Key, Value,
// Output, kRows, kLanes, kCluster, kHeadSize, kValueSize and what rows.cuh does.

namespace tiercel::cuda::attention {

inline constexpr int kQueryThreads = 512;

inline constexpr int kLaneElements = 8;

// A block takes `span` keys. If that is not all of them, it leaves each row's accumulators, maximum
// and total in `parts`, for a second kernel to join.
struct KeySplit {
  float* parts;
  int span;
  int count;
};

struct FewQueriesParams : AttentionParams {
  KeySplit split;
};

}  // namespace tiercel::cuda::attention

#ifdef __CUDACC_RTC__

#include "dnn/cuda/attention/rows.cuh"
#include "dnn/cuda/device/cluster.cuh"
#include "dnn/cuda/device/entry.cuh"

namespace tiercel::cuda::attention {

inline constexpr int kThreadGroups = kQueryThreads / kLanes;
inline constexpr int kQueryWarps = kQueryThreads / kWarpSize;
inline constexpr int kKeysAtOnce = kRows == 1 ? 4 : 2;
// The accumulators, the maximum that their weights are measured from, and the weights' total.
inline constexpr int kPartFloats = kValueSize + 2;

struct Joined {
  float sum;
  float maximum;
  float total;
};

inline Joined Join(const float* parts, int count, int pitch, int column) {
  Joined joined = {0, -Infinity(), 0};
#pragma unroll 16
  for (int i = 0; i < count; ++i) {
    joined.maximum = fmaxf(joined.maximum, parts[i * pitch + kValueSize]);
  }
#pragma unroll 16
  for (int i = 0; i < count; ++i) {
    const float* part = parts + i * pitch;
    const float weight = __expf(part[kValueSize] - Origin(joined.maximum));
    joined.sum = fmaf(part[column], weight, joined.sum);
    joined.total = fmaf(part[kValueSize + 1], weight, joined.total);
  }
  return joined;
}

inline void StoreResult(const Addresses& a, const AttentionParams& p, const QueryRows& rows,
                        int row, int column, const Joined& joined) {
  rows.Address<Output>(a.outputs[0], p.output, row)[column] =
      Narrow<Output>(joined.sum * Normalizer(joined.total));
}

template <class T>
T* InFirstBlock(T* shared) {
  asm("mapa.u64 %0, %0, 0;" : "+l"(shared));
  return shared;
}

// One row's progress in one lane.
struct Running {
  void MeasureFrom(float larger) {
    const float shrink = __expf(maximum - Origin(larger));
    maximum = larger;
    total *= shrink;
#pragma unroll
    for (float& sum : acc) sum *= shrink;
  }

  void JoinThreadGroupsOfWarp() {
    float largest = maximum;
#pragma unroll
    for (int mask = kLanes; mask < kWarpSize; mask *= 2) {
      largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, mask));
    }
    MeasureFrom(largest);
#pragma unroll
    for (int mask = kLanes; mask < kWarpSize; mask *= 2) {
      total += __shfl_xor_sync(~0u, total, mask);
#pragma unroll
      for (float& sum : acc) sum += __shfl_xor_sync(~0u, sum, mask);
    }
  }

  float maximum = -Infinity();
  float total = 0;
  float acc[kLaneElements] = {};
};

TIERCEL_ENTRY(few_queries, kQueryThreads / kCluster, Addresses, a, FewQueriesParams, p) {
  const KeySplit& split = p.split;
  __shared__ float parts[kQueryWarps][kRows][kPartFloats];
  ReleaseLaterKernels();
  const QueryRows rows(p, blockIdx.x, kRows);
  const int thread = blockIdx.z * (kQueryThreads / kCluster) + threadIdx.x;
  const int thread_group = thread / kLanes;
  const int at = threadIdx.x % kLanes * kLaneElements;
  const int begin = blockIdx.y * split.span;
  const int end = min(begin + split.span, rows.keys);
  const auto key_at = [&](int key) { return rows.KeyAddress<Key>(a.inputs[1], p.k, key) + at; };
  const auto value_at = [&](int key) { return rows.KeyAddress<Value>(a.inputs[2], p.v, key) + at; };
  // Since the last token, the weights have driven the cache out of L2. This reads nothing.
  for (int key = begin + thread_group; key < min(end, begin + 4 * kKeysAtOnce * kThreadGroups);
       key += kThreadGroups) {
    if (at < kHeadSize) Prefetch(key_at(key));
    if (at < kValueSize) Prefetch(value_at(key));
  }
  auto* shared_parts = parts;
  if constexpr (kCluster > 1) {
    __syncwarp();
    SyncCluster();  // The first block has begun, so its memory is there.
    shared_parts = InFirstBlock(shared_parts);
  }
  AwaitEarlierKernels();

  Floats<Query, kLaneElements> queries[kRows] = {};
#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    if (at < kHeadSize)
      queries[r] = queries[r].Load(rows.Address<const Query>(a.inputs[0], p.q, r), at);
  }
  Running running[kRows];
  for (int first = begin; first < end; first += kKeysAtOnce * kThreadGroups) {
    Floats<Key, kLaneElements> keys[kKeysAtOnce] = {};
    Floats<Value, kLaneElements> values[kKeysAtOnce] = {};
    float scores[kRows][kKeysAtOnce];
#pragma unroll
    for (int i = 0; i < kKeysAtOnce; ++i) {
      const int key = first + i * kThreadGroups + thread_group;
      if (key < end && at < kHeadSize) keys[i] = keys[i].Load(key_at(key), 0);
      if (key < end && at < kValueSize) values[i] = values[i].Load(value_at(key), 0);
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        scores[r][i] = key < end ? 0 : -Infinity();
        if (kMaskKind == MaskKind::kNone || key >= end) continue;
        scores[r][i] =
            Widen(rows.Address<const Mask>(a.inputs[3], p.mask, r)[1LL * key * p.mask.inner]);
      }
    }
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      Running& row = running[r];
      float largest = row.maximum;
#pragma unroll
      for (int i = 0; i < kKeysAtOnce; ++i) {
        float dot = 0;
#pragma unroll
        for (int k = 0; k < kLaneElements; ++k) dot = fmaf(queries[r][k], keys[i][k], dot);
        scores[r][i] = fmaf(SumOverLanes<kLanes>(dot), p.scale, scores[r][i]);
        largest = fmaxf(largest, scores[r][i]);
      }
      row.MeasureFrom(largest);
#pragma unroll
      for (int i = 0; i < kKeysAtOnce; ++i) {
        const float weight = __expf(scores[r][i] - Origin(largest));
        row.total += weight;
#pragma unroll
        for (int k = 0; k < kLaneElements; ++k) row.acc[k] = fmaf(weight, values[i][k], row.acc[k]);
      }
    }
  }

#pragma unroll
  for (int r = 0; r < kRows; ++r) {
    running[r].JoinThreadGroupsOfWarp();
    float* part = shared_parts[thread / kWarpSize][r];
    if (Lane() >= kLanes || at >= kValueSize) continue;
#pragma unroll
    for (int k = 0; k < kLaneElements; ++k) part[at + k] = running[r].acc[k];
    if (at != 0) continue;
    part[kValueSize] = running[r].maximum;
    part[kValueSize + 1] = running[r].total;
  }
  __syncwarp();
  if constexpr (kCluster > 1) {
    SyncCluster();
  } else {
    __syncthreads();
  }
  if (blockIdx.z != 0) return;
  Distribute<kRows * kValueSize, kQueryThreads / kCluster>([&](int element) {
    const int row = element / kValueSize;
    const int column = element % kValueSize;
    const Joined joined =
        Join(&parts[0][0][0] + row * kPartFloats, kQueryWarps, kRows * kPartFloats, column);
    if (split.count == 1) return StoreResult(a, p, rows, row, column, joined);
    float* part =
        split.parts + ((1LL * blockIdx.x * kRows + row) * split.count + blockIdx.y) * kPartFloats;
    part[column] = joined.sum;
    if (column != 0) return;
    part[kValueSize] = joined.maximum;
    part[kValueSize + 1] = joined.total;
  });
}

// A thread finishes one element.
TIERCEL_ENTRY(join_keys, kQueryThreads, Addresses, a, FewQueriesParams, p) {
  const KeySplit& split = p.split;
  ReleaseLaterKernels();
  const QueryRows rows(p, blockIdx.x, kRows);
  const int row = threadIdx.x / kValueSize;
  const int column = threadIdx.x % kValueSize;
  const float* parts = split.parts + (1LL * blockIdx.x * kRows + row) * split.count * kPartFloats;
  AwaitEarlierKernels();
  StoreResult(a, p, rows, row, column, Join(parts, split.count, kPartFloats, column));
}

}  // namespace tiercel::cuda::attention

#endif  // __CUDACC_RTC__
