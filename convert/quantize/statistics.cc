#include "convert/quantize/statistics.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tiercel::quantize {
namespace {

// The sign, the exponent and five more bits: a bin is at most 3% wide.
constexpr int kDroppedBits = 18;
constexpr uint32_t kBins = 1 << (32 - kDroppedBits);

// Each end of the range is tried at its extreme, and at so many ever shorter lengths.
constexpr int kTrials = 28;
constexpr double kShortening = 0.92;
// Rounding errors cancel in a sum, whereas clipping errors all lean one way and hit the values that
// matter most.
constexpr double kClippingWeight = 4;

struct Bin {
  double value;
  double count;
};

struct Loss {
  double rounding = 0;
  double clipping = 0;
};

Loss LossOf(const std::vector<Bin>& bins, const ByteGrid& grid) {
  const double step = grid.scale;
  const double low = -grid.zero * step;
  const double high = low + UINT8_MAX * step;
  Loss loss;
  for (const auto& [value, count] : bins) {
    const double beyond = value - std::clamp(value, low, high);
    loss.clipping += count * beyond * beyond;
    loss.rounding += count * (std::abs(value) < step / 2 ? value * value : step * step / 12);
  }
  return loss;
}

ByteGrid GridFor(double low, double high) {
  const double scale = (high - low) / UINT8_MAX;
  return {static_cast<float>(scale), static_cast<int>(std::lround(-low / scale))};
}

}  // namespace

void Statistics::Add(std::span<const float> values, int64_t channels) {
  if (values.empty()) return;
  counts_.resize(kBins);
  sums_.resize(channels);
  for (size_t row = 0; row < values.size(); row += channels, ++rows_) {
    for (int64_t channel = 0; channel < channels; ++channel)
      sums_[channel] += values[row + channel];
  }
  for (const float value : values) {
    ++counts_[std::bit_cast<uint32_t>(value) >> kDroppedBits];
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }
}

bool Statistics::HasRange() const {
  // Leaves the reciprocal of any scale finite.
  constexpr float kLeast = 1e-30f;
  return high_ - low_ > kLeast;
}

ByteGrid Statistics::BestGrid() const {
  std::vector<Bin> bins;
  double total = 0;
  for (uint32_t bin = 0; bin < kBins; ++bin) {
    if (counts_[bin] == 0) continue;
    const auto middle = std::bit_cast<float>((bin << kDroppedBits) | (1 << (kDroppedBits - 1)));
    const Bin& added =
        bins.emplace_back(std::clamp(middle, low_, high_), static_cast<double>(counts_[bin]));
    total += added.count * added.value * added.value;
  }
  ByteGrid best;
  double least = INFINITY;
  for (int below = 0; below < (low_ < 0 ? kTrials : 1); ++below) {
    for (int above = 0; above < (high_ > 0 ? kTrials : 1); ++above) {
      const ByteGrid grid =
          GridFor(low_ * std::pow(kShortening, below), high_ * std::pow(kShortening, above));
      const Loss loss = LossOf(bins, grid);
      const double cost = loss.rounding + kClippingWeight * loss.clipping;
      if (cost >= least) continue;
      least = cost;
      best = {grid.scale, grid.zero, std::sqrt((loss.rounding + loss.clipping) / total)};
    }
  }
  return best;
}

}  // namespace tiercel::quantize
