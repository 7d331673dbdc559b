#pragma once

#include <cmath>

#include "dnn/core/shape_rules/context.h"

// Shape rules of the operators of ops/sequences.h.

namespace tiercel::shape_rules {

inline Status RequireScoring(const Scoring& scoring) {
  if (std::isfinite(scoring.scale) && scoring.window >= 0 && std::isfinite(scoring.soft_cap) &&
      scoring.soft_cap >= 0) {
    return {};
  }
  return Error(kInvalid, "expected a finite scale, and a window and a soft cap of 0 or more");
}

template <class C>
Status RequireHeads(C& c, int input) {
  if (AccumulatesInFloat32(c.type(input)) && c.shape(input).size() == 3) return {};
  return Mismatch(c, "rows [T, heads, D] of 16-bit or 32-bit floats", input);
}

// Input `first` holds the keys and the next the values.
template <class C>
Status RequireKeysAndValues(C& c, int first) {
  TIERCEL_TRY(RequireHeads(c, first));
  if (c.type(first + 1) == c.type(first) && HasShape(c, first + 1, c.shape(first))) return {};
  return Mismatch(c, "keys and values of one type and shape", first, first + 1);
}

// Input 1 has the key heads, along its dimension 1, and their size last.
template <class C>
Status AddAttentionOutput(C& c, const Scoring& scoring) {
  TIERCEL_TRY(RequireScoring(scoring));
  const Shape<C>& q = c.shape(0);
  const int64_t heads = c.Known(q[1]).value_or(0);
  const int64_t key_heads = c.Known(c.shape(1)[1]).value_or(1);
  if (key_heads == 0 || heads % key_heads != 0 || !c.RequireEqual(q[2], c.shape(1).back())) {
    return Mismatch(c, "queries [T, H, D] and keys of that size for a divisor of H", 0, 1);
  }
  c.AddOutput(c.type(0), q);
  return {};
}

template <class C>
Status RequireOffsets(C& c, int input) {
  if (c.type(input) == DType::kInt32 && c.shape(input).size() == 1 &&
      !IsKnown(c, c.shape(input)[0], 0)) {
    return {};
  }
  return Mismatch(c, "int32 offsets [S + 1]", input);
}

// The lengths and the table follow the offsets.
template <class C>
Status RequirePaging(C& c, int pages, int offsets) {
  using Dim = typename C::Dim;
  const Shape<C>& pool = c.shape(pages);
  if (c.type(pages) != DType::kFloat16 || pool.size() != 5 || !c.RequireEqual(pool[2], Dim(2)) ||
      IsKnown(c, pool[3], 0)) {
    return Mismatch(c, "float16 pages [pages, Hkv, 2, P, D]", pages);
  }
  TIERCEL_TRY(RequireOffsets(c, offsets));
  const Shape<C>& lengths = c.shape(offsets + 1);
  const Shape<C>& table = c.shape(offsets + 2);
  if (c.type(offsets + 1) != DType::kInt32 || c.type(offsets + 2) != DType::kInt32 ||
      lengths.size() != 1 || table.size() != 2 || !c.RequireEqual(lengths[0], table[0])) {
    return Mismatch(c, "int32 lengths [S] and a table [S, any]", offsets + 1, offsets + 2);
  }
  if (c.RequireEqual(c.shape(offsets)[0], lengths[0] + Dim(1))) return {};
  return Mismatch(c, "one more offset than lengths", offsets, offsets + 1);
}

template <class C>
Status Infer(C& c, const PackedAttentionOp& op) {
  TIERCEL_TRY(RequireHeads(c, 0));
  TIERCEL_TRY(RequireSameType(c, 1));
  TIERCEL_TRY(RequireKeysAndValues(c, 1));
  if (!c.RequireEqual(c.shape(0)[0], c.shape(1)[0])) return Mismatch(c, "a key for each row", 0, 1);
  TIERCEL_TRY(RequireOffsets(c, 3));
  return AddAttentionOutput(c, op.scoring);
}

template <class C>
Status Infer(C& c, const PagedAttentionOp& op) {
  TIERCEL_TRY(RequireHeads(c, 0));
  TIERCEL_TRY(RequirePaging(c, 1, 2));
  return AddAttentionOutput(c, op.scoring);
}

template <class C>
Status Infer(C& c, const AppendPagesOp& /*op*/) {
  TIERCEL_TRY(RequirePaging(c, 0, 3));
  TIERCEL_TRY(RequireKeysAndValues(c, 1));
  const Shape<C>& pool = c.shape(0);
  if (!c.RequireEqual(pool[1], c.shape(1)[1]) || !c.RequireEqual(pool[4], c.shape(1)[2])) {
    return Mismatch(c, "pages and keys with the same heads", 0, 1);
  }
  c.AddOutput(c.type(0), pool);
  return {};
}

}  // namespace tiercel::shape_rules
