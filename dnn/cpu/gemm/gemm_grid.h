#pragma once

#include <cstdint>

#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {

// A batch of `count` GEMMs of [rows, taps * k_size] and [taps * k_size, columns].
struct GemmShape {
  int64_t count;
  int64_t rows;
  int64_t columns;
  int64_t taps;
  int64_t k_size;  // Of one tap. K is taps * k_size.
};

inline constexpr int64_t kMaxBlockRows = 128;

// The GEMMs' outputs, cut into blocks for the caches and the threads. Consecutive tasks have
// the same rows.
class GemmGrid {
 public:
  // The largest block that fits the caches. A block gets one panel even if none fits.
  struct Limits {
    int64_t rows;
    int64_t panels;
    int panel_width;
  };
  struct Block {
    int64_t batch;
    Part rows;
    Part columns;
  };

  GemmGrid(const GemmShape& shape, int threads, const Limits& limits);

  int threads() const { return threads_; }
  int64_t tasks() const { return shape_.count * row_blocks_ * column_blocks_; }
  int64_t max_rows() const { return Part::MaxSize(shape_.rows, row_blocks_); }
  int64_t max_columns() const {
    return Part::MaxSize(shape_.columns, column_blocks_, panel_width_);
  }
  Block BlockAt(int64_t task) const;

 private:
  GemmShape shape_;
  int threads_;
  int panel_width_;
  int64_t row_blocks_;
  int64_t column_blocks_;
};

}  // namespace tiercel::cpu
