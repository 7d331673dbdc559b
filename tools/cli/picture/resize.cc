#include "tools/cli/picture/resize.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace tiercel::cli {
namespace {

double Triangle(double distance) { return std::max(0.0, 1 - distance); }

// Keys' cubic with a = -1/2.
double Cubic(double d) {
  if (d < 1) return (1.5 * d - 2.5) * d * d + 1;
  return d < 2 ? ((-0.5 * d + 2.5) * d - 4) * d + 2 : 0;
}

// The run of source pixels that make one resized pixel.
struct Taps {
  int64_t first = 0;
  std::vector<double> weights;
};

Taps TapsAt(int64_t position, int64_t from, int64_t to, Filter filter) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double centre = (static_cast<double>(position) + 0.5) * step;
  if (filter == Filter::kNearest) return {std::min(static_cast<int64_t>(centre), from - 1), {1.0}};
  const double widening = std::max(step, 1.0);
  const double reach = widening * (filter == Filter::kBicubic ? 2 : 1);
  Taps taps{std::max<int64_t>(std::llround(centre - reach), 0), {}};
  const int64_t end = std::min<int64_t>(std::llround(centre + reach), from);
  double total = 0;
  for (int64_t i = taps.first; i < end; ++i) {
    const double distance = std::abs(static_cast<double>(i) + 0.5 - centre) / widening;
    taps.weights.push_back(filter == Filter::kBicubic ? Cubic(distance) : Triangle(distance));
    total += taps.weights.back();
  }
  for (double& weight : taps.weights) weight /= total;
  return taps;
}

// Resizes the rows and writes them as columns, so that two calls resize both axes.
Picture ResizeRowsAndTranspose(const Picture& source, int64_t width, Filter filter) {
  Picture result({width, source.size.height}, source.channels);
  for (int64_t x = 0; x < width; ++x) {
    const Taps taps = TapsAt(x, source.size.width, width, filter);
    for (int64_t y = 0; y < source.size.height; ++y) {
      const uint8_t* const run = source.Pixel(y, taps.first);
      for (int c = 0; c < source.channels; ++c) {
        double sum = 0;
        for (size_t i = 0; i < taps.weights.size(); ++i) {
          sum += taps.weights[i] * run[i * source.channels + c];
        }
        result.Pixel(x, y)[c] = static_cast<uint8_t>(std::lround(std::clamp(sum, 0.0, 255.0)));
      }
    }
  }
  return result;
}

// Half of `excess`, with ties going to the even number, like Python's round().
int64_t Margin(int64_t excess) { return std::llrint(static_cast<double>(excess) / 2); }

}  // namespace

Picture Resize(const Picture& source, Size size, Filter filter) {
  return ResizeRowsAndTranspose(ResizeRowsAndTranspose(source, size.width, filter), size.height,
                                filter);
}

Picture CropCentre(const Picture& source, Size size) {
  const int64_t top = Margin(source.size.height - size.height);
  const int64_t left = Margin(source.size.width - size.width);
  Picture cropped(size, source.channels);
  for (int64_t y = 0; y < size.height; ++y) {
    std::copy_n(source.Pixel(top + y, left), size.width * source.channels, cropped.Pixel(y, 0));
  }
  return cropped;
}

}  // namespace tiercel::cli
