#include "convert/images/resize.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace tiercel::io {
namespace {

double Triangle(double distance) { return std::max(0.0, 1 - distance); }

// Keys' cubic with a = -1/2.
double Cubic(double d) {
  if (d < 1) return (1.5 * d - 2.5) * d * d + 1;
  return d < 2 ? ((-0.5 * d + 2.5) * d - 4) * d + 2 : 0;
}

// Pillow's filters have weights of so many fractional bits.
constexpr int kWeightBits = 22;
constexpr int64_t kOne = int64_t{1} << kWeightBits;

// The run of source pixels that make one resized pixel.
struct Taps {
  int64_t first = 0;
  std::vector<int64_t> weights;
};

Taps FilterAt(double centre, double step, int64_t from, Filter filter) {
  const double widening = std::max(step, 1.0);
  const double reach = widening * (filter == Filter::kBicubic ? 2 : 1);
  Taps taps{std::max<int64_t>(std::llround(centre - reach), 0), {}};
  const int64_t end = std::min<int64_t>(std::llround(centre + reach), from);
  std::vector<double> weights;
  double total = 0;
  for (int64_t i = taps.first; i < end; ++i) {
    const double distance = std::abs(static_cast<double>(i) - centre + 0.5) * (1 / widening);
    total +=
        weights.emplace_back(filter == Filter::kBicubic ? Cubic(distance) : Triangle(distance));
  }
  for (const double weight : weights) taps.weights.push_back(std::llround(weight / total * kOne));
  return taps;
}

// Resizes the rows and writes them as columns, so that two calls resize both axes.
Image ResizeRowsAndTranspose(const Image& source, int64_t width, Filter filter) {
  Image result({width, source.size.height}, source.channels);
  const int64_t from = source.size.width;
  const double step = static_cast<double>(from) / static_cast<double>(width);
  // Where a centre lies between two pixels, the rounding errors of this sum pick Pillow's nearest.
  double summed_centre = step / 2;
  for (int64_t x = 0; x < width; ++x, summed_centre += step) {
    const Taps taps = filter == Filter::kNearest
                          ? Taps{std::min(static_cast<int64_t>(summed_centre), from - 1), {kOne}}
                          : FilterAt((static_cast<double>(x) + 0.5) * step, step, from, filter);
    for (int64_t y = 0; y < source.size.height; ++y) {
      const uint8_t* const run = source.Pixel(y, taps.first);
      for (int c = 0; c < source.channels; ++c) {
        int64_t sum = kOne / 2;
        for (size_t i = 0; i < taps.weights.size(); ++i) {
          sum += taps.weights[i] * run[i * source.channels + c];
        }
        result.Pixel(x, y)[c] =
            static_cast<uint8_t>(std::clamp<int64_t>(sum >> kWeightBits, 0, 255));
      }
    }
  }
  return result;
}

// Half of `excess`, with ties going to the even number, like Python's round().
int64_t Margin(int64_t excess) { return std::llrint(static_cast<double>(excess) / 2); }

}  // namespace

Image Resize(const Image& source, Size size, Filter filter) {
  return ResizeRowsAndTranspose(ResizeRowsAndTranspose(source, size.width, filter), size.height,
                                filter);
}

Image CropCentre(const Image& source, Size size) {
  const int64_t top = Margin(source.size.height - size.height);
  const int64_t left = Margin(source.size.width - size.width);
  Image cropped(size, source.channels);
  for (int64_t y = 0; y < size.height; ++y) {
    std::copy_n(source.Pixel(top + y, left), size.width * source.channels, cropped.Pixel(y, 0));
  }
  return cropped;
}

}  // namespace tiercel::io
