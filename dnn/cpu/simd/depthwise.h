#pragma once

#include "dnn/cpu/simd/loops.h"

namespace tiercel::cpu::TIERCEL_ISA {

// Neighbouring outputs share their inputs, so they are computed in runs. This many accumulators, a
// row of the widest kernel and one input fill 16 registers.
inline constexpr int kDepthwiseRun = 7;

// One output pixel, for any geometry.
inline void DepthwisePixel(const DepthwiseArgs& shared, int64_t pixel) {
  const DepthwiseArgs args = shared;  // A copy, which the stores cannot alias.
  const int64_t left = pixel * args.stride - args.pad;
  int64_t first = 0;
  int64_t end = args.kernel_width;
  while (first < end && left + first * args.dilation < 0) ++first;
  while (first < end && left + (end - 1) * args.dilation >= args.input_width) --end;

  ForEachVector(args.channels, [&](int64_t channel, auto lanes) TIERCEL_SIMD_LAMBDA {
    Vec sum = GetOrZero(lanes, args.epilogue.bias, channel);
    for (int64_t row = 0; row < args.kernel_height; ++row) {
      const float* input = args.input_rows[row] + channel;
      const float* weights = args.weights + row * args.kernel_width * args.channels + channel;
      for (int64_t tap = first; tap < end; ++tap) {
        sum = MulAdd(lanes.Get(input + (left + tap * args.dilation) * args.channels),
                     lanes.Get(weights + tap * args.channels), sum);
      }
    }
    lanes.Put(Finish(sum, args.epilogue, pixel, channel, lanes),
              args.output + pixel * args.channels + channel);
  });
}

// A run of output pixels that reaches at most kWidth / 2 columns into the padding on each side.
// With dilation, both the pixels and the columns are that far apart.
template <int kWidth, int kStride>
void DepthwiseRun(const DepthwiseArgs& shared, int64_t pixel) {
  constexpr int kSpan = (kDepthwiseRun - 1) * kStride + kWidth;
  const DepthwiseArgs args = shared;
  const int64_t channels = args.channels;
  const int64_t left = pixel * kStride - args.pad;
  const int64_t step = args.dilation;
  int64_t first = -left;
  int64_t end = args.input_width - left;
  if (step > 1) {
    first = (first + step - 1) / step;
    end = (end + step - 1) / step;
  }

  ForEachVector(channels, [&](int64_t channel, auto lanes) TIERCEL_SIMD_LAMBDA {
    Vec acc[kDepthwiseRun];
    const Vec bias = GetOrZero(lanes, args.epilogue.bias, channel);
    TIERCEL_UNROLL for (Vec& sum : acc) sum = bias;

    const float* weights = args.weights + channel;
    for (int64_t row = 0; row < args.kernel_height; ++row, weights += kWidth * channels) {
      Vec taps[kWidth];
      TIERCEL_UNROLL for (int t = 0; t < kWidth; ++t) taps[t] = lanes.Get(weights + t * channels);
      const float* input = args.input_rows[row] + channel;
      TIERCEL_UNROLL for (int column = 0; column < kSpan; ++column) {
        if (column < kWidth / 2 && column < first) continue;
        if (column >= kSpan - kWidth / 2 && column >= end) continue;
        const Vec x = lanes.Get(input + (left + column * step) * channels);
        TIERCEL_UNROLL for (int i = 0; i < kDepthwiseRun; ++i) {
          const int t = column - i * kStride;
          if (t >= 0 && t < kWidth) acc[i] = MulAdd(x, taps[t], acc[i]);
        }
      }
    }
    TIERCEL_UNROLL for (int i = 0; i < kDepthwiseRun; ++i) {
      lanes.Put(Finish(acc[i], args.epilogue, pixel + i * step, channel, lanes),
                args.output + (pixel + i * step) * channels + channel);
    }
  });
}

inline constexpr int kMaxFlatTaps = 49;
inline constexpr int kMinFlatWidth = 96;  // Repays repeating the weights.

// Pixels [first, end) at stride 1, whose taps all lie within the row. A vector holds several.
inline void DepthwiseFlat(const DepthwiseArgs& shared, int64_t first, int64_t end) {
  const DepthwiseArgs args = shared;
  const int64_t channels = args.channels;
  const int64_t used = kLanes / channels * channels;
  const auto repeated = [&](const float* values) {
    float lanes[kLanes] = {};
    for (int64_t i = 0; i < used; ++i) lanes[i] = i < channels ? values[i] : lanes[i - channels];
    return Load(lanes);
  };
  Vec weights[kMaxFlatTaps];
  for (int64_t tap = 0; tap < args.kernel_height * args.kernel_width; ++tap) {
    weights[tap] = repeated(args.weights + tap * channels);
  }
  const Vec bias = args.epilogue.bias != nullptr ? repeated(args.epilogue.bias) : Splat(0);
  const auto compute = [&](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    Vec sum = bias;
    const Vec* weight = weights;
    for (int64_t row = 0; row < args.kernel_height; ++row) {
      const float* input = args.input_rows[row] + (i - args.pad * channels);
      for (int64_t tap = 0; tap < args.kernel_width; ++tap) {
        sum = MulAdd(lanes.Get(input + tap * args.dilation * channels), *weight++, sum);
      }
    }
    lanes.Put(Finish(sum, args.epilogue, 0, i, lanes), args.output + i);
  };
  // The next vector overwrites the lanes that hold no whole pixel.
  int64_t i = first * channels;
  for (; i + kLanes <= end * channels; i += used) compute(i, AllLanes());
  if (i < end * channels) compute(i, FirstLanes{end * channels - i});
}

inline void Depthwise(const DepthwiseArgs& args) {
  const int64_t width = args.kernel_width;
  void (*run)(const DepthwiseArgs&, int64_t) = nullptr;
  const int64_t step = args.dilation;
  if (args.stride == 1 || (args.stride == 2 && step == 1)) {
    if (width == 3) run = args.stride == 1 ? DepthwiseRun<3, 1> : DepthwiseRun<3, 2>;
    if (width == 5) run = args.stride == 1 ? DepthwiseRun<5, 1> : DepthwiseRun<5, 2>;
    if (width == 7 && args.stride == 1) run = DepthwiseRun<7, 1>;
  }
  const bool is_flat =
      kLanes > 4 && 4 * args.channels <= kLanes && args.stride == 1 &&
      args.kernel_height * width <= kMaxFlatTaps && args.output_width >= kMinFlatWidth &&
      (args.epilogue.residual == nullptr || args.epilogue.residual_stride == args.channels);
  // Runs cover the pixels whose middle tap lies within the image.
  const int64_t first_tap = is_flat ? 0 : width / 2;
  const int64_t last_tap = is_flat ? width - 1 : width / 2;
  int64_t first = 0;
  int64_t end = args.output_width;
  while (first < end && first * args.stride - args.pad + first_tap * step < 0) ++first;
  while (first < end && (end - 1) * args.stride - args.pad + last_tap * step >= args.input_width)
    --end;
  const int64_t span = kDepthwiseRun * step;
  if (!is_flat && (run == nullptr || end - first < span)) end = first;

  for (int64_t pixel = 0; pixel < first; ++pixel) DepthwisePixel(args, pixel);
  if (is_flat) DepthwiseFlat(args, first, end);
  for (int64_t pixel = first; !is_flat && pixel < end; pixel += span) {
    // The last runs may overlap those before.
    for (int64_t i = 0; i < step; ++i) run(args, (pixel + span <= end ? pixel : end - span) + i);
  }
  for (int64_t pixel = end; pixel < args.output_width; ++pixel) DepthwisePixel(args, pixel);
}

}  // namespace tiercel::cpu::TIERCEL_ISA
