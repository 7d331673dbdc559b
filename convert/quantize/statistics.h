#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tiercel::quantize {

// A value is (its uint8 code - zero) * scale.
struct ByteGrid {
  float scale = 1;
  int zero = 0;
  double error = 0;  // The relative L2 error that is expected of it.
};

// What one activation has held in the samples. It takes the same memory for any number of them.
class Statistics {
 public:
  // `values` are finite, and are rows of one element for each channel.
  void Add(std::span<const float> values, int64_t channels);

  // Whether there was more to see than zeros.
  bool HasRange() const;
  // The grid that loses least, by rounding and by clipping together. Needs HasRange.
  ByteGrid BestGrid() const;
  double Mean(int64_t channel) const { return sums_[channel] / static_cast<double>(rows_); }

 private:
  // By the leading bits of the float, so that the bins suit any range and never have to move.
  std::vector<uint64_t> counts_;
  std::vector<double> sums_;
  int64_t rows_ = 0;
  float low_ = 0;
  float high_ = 0;
};

}  // namespace tiercel::quantize
