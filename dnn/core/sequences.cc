#include "dnn/core/sequences.h"

#include <cinttypes>

namespace tiercel {
namespace {

Status RequireWithin(const char* what, int64_t index, int64_t found, int64_t least, int64_t most) {
  if (found >= least && found <= most) return {};
  return Error(StatusCode::kInvalidArgument,
               "expected %s %" PRId64 " to be from %" PRId64 " to %" PRId64 ", found %" PRId64,
               what, index, least, most, found);
}

}  // namespace

Sequences::Sequences(int64_t rows, const TensorDesc& offsets)
    : rows_(rows), count_(offsets.shape[0] - 1), offset_stride_(offsets.strides[0]) {}

Sequences::Sequences(int64_t rows, const TensorDesc& offsets, const TensorDesc& lengths,
                     const TensorDesc& table, const TensorDesc& pages)
    : Sequences(rows, offsets) {
  length_stride_ = lengths.strides[0];
  table_strides_[0] = table.strides[0];
  table_strides_[1] = table.strides[1];
  table_width_ = table.shape[1];
  pages_ = pages.shape[0];
  page_size_ = pages.shape[3];
}

Status Sequences::Bind(const void* offsets, const void* lengths, const void* table) {
  offsets_ = static_cast<const int32_t*>(offsets);
  lengths_ = static_cast<const int32_t*>(lengths);
  table_ = static_cast<const int32_t*>(table);
  TIERCEL_TRY(RequireWithin("offset", 0, FirstRow(0), 0, 0));
  for (int64_t s = 0; s < count_; ++s) {
    TIERCEL_TRY(RequireWithin("offset", s + 1, FirstRow(s + 1), FirstRow(s), rows_));
    if (page_size_ == 0 || Rows(s) == 0) continue;
    const int64_t capacity =
        std::min<int64_t>(table_width_, INT32_MAX) * std::min<int64_t>(page_size_, INT32_MAX);
    TIERCEL_TRY(RequireWithin("length", s, Length(s), Rows(s), capacity));
    for (int64_t entry = 0; entry * page_size_ < Length(s); ++entry) {
      TIERCEL_TRY(RequireWithin("each page of sequence", s, Page(s, entry), 0, pages_ - 1));
    }
  }
  return {};
}

}  // namespace tiercel
