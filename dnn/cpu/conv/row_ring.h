#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "dnn/cpu/runtime/window_shape.h"

namespace tiercel::cpu {

// The input rows that one output row of a depthwise Conv spans, for when they are computed on
// demand. It is a view of one thread's scratch.
class RowRing {
 public:
  static int64_t Rows(const WindowAxis& y) {
    return std::min((y.kernel - 1) * y.dilation + 1, y.input);
  }
  static int64_t Bytes(const WindowShape& shape) {
    const int64_t floats = Rows(shape.y) * shape.x.input * shape.channels;
    return IndexBytes(shape) + floats * static_cast<int64_t>(sizeof(float));
  }

  RowRing(const WindowShape& shape, std::byte* memory)
      : rows_(Rows(shape.y)),
        row_floats_(shape.x.input * shape.channels),
        lines_(reinterpret_cast<int64_t*>(memory)),
        floats_(reinterpret_cast<float*>(memory + IndexBytes(shape))) {}

  void Clear() const { std::fill_n(lines_, rows_, -1); }

  // `line` counts the input rows of all images. Calls fill(row) unless the ring still has it.
  const float* Get(int64_t line, auto fill) const {
    const int64_t place = line % rows_;
    float* row = floats_ + place * row_floats_;
    if (std::exchange(lines_[place], line) != line) fill(row);
    return row;
  }

 private:
  static int64_t IndexBytes(const WindowShape& shape) {
    return static_cast<int64_t>(RoundUp(Rows(shape.y) * sizeof(int64_t), kAlignment));
  }

  int64_t rows_;
  int64_t row_floats_;
  int64_t* lines_;
  float* floats_;
};

}  // namespace tiercel::cpu
