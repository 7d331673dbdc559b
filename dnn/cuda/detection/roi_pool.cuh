#pragma once

#include "dnn/cuda/device/params.h"

// Needs X, Boxes, Y and kKind, a RoiKind. All are dense. Each thread computes one element.

namespace tiercel::cuda::detection {

// Along each side of a cell. It bounds the time that an absurd box can take.
inline constexpr int kMaxRoiSamples = 1 << 13;

struct RoiPoolParams {
  int64_t count;
  int64_t images;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t cells_down;
  int64_t cells_across;
  int samples;
};

}  // namespace tiercel::cuda::detection

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::detection {

constexpr int kAverage = 0;
constexpr int kMaxPixel = 2;
using Value = Wide<X>;

// One cell of a box along one axis. Rounding decides which pixels count, so nothing is fused.
struct Side {
  float Edge(int64_t later) const { return __fmul_rn(cell + later, cell_size); }
  int64_t Clamped(float edge) const { return fmin(fmax(double{start + edge}, 0.0), 1.0 * pixels); }

  float start;
  float cell_size;
  int64_t cell;
  int64_t pixels;
  int64_t stride;
};

// The two pixels around a sample, as offsets.
struct Taps {
  Taps(const Side& side, int sample, int samples) {
    const float at = side.start + side.Edge(0) + (sample + 0.5f) * side.cell_size / samples;
    if (!(at >= -1 && at <= side.pixels)) return;
    const float inside = fminf(fmaxf(at, 0), side.pixels - 1);
    const int64_t low = min(static_cast<int64_t>(inside), side.pixels - 1);
    offsets[0] = low * side.stride;
    offsets[1] = min(low + 1, side.pixels - 1) * side.stride;
    weights[1] = inside - low;
    weights[0] = 1 - weights[1];
  }

  int64_t offsets[2] = {};
  Value weights[2] = {};
};

struct Cell {
  void Add(int64_t offset, Value weight) {
    const Value term = weight == 0 ? 0 : weight * Widen(image[offset]);
    value = kKind == kAverage ? value + term : empty || value < term ? term : value;
    empty = false;
  }

  void AddPixels(const Side& y, const Side& x) {
    const int64_t left = x.Clamped(floorf(x.Edge(0)));
    const int64_t right = x.Clamped(ceilf(x.Edge(1)));
    for (int64_t row = y.Clamped(floorf(y.Edge(0))); row < y.Clamped(ceilf(y.Edge(1))); ++row) {
      for (int64_t column = left; column < right; ++column) {
        Add(row * y.stride + column * x.stride, 1);
      }
    }
  }

  void AddSamples(const Side& y, const Side& x, int down, int across) {
    const Value share = kKind == kAverage ? Value{1} / max(down * across, 1) : 1;
    for (int i = 0; i < down; ++i) {
      const Taps rows(y, i, down);
      for (int j = 0; j < across; ++j) {
        const Taps columns(x, j, across);
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          Add(rows.offsets[k / 2] + columns.offsets[k % 2],
              rows.weights[k / 2] * columns.weights[k % 2] * share);
        }
      }
    }
  }

  const X* image;
  Value value = 0;
  bool empty = true;
};

// An absurd box is reported as a sample out of range, and gets none.
inline int CountSamples(const Addresses& at, const Side& side, int fixed) {
  const float count = fixed > 0 ? fixed : ceilf(side.cell_size);
  if (count <= kMaxRoiSamples) return side.pixels > 0 ? fmaxf(count, 0) : 0;
  ReportFault(at, fminf(count, 0x1p62f) - 1, kMaxRoiSamples);
  return 0;
}

TIERCEL_KERNEL(roi_pool, RoiPoolParams) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const auto position = ThreadNumber<int64_t>();
  if (position >= p.count) return;
  int64_t number = position;
  const int64_t channel = Split(number, p.channels);
  const int64_t column = Split(number, p.cells_across);
  const int64_t row = Split(number, p.cells_down);
  const int64_t image = static_cast<const int64_t*>(at.inputs[2])[number];
  if (image < 0 || image >= p.images) return ReportFault(at, image, p.images);

  const auto box = [&](int i) -> float {
    return Widen(static_cast<const Boxes*>(at.inputs[1])[4 * number + i]);
  };
  const Side y = {box(1), box(3) / p.cells_down, row, p.height, p.width * p.channels};
  const Side x = {box(0), box(2) / p.cells_across, column, p.width, p.channels};
  Cell cell = {static_cast<const X*>(at.inputs[0]) + image * p.height * y.stride + channel};
  if (kKind == kMaxPixel) {
    cell.AddPixels(y, x);
  } else {
    cell.AddSamples(y, x, CountSamples(at, y, p.samples), CountSamples(at, x, p.samples));
  }
  static_cast<Y*>(at.outputs[0])[position] = Narrow<Y>(cell.value);
}

}  // namespace tiercel::cuda::detection

#endif  // __CUDACC_RTC__
