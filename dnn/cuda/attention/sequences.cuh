#pragma once

#include "dnn/cuda/attention/sequence_params.h"
#include "dnn/cuda/device/vectors.cuh"

// Reads offsets, lengths and tables of pages. They are checked as they are read, and a kernel
// leaves alone what a wrong one would lead to. Needs kPaged.

namespace tiercel::cuda::attention {

// So many entries of a table are loaded together.
inline constexpr int kSectorEntries = 8;

// A token's sequence if each has one row, or if there is only one.
inline int LikelySequence(const SequenceParams& p, int token) {
  return max(min(token, p.sequences - 1), 0);
}

// The padding counts as one more sequence, whose length is 0.
struct Sequence {
  // One that is out of range is reported, and gets no rows.
  Sequence(const Addresses& at, const SequenceParams& p, int number) : index(number) {
    const int* offsets = static_cast<const int*>(at.inputs[3]);
    const bool is_padding = index == p.sequences;
    const int first = offsets[index];
    const int end = is_padding ? p.tokens : offsets[index + 1];
    const int given = kPaged && !is_padding ? static_cast<const int*>(at.inputs[4])[index] : 0;
    const int capacity = p.table_width * p.page_size;
    if (first < 0 || first > (index == 0 ? 0 : p.tokens)) {
      ReportFault(at, first, index == 0 ? 1 : p.tokens + 1);
    } else if (end < first || end > p.tokens) {
      ReportFault(at, end, p.tokens + 1);
    } else if (kPaged && !is_padding && end > first && (given < end - first || given > capacity)) {
      ReportFault(at, given, capacity + 1);
    } else {
      first_row = first;
      rows = end - first;
      length = kPaged || is_padding ? given : rows;
    }
  }

  // The last one whose start(its first row, its index) is at most `place`. A whole warp calls it.
  template <class Start>
  static Sequence Find(const Addresses& at, const SequenceParams& p, int place, Start start) {
    const int* offsets = static_cast<const int*>(at.inputs[3]);
    int low = 0;
    for (int count = p.sequences + 1; count > 1;) {
      const int step = Tiles(count, kWarpSize);
      const int probe = Lane() * step;
      const bool passed = probe > 0 && probe < count &&
                          start(static_cast<long long>(offsets[low + probe]), low + probe) <= place;
      const int skipped = __popc(__ballot_sync(~0u, passed)) * step;
      low += skipped;
      count = min(step, count - skipped);
    }
    return {at, p, low};
  }
  // Any thread may call these two.
  static Sequence OfToken(const Addresses& at, const SequenceParams& p, int token) {
    const Sequence likely(at, p, LikelySequence(p, token));
    if (likely.Holds(token)) return likely;
    int low = 0;
    for (int high = p.sequences; low < high;) {
      const int middle = (low + high + 1) / 2;
      static_cast<const int*>(at.inputs[3])[middle] <= token ? low = middle : high = middle - 1;
    }
    return {at, p, low};
  }
  // Meanwhile it brings that entry of the likely row of the table into the first-level cache.
  static Sequence OfTokenNear(const Addresses& at, const SequenceParams& p, int token, int entry) {
    const int* row =
        static_cast<const int*>(at.inputs[5]) + 1LL * LikelySequence(p, token) * p.table_width;
    const int page = p.sequences > 0 && entry < p.table_width ? row[entry] : 0;
    const Sequence sequence = OfToken(at, p, token);
    // The assembler drops a load that has no use.
    if (page == -1 << 31) __nanosleep(0);
    return sequence;
  }

  bool Holds(int token) const { return token >= first_row && token < first_row + rows; }
  // Of its row of that number.
  int Position(int row) const { return length - rows + row; }

  // The page that holds a position below the length; or -1, and reported, if it is out of range.
  int PageOf(const Addresses& at, const SequenceParams& p, int entry) const {
    const int page = static_cast<const int*>(at.inputs[5])[1LL * index * p.table_width + entry];
    if (page >= 0 && page < p.pages) return page;
    ReportFault(at, page, p.pages);
    return -1;
  }

  int index;
  int first_row = 0;
  int rows = 0;
  int length = 0;
};

// No search may come upon a wrong offset, so every kernel ends with this.
inline void CheckSequences(const Addresses& at, const SequenceParams& p) {
  if (blockIdx.y != 0 || blockIdx.z != 0) return;
  for (long long s = 1LL * blockIdx.x * blockDim.x + threadIdx.x; s <= p.sequences;
       s += 1LL * gridDim.x * blockDim.x) {
    (void)Sequence(at, p, static_cast<int>(s));
  }
}

// Where a head's keys begin in the pages. Its values follow them.
inline long long PageOffset(const SequenceParams& p, int page, int key_head, int head_size) {
  return (1LL * page * p.key_heads + key_head) * 2 * p.page_size * head_size;
}

}  // namespace tiercel::cuda::attention
