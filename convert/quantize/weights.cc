#include "convert/quantize/weights.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <future>
#include <limits>
#include <thread>

#include "dnn/core/allocator.h"
#include "dnn/core/weight_blocks.h"

namespace tiercel::quantize {
namespace {

// To the nearest, for magnitudes below 2^22. Unlike the C library's, it needs no call.
float Round(float x) {
  constexpr float kShift = 0x1.8p23f;
  return (x + kShift) - kShift;
}

// Never so small that dividing by it overflows.
float StepFor(float span, float steps) {
  return std::max(span / steps, std::numeric_limits<float>::min());
}

class ErrorSum {
 public:
  void Add(double exact, double rounded) {
    error_ += (exact - rounded) * (exact - rounded);
    total_ += exact * exact;
  }
  void Add(const ErrorSum& other) {
    error_ += other.error_;
    total_ += other.total_;
  }
  double Relative() const { return total_ > 0 ? std::sqrt(error_ / total_) : 0; }

 private:
  double error_ = 0;
  double total_ = 0;
};

template <bool kByRow>
ByteWeights ToBytes(const Weights& weights) {
  const int64_t rows = weights.rows();
  const int64_t columns = weights.columns;
  ByteWeights result = {std::vector<int8_t>(weights.values.size()),
                        std::vector<float>(kByRow ? rows : columns)};
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      float& largest = result.scales[kByRow ? i : j];
      largest = std::max(largest, std::abs(weights.values[i * columns + j]));
    }
  }
  for (float& scale : result.scales) scale = StepFor(scale, INT8_MAX);
  ErrorSum error;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      const float scale = result.scales[kByRow ? i : j];
      const float weight = weights.values[i * columns + j];
      const float code = Round(weight / scale);
      result.codes[i * columns + j] = static_cast<int8_t>(code);
      error.Add(weight, code * scale);
    }
  }
  result.error = error.Relative();
  return result;
}

// One block of each of some neighbouring columns, which are worked on side by side.
struct Strip {
  static constexpr int64_t kMaxWidth = 128;
  using Lanes = std::array<float, kMaxWidth>;

  float At(int64_t k, int64_t n) const { return first[k * stride + n]; }

  const float* first;
  int64_t stride;
  int64_t k_size;
  int64_t width;
  const float* importance;  // Of each row, or null.
};

struct Grids {
  float Code(float weight, int64_t n) const {
    return std::min(std::max(Round(weight / scale[n]) + zero[n], 0.0f), top);
  }
  float Weight(float code, int64_t n) const { return (code - zero[n]) * scale[n]; }

  float top;  // The highest code.
  Strip::Lanes scale = {};
  Strip::Lanes zero = {};
};

// Each trial spreads the block's range over a little more or less than all the codes, and takes the
// zero point below or above the exact one. It keeps the codes that this gives, and fits the scale
// to them by least squares.
Grids BestGrids(const Strip& strip, float top) {
  Strip::Lanes low = {};
  Strip::Lanes high = {};
  for (int64_t k = 0; k < strip.k_size; ++k) {
    for (int64_t n = 0; n < strip.width; ++n) {
      low[n] = std::min(low[n], strip.At(k, n));
      high[n] = std::max(high[n], strip.At(k, n));
    }
  }
  // Errors are measured in these steps, so that their squares neither overflow nor vanish.
  Strip::Lanes step = {};
  Strip::Lanes inverse = {};
  Strip::Lanes least = {};
  for (int64_t n = 0; n < strip.width; ++n) {
    step[n] = StepFor(high[n] / 2 - low[n] / 2, top / 2);
    inverse[n] = 1 / step[n];
    least[n] = INFINITY;
  }
  Grids best = {top};
  for (const float extra_steps : {0.0f, -0.6f, -0.3f, 0.3f, 0.6f, 0.9f, 1.3f, 1.8f}) {
    for (const float side : {0.0f, 1.0f}) {
      const float stretch = 1 + extra_steps / top;
      Strip::Lanes zero = {};
      for (int64_t n = 0; n < strip.width; ++n) {
        const float exact = -low[n] * inverse[n] * stretch - extra_steps / 2;
        zero[n] = std::clamp(std::floor(exact) + side, 0.0f, top);
      }
      Strip::Lanes misses = {};
      Strip::Lanes products = {};
      Strip::Lanes squares = {};
      for (int64_t k = 0; k < strip.k_size; ++k) {
        const float cost = strip.importance != nullptr ? strip.importance[k] : 1;
        for (int64_t n = 0; n < strip.width; ++n) {
          const float x = strip.At(k, n) * inverse[n] * stretch;
          const float level = std::min(std::max(Round(x), -zero[n]), top - zero[n]);
          misses[n] += cost * (x - level) * (x - level);
          products[n] += cost * (x - level) * level;
          squares[n] += cost * level * level;
        }
      }
      for (int64_t n = 0; n < strip.width; ++n) {
        const float correction =
            products[n] / std::max(squares[n], std::numeric_limits<float>::min());
        const float error =
            std::max(misses[n] - correction * products[n], 0.0f) / (stretch * stretch);
        if (!(error < least[n])) continue;
        least[n] = error;
        best.scale[n] = StepFor(step[n] * (1 + correction), stretch);
        best.zero[n] = zero[n];
      }
    }
  }
  return best;
}

// Writes the blocks of one strip of columns, from `first` on.
ErrorSum RoundColumns(const Weights& weights, const BlockMatMulOp& op,
                      std::span<const float> importance, int64_t first, uint8_t* blocks) {
  const int64_t columns = weights.columns;
  const int64_t count = CeilDiv(weights.rows(), op.block);
  std::vector<uint8_t> codes(op.block);
  std::vector<uint8_t> packed(op.block);
  // The rows of a wide matrix compete for the same few lines of the cache.
  std::vector<float> copy(std::min<int64_t>(op.block, weights.rows()) * Strip::kMaxWidth);
  ErrorSum error;
  for (int64_t block = 0; block < count; ++block) {
    const int64_t row = block * op.block;
    const Strip strip = {copy.data(), Strip::kMaxWidth,
                         std::min<int64_t>(op.block, weights.rows() - row),
                         std::min(Strip::kMaxWidth, columns - first),
                         importance.empty() ? nullptr : &importance[row]};
    for (int64_t k = 0; k < strip.k_size; ++k)
      std::copy_n(&weights.values[(row + k) * columns + first], strip.width,
                  &copy[k * strip.stride]);
    const Grids grids = BestGrids(strip, static_cast<float>((1 << op.bits) - 1));
    for (int64_t n = 0; n < strip.width; ++n) {
      for (int64_t k = 0; k < strip.k_size; ++k) {
        const float code = grids.Code(strip.At(k, n), n);
        codes[k] = static_cast<uint8_t>(code);
        error.Add(strip.At(k, n), grids.Weight(code, n));
      }
      PackCodes(op, codes.data(), 1, strip.k_size, 0, packed.data());
      WriteBlock(op, blocks, (first + n) * count + block,
                 {grids.scale[n], static_cast<int>(grids.zero[n]), packed.data()});
    }
  }
  return error;
}

}  // namespace

ByteWeights ToBytesByRow(const Weights& weights) { return ToBytes<true>(weights); }
ByteWeights ToBytesByColumn(const Weights& weights) { return ToBytes<false>(weights); }

BlockWeights ToBlocks(const Weights& weights, const BlockMatMulOp& op,
                      std::span<const float> importance, int threads) {
  const int64_t count = CeilDiv(weights.rows(), op.block);
  BlockWeights result = {std::vector<uint8_t>(weights.columns * count * op.BlockBytes())};
  // Each strip has its own sum, so that the total does not depend on the threads.
  std::vector<ErrorSum> errors(CeilDiv(weights.columns, Strip::kMaxWidth));
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < errors.size(); i = next++)
      errors[i] = RoundColumns(weights, op, importance, i * Strip::kMaxWidth, result.blocks.data());
  };
  if (threads == 0) threads = static_cast<int>(std::thread::hardware_concurrency());
  std::vector<std::future<void>> helpers;
  while (std::ssize(helpers) + 1 < std::min<int64_t>(threads, std::ssize(errors)))
    helpers.push_back(std::async(work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
  ErrorSum error;
  for (const ErrorSum& part : errors) error.Add(part);
  result.error = error.Relative();
  return result;
}

}  // namespace tiercel::quantize
