#pragma once

#include "dnn/cuda/kernels/device/attention_params.h"
#include "dnn/cuda/kernels/device/basics.cuh"

// Where a block of an attention kernel finds its operands. Needs kGroup, kCausal and kValueDepth.

namespace tiercel::cuda::kernels {

struct Rows {
  Rows(const AttentionParams& params, int block_rows) : p(params) {
    const unsigned heads = blockIdx.x / p.row_blocks;
    // The last rows see the most keys under causal order, so they start first.
    first = (p.row_blocks - 1 - blockIdx.x % p.row_blocks) * block_rows;
    count = min(p.queries * kGroup - first, block_rows);
    batch = heads / p.key_heads;
    key_head = heads % p.key_heads;
    keys = kCausal ? max(LastKey(count - 1) + 1, 0) : p.keys;
  }

  // These take a row of the block.
  int Query(int row) const { return static_cast<unsigned>(first + row) / kGroup; }
  int Head(int row) const {
    return key_head * kGroup + static_cast<unsigned>(first + row) % kGroup;
  }
  int LastKey(int row) const { return Query(row) + p.keys - p.queries; }
  long long Offset(const HeadStrides& strides, int row) const {
    return batch * strides.batch + Query(row) * strides.position + Head(row) * strides.head;
  }
  long long OutputOffset(int row) const {
    const long long query = static_cast<long long>(batch) * p.queries + Query(row);
    return (query * p.key_heads * kGroup + Head(row)) * kValueDepth;
  }

  long long KeyOffset(const HeadStrides& strides) const {
    return batch * strides.batch + key_head * strides.head;
  }
  // What turns a row's weighted sum into its result.
  float Normalizer(float total) const {
    return total == 0 && p.zero_masked_rows ? 0 : __fdividef(1, total);
  }

  const AttentionParams& p;
  int first;
  int count;
  int batch;
  int key_head;
  int keys;  // How many some row of the block sees.
};

// What scores are measured from. Until a row has seen a key its maximum is no use for that.
inline float Origin(float maximum) { return maximum == -Infinity() ? 0 : maximum; }

inline constexpr float kLog2E = 1.44269504f;

inline float Exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// A mask's value as an exponent of 2. The lowest floats must stay finite: a row of them is an even
// average, not a hidden row.
inline float MaskExponent(float mask) {
  constexpr float kLowest = -2e38f;
  return (mask < kLowest && mask != -Infinity() ? kLowest : mask) * kLog2E;
}

}  // namespace tiercel::cuda::kernels
