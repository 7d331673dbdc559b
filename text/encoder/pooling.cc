#include "text/encoder/pooling.h"

#include <algorithm>
#include <cmath>

namespace tiercel::text {

void Pool(schema::Pooling mode, std::span<const float> rows, size_t skipped,
          std::span<float> vector) {
  using enum schema::Pooling;
  const size_t width = vector.size();
  const size_t count = rows.size() / width;
  std::ranges::fill(vector, 0.0F);
  if (skipped >= count) return;
  if (mode == kFirst || mode == kLast || mode == kMax) {
    std::ranges::copy(rows.subspan((mode == kLast ? count - 1 : skipped) * width, width),
                      vector.begin());
    for (size_t row = skipped + 1; mode == kMax && row < count; ++row) {
      for (size_t i = 0; i < width; ++i) vector[i] = std::max(vector[i], rows[row * width + i]);
    }
    return;
  }
  float total = 0;
  for (size_t row = skipped; row < count; ++row) {
    const float weight = mode == kWeightedMean ? static_cast<float>(row + 1) : 1;
    total += weight;
    for (size_t i = 0; i < width; ++i) vector[i] += weight * rows[row * width + i];
  }
  const float divisor = mode == kMeanSqrtLength ? std::sqrt(total) : total;
  for (float& value : vector) value /= divisor;
}

void Normalize(std::span<float> vector) {
  double squares = 0;
  for (const double value : vector) squares += value * value;
  const double length = std::max(std::sqrt(squares), 1e-12);  // PyTorch's floor.
  for (float& value : vector) value = static_cast<float>(value / length);
}

}  // namespace tiercel::text
