#pragma once

#include <cstdint>

#include "dnn/core/ops/operands.h"

// Attention over sequences of different lengths, whose tokens are packed as the rows of one tensor.
//
// `offsets` is int32 [S + 1]. It starts at 0 and never falls, and sequence s has the rows from
// offsets[s] up to offsets[s + 1]. Rows past the last offset are padding, and give zeros.
//
// A decoder keeps keys and values in `pages`, float16 [pages, Hkv, 2, P, D]: for each head the keys
// of P tokens and then their values. The keys' P * D elements lie transposed, as [D, P], so that a
// vector holds one element of many keys. `lengths` is int32 [S] and counts each sequence's tokens,
// of which its rows are the last. `table` is int32 [S, any], and token t of sequence s is in slot
// t % P of page table[s, t / P]. Slots and entries past a sequence's length may hold anything, as
// may the length and the entries of a sequence with no rows.
//
// An offset, a length or a page out of range is an error.

namespace tiercel {

// How a query weighs keys: by the softmax of Cap(scale * q . k) over those that it sees.
struct Scoring {
  void Fields(auto& visit) {
    visit(1, "scale", scale);
    visit(2, "window", window);
    visit(3, "soft_cap", soft_cap);
  }

  float scale = 1;
  // Unless 0, a query sees only the keys that are fewer than this many tokens away from it.
  int window = 0;
  // Unless 0, Cap(x) is soft_cap * tanh(x / soft_cap).
  float soft_cap = 0;
};

// q [T, H, D], k and v [T, Hkv, D], offsets -> [T, H, D]: attention within each sequence.
// Head h reads key head h / (H / Hkv).
struct PackedAttentionOp {
  static constexpr uint16_t kId = 35;
  static constexpr const char* kName = "PackedAttention";
  static constexpr Operands kOperands = {4, 4};
  void Fields(auto& visit) {
    scoring.Fields(visit);
    visit(4, "causal", causal);
  }

  Scoring scoring;
  // A query sees no key that follows it.
  bool causal = false;
};

// q [T, H, D], pages, offsets, lengths, table -> [T, H, D]: causal attention to the pages, which
// hold the rows' own keys and values too.
struct PagedAttentionOp {
  static constexpr uint16_t kId = 36;
  static constexpr const char* kName = "PagedAttention";
  static constexpr Operands kOperands = {5, 5};
  void Fields(auto& visit) { scoring.Fields(visit); }

  Scoring scoring;
};

// pages, k and v [T, Hkv, D], offsets, lengths, table -> the pages, with each row's key and value
// in its slot. If rows share a slot, it gets elements of either. After an error, some may be
// stored.
struct AppendPagesOp {
  static constexpr uint16_t kId = 37;
  static constexpr const char* kName = "AppendPages";
  static constexpr Operands kOperands = {.min = 6, .max = 6, .in_place = true};
  void Fields(auto& /*visit*/) {}
};

using SequenceOps = OpList<PackedAttentionOp, PagedAttentionOp, AppendPagesOp>;

}  // namespace tiercel
