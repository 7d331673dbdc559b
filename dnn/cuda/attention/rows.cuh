#pragma once

#include "dnn/cuda/attention/params.h"
#include "dnn/cuda/attention/weights.cuh"

// Where an attention kernel finds its operands. Needs Mask, kMaskKind, kGroup and kCausal.

namespace tiercel::cuda::attention {

// Consecutive rows of one key head.
struct QueryRows {
  // Row block number `index`.
  QueryRows(const AttentionParams& p, int index, int block_rows) : lead(p.keys - p.queries) {
    const int heads = p.row_blocks.Quotient(index);
    // The last rows see the most keys under causal order, so they start first.
    first = ((heads + 1) * p.row_blocks.value - 1 - index) * block_rows;
    count = min(p.queries * kGroup - first, block_rows);
    batch = p.key_heads.Quotient(heads);
    key_head = heads - batch * p.key_heads.value;
    keys = kCausal ? max(LastKey(count - 1) + 1, 0) : p.keys;
  }

  // At most `size` of them, from `row` on. Its count may be zero or less.
  QueryRows Part(int row, int size) const {
    QueryRows part = *this;
    part.first += row;
    part.count = min(count - row, size);
    if (kCausal) part.keys = max(part.LastKey(part.count - 1) + 1, 0);
    return part;
  }

  // These take a row counted from `first`.
  int Query(int row) const { return static_cast<unsigned>(first + row) / kGroup; }
  int LastKey(int row) const { return Query(row) + lead; }
  template <class T, class Void>
  T* Address(Void* base, const HeadStrides& strides, int row) const {
    const int member = static_cast<unsigned>(first + row) % kGroup;
    T* head =
        static_cast<T*>(base) + batch * strides.batch + 1LL * (key_head * kGroup) * strides.head;
    return head + 1LL * Query(row) * strides.position + 1LL * member * strides.head;
  }

  template <class T>
  const T* KeyAddress(const void* base, const HeadStrides& strides, int key = 0) const {
    return static_cast<const T*>(base) + batch * strides.batch + 1LL * key_head * strides.head +
           1LL * key * strides.position;
  }

  int lead;  // Of the keys over the queries.
  int first;
  int count;
  int batch;
  int key_head;
  int keys;  // How many some row sees.
};

// A mask's value as an exponent of 2. The lowest floats must stay finite: a row of them is an even
// average, not a hidden row.
inline float MaskExponent(float mask) {
  constexpr float kLowest = -2e38f;
  return (mask < kLowest && mask != -Infinity() ? kLowest : mask) * kLog2E;
}

// What a key adds to the scores of all rows. A mask that differs between rows is left out.
inline float KeyBias(const Mask* mask, const AttentionParams& p, int key, int keys) {
  float bias = key < keys ? 0 : -Infinity();
  if (kMaskKind == MaskKind::kPerKey && key < keys) bias = Widen(mask[1LL * key * p.mask.inner]);
  return bias;
}

}  // namespace tiercel::cuda::attention
