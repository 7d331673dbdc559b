#pragma once

#include "dnn/cuda/device/params.h"

// Needs X, Thresholds, Leaves, Y, which are dense, and what KernelBuilder::Fold defines. A block
// takes one row and up to a block's worth of its outputs. Its threads each descend a tree, and then
// each fold an output over those leaves, in order.

namespace tiercel::cuda::trees {

struct TreesParams {
  int64_t features;
  int64_t trees;
  int64_t nodes;
  int64_t leaves;
  int64_t outputs;
};

}  // namespace tiercel::cuda::trees

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::trees {

// Negative after a fault. A cycle is reported as a visit out of range.
inline int FindLeaf(const Addresses& at, const TreesParams& p, const X* features, int node) {
  const auto exceeds = [&](int64_t index, int64_t size) {
    if (index < 0 || index >= size) ReportFault(at, index, size);
    return index < 0 || index >= size;
  };
  for (int64_t visits = 0; node >= 0; ++visits) {
    if (exceeds(node, p.nodes) || exceeds(visits, p.nodes)) return -1;
    const auto [feature, passing, passed, failed] = static_cast<const int4*>(at.inputs[2])[node];
    const double threshold = Widen(static_cast<const Thresholds*>(at.inputs[3])[node]);
    if (exceeds(feature, p.features)) return -1;
    const double value = Widen(features[feature]);
    // The bits of TreeOutcome.
    const int outcome = (value < threshold) | (value == threshold) << 1 | (value > threshold) << 2 |
                        (value != value) << 3;
    node = (passing & outcome) != 0 ? passed : failed;
  }
  return exceeds(-1 - node, p.leaves) ? -1 : -1 - node;
}

TIERCEL_KERNEL(trees, TreesParams) {
  __shared__ int reached[kBlockThreads];
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const X* features = static_cast<const X*>(at.inputs[0]) + blockIdx.x * p.features;
  const int64_t output = blockIdx.y * kBlockThreads + threadIdx.x;
  Total total = p.trees > 0 ? FoldIdentity() : 0;
  for (int64_t first = 0; first < p.trees; first += kBlockThreads) {
    const int count = min(p.trees - first, int64_t{kBlockThreads});
    if (threadIdx.x < count) {
      const int root = static_cast<const int*>(at.inputs[1])[first + threadIdx.x];
      reached[threadIdx.x] = FindLeaf(at, p, features, root);
    }
    __syncthreads();
#pragma unroll 8
    for (int i = 0; i < count && output < p.outputs; ++i) {
      if (reached[i] < 0) continue;
      const Leaves* leaf = static_cast<const Leaves*>(at.inputs[4]) + reached[i] * p.outputs;
      total = Combine(total, static_cast<Total>(Widen(leaf[output])));
    }
    __syncthreads();
  }
  if (output < p.outputs) {
    static_cast<Y*>(at.outputs[0])[blockIdx.x * p.outputs + output] = Narrow<Y>(total);
  }
}

}  // namespace tiercel::cuda::trees

#endif  // __CUDACC_RTC__
