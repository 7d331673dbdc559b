#include "dnn/cpu/runtime/window_shape.h"

#include "dnn/core/window.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {

const char* WindowShape::WhyNotRank(const Problem& problem) {
  return problem.input(0).rank() > 5 ? "more than three spatial dimensions" : nullptr;
}

const char* WindowShape::WhyNot(const Problem& problem) {
  const char* reason = WhyNotRank(problem);
  return reason != nullptr ? reason : WhyNotFloatStep(problem);
}

WindowShape WindowShape::Of(const Problem& problem) {
  const Dims& input = problem.input(0).shape;
  const Dims& output = problem.output().shape;
  const auto* conv = std::get_if<ConvOp>(&problem.op());
  const WindowGeometry window = conv != nullptr
                                    ? ResolveWindow(*conv, input, problem.input(1).shape, output)
                                    : ResolveWindow(problem.op<PoolOp>(), input, output);
  const auto axis = [&](int from_end) -> WindowAxis {
    const int i = window.input.size() - from_end;
    if (i < 0) return {};
    return {window.input[i],     window.output[i],     window.kernel[i],  window.strides[i],
            window.dilations[i], window.pads_begin[i], window.pads_end[i]};
  };
  return {.batch = input[0],
          .z = axis(3),
          .y = axis(2),
          .x = axis(1),
          .channels = input.back(),
          .filters = output.back(),
          .groups = conv != nullptr ? conv->groups : input.back()};
}

void WindowShape::ForEachKernelRow(Part pixels,
                                   FunctionRef<void(Part, int64_t, int64_t, int64_t)> visit) const {
  for (int64_t pixel = pixels.begin; pixel < pixels.end();) {
    const int64_t row = pixel / x.output;
    const int64_t plane = row / y.output;
    const int64_t column = pixel % x.output;
    const Part run = {pixel, std::min(x.output - column, pixels.end() - pixel)};
    int64_t tap = 0;
    for (int64_t tap_z = 0; tap_z < z.kernel; ++tap_z) {
      const int64_t at_z = z.Position(plane % z.output, tap_z);
      const int64_t top = (plane / z.output * z.input + at_z) * y.input;
      for (int64_t tap_y = 0; tap_y < y.kernel; ++tap_y, tap += x.kernel) {
        const int64_t at_y = y.Position(row % y.output, tap_y);
        visit(run, column, tap, z.Contains(at_z) && y.Contains(at_y) ? (top + at_y) * x.input : -1);
      }
    }
    pixel = run.end();
  }
}

void FillPixelTable(const WindowShape& shape, const float* image, int64_t pixel_stride,
                    const float* zeros, Part pixels, const float** table) {
  const int64_t taps = shape.taps();
  shape.ForEachKernelRow(pixels, [=, x = shape.x](Part run, int64_t column, int64_t first,
                                                  int64_t line) {
    const float** entry = table + (run.begin - pixels.begin) * taps + first;
    for (int64_t tap = 0; tap < x.kernel; ++tap, ++entry) {
      for (int64_t i = 0; i < run.size; ++i) {
        const int64_t at = x.Position(column + i, tap);
        entry[i * taps] = line >= 0 && x.Contains(at) ? image + (line + at) * pixel_stride : zeros;
      }
    }
  });
}

}  // namespace tiercel::cpu
