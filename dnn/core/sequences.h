#pragma once

#include <algorithm>
#include <cstdint>

#include "dnn/core/ops.h"
#include "dnn/core/status.h"
#include "dnn/core/tensor_desc.h"

// Reads, on the host, the operands that ops/sequences.h describes.

namespace tiercel {

// Tokens [first, end) of a sequence.
struct TokenRange {
  int64_t first;
  int64_t end;
};

// The keys that the query at `position` sees, in a sequence of that length.
inline TokenRange VisibleKeys(const Scoring& scoring, bool causal, int64_t position,
                              int64_t length) {
  const int64_t reach = scoring.window != 0 ? scoring.window : length;
  return {std::max<int64_t>(position + 1 - reach, 0),
          causal ? position + 1 : std::min(position + reach, length)};
}

class Sequences {
 public:
  // Of `rows` packed rows, which are all their tokens.
  Sequences(int64_t rows, const TensorDesc& offsets);
  Sequences(int64_t rows, const TensorDesc& offsets, const TensorDesc& lengths,
            const TensorDesc& table, const TensorDesc& pages);

  // Takes a run's operands, and checks every index that they hold. Only then may they be read.
  Status Bind(const void* offsets, const void* lengths = nullptr, const void* table = nullptr);

  int64_t count() const { return count_; }
  // With count(), the first row of padding.
  int64_t FirstRow(int64_t sequence) const { return offsets_[sequence * offset_stride_]; }
  int64_t Rows(int64_t sequence) const { return FirstRow(sequence + 1) - FirstRow(sequence); }
  int64_t Length(int64_t sequence) const {
    return page_size_ != 0 ? lengths_[sequence * length_stride_] : Rows(sequence);
  }
  // The position of the sequence's first row.
  int64_t FirstPosition(int64_t sequence) const { return Length(sequence) - Rows(sequence); }
  int64_t Page(int64_t sequence, int64_t entry) const {
    return table_[sequence * table_strides_[0] + entry * table_strides_[1]];
  }

 private:
  int64_t rows_;
  int64_t count_;
  int64_t offset_stride_;
  int64_t length_stride_ = 0;
  int64_t table_strides_[2] = {};
  int64_t table_width_ = 0;
  int64_t pages_ = 0;
  int64_t page_size_ = 0;  // 0 if there are no pages.
  const int32_t* offsets_ = nullptr;
  const int32_t* lengths_ = nullptr;
  const int32_t* table_ = nullptr;
};

}  // namespace tiercel
