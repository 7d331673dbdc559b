// Pooling in two steps, both of which run their vectors across pixels as well as channels: the
// input rows beneath an output row are folded into one, and that is folded along its length.
// An average over one plane skips the first step and adds its taps in reading order: a quantized
// one often lies halfway between two codes, where another order would round the other way.

#include <algorithm>
#include <cmath>

#include "dnn/cpu/pool/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/strided_copy.h"
#include "dnn/cpu/runtime/window_shape.h"

namespace tiercel::cpu {
namespace {

// Of input that a task folds, unless one window is wider. That fits the first-level cache.
constexpr int64_t kFloatsPerPiece = 4096;

// The input rows beneath an output row.
struct Rows {
  const float* first;
  int64_t planes;
  int64_t rows;  // In each plane.
  double counted;
};

class PoolKernel final : public CpuKernel {
 public:
  PoolKernel(const CpuDevice& device, const PoolOp& op, const WindowShape& shape)
      : simd_(device.simd()),
        shape_(shape),
        kind_(op.kind == PoolKind::kAverage ? ReduceKind::kSum : ReduceKind::kMax),
        count_padding_(op.count_padding),
        row_stride_(shape.y.dilation * shape.x.input * shape.channels),
        plane_stride_(shape.z.dilation * shape.y.input * shape.x.input * shape.channels),
        reach_((shape.x.kernel - 1) * shape.x.dilation + 1),
        pieces_(CeilDiv(shape.x.output, CeilDiv(std::max(kFloatsPerPiece / shape.channels, reach_),
                                                shape.x.stride))),
        threads_(device.ThreadsFor(static_cast<double>(shape.output_pixels() * shape.channels) *
                                   static_cast<double>(shape.taps()) * 2 / simd_.lanes)) {
    const int64_t pixels = std::min(
        shape.x.input, (Part::MaxSize(shape.x.output, pieces_) - 1) * shape.x.stride + reach_);
    folded_ = Reserve<float>(pixels * shape.channels, threads_);
    spare_ = Reserve<float>(pixels * shape.channels, threads_);
    longest_run_ = shape.PixelsBetweenInterrupts();
    inner_begin_ = CeilDiv(std::max<int64_t>(shape.x.pad, 0), shape.x.stride);
    inner_end_ =
        CeilDiv(std::max<int64_t>(shape.x.input + shape.x.pad - reach_ + 1, 0), shape.x.stride);
  }

  Status Run(const RunArgs& args) override {
    const int64_t lines = shape_.batch * shape_.z.output * shape_.y.output;
    ParallelRanges(threads_, lines * pieces_, [&](int64_t begin, int64_t end, int slot) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t line = task / pieces_;
        const Part outputs = Part::Of(shape_.x.output, pieces_, task % pieces_);
        const Rows rows = RowsBeneath(FloatInput(args, 0), line);
        float* y = FloatOutput(args) + line * shape_.x.output * shape_.channels;
        PoolPiece(rows, outputs, folded_.In(args, slot), spare_.In(args, slot), y);
        if (kind_ == ReduceKind::kSum) RedoOverflows(rows, outputs, y);
      }
    });
    return {};
  }

 private:
  // How many of an output's taps along one axis an average divides by.
  double Counted(const WindowAxis& axis, int64_t index, Part inside) const {
    if (count_padding_) inside = axis.TapsWithin(index, -axis.pad, axis.input + axis.pad_end);
    return static_cast<double>(inside.size);
  }
  float Scale(double counted) const {
    return kind_ == ReduceKind::kSum ? static_cast<float>(1 / counted) : 1;
  }

  Rows RowsBeneath(const float* x, int64_t line) const {
    const WindowAxis& z = shape_.z;
    const WindowAxis& y = shape_.y;
    const int64_t row = line % y.output;
    const int64_t plane = line / y.output % z.output;
    const Part planes = z.TapsInside(plane);
    const Part rows = y.TapsInside(row);
    const double counted = Counted(z, plane, planes) * Counted(y, row, rows);
    if (planes.size == 0 || rows.size == 0) return {x, 0, 0, counted};
    const int64_t front = line / y.output / z.output * z.input + z.Position(plane, planes.begin);
    const int64_t top = front * y.input + y.Position(row, rows.begin);
    return {x + top * shape_.x.input * shape_.channels, planes.size, rows.size, counted};
  }

  // `y` is the whole output row.
  void PoolPiece(const Rows& rows, Part outputs, float* folded, float* spare, float* y) const {
    const WindowAxis& x = shape_.x;
    const int64_t channels = shape_.channels;
    const int64_t left = std::clamp<int64_t>(x.Position(outputs.begin, 0), 0, x.input);
    const int64_t right =
        std::clamp<int64_t>(x.Position(outputs.end() - 1, 0) + reach_, 0, x.input);
    const float* line = rows.first + left * channels;
    const int64_t lines = kind_ == ReduceKind::kSum && rows.planes == 1 ? rows.rows : 1;
    if (rows.planes * rows.rows != lines) {
      simd_.fold_window(kind_, {line, rows.planes, plane_stride_, rows.rows, row_stride_, folded,
                                (right - left) * channels, 1});
      line = folded;
    }
    // Folds the windows that start at that many consecutive pixels.
    const auto fold = [&](int64_t output, Part taps, double counted, int64_t pixels, float* to) {
      const int64_t start = taps.size == 0 ? 0 : x.Position(output, taps.begin) - left;
      simd_.fold_window(
          kind_, {line + start * channels, lines, row_stride_, taps.size, x.dilation * channels, to,
                  pixels * channels, Scale(rows.counted * counted)});
    };
    const Part all_taps = {0, x.kernel};
    const auto whole = static_cast<double>(x.kernel);
    for (int64_t output = outputs.begin; output < outputs.end();) {
      const int64_t end = std::min({outputs.end(), inner_end_, output + longest_run_});
      const int64_t run = output < inner_begin_ ? 0 : end - output;
      if (Interrupted(lines * x.kernel * std::max<int64_t>(run, 1))) return;
      float* to = y + output * channels;
      if (run <= 0) {
        const Part taps = x.TapsInside(output);
        fold(output, taps, Counted(x, output, taps), 1, to);
      } else if (x.stride == 1) {
        fold(output, all_taps, whole, run, to);
      } else if (x.stride * channels <= 2 * simd_.lanes) {
        // Computing the windows between the outputs too is quicker than a call for each.
        fold(output, all_taps, whole, (run - 1) * x.stride + 1, spare);
        CopyBlock({spare, DType::kFloat32, x.stride * channels}, {to, DType::kFloat32, channels},
                  run, channels);
      } else {
        for (int64_t i = 0; i < run; ++i) fold(output + i, all_taps, whole, 1, to + i * channels);
      }
      output += std::max<int64_t>(run, 1);
    }
  }

  // An average fits a float even where its sum does not, as over the lowest values of a mask.
  void RedoOverflows(const Rows& rows, Part outputs, float* y) const {
    const WindowAxis& x = shape_.x;
    const int64_t channels = shape_.channels;
    const int64_t begin = outputs.begin * channels;
    if (std::isfinite(simd_.fold_row(ReduceKind::kSum, y + begin, outputs.size * channels))) return;
    for (int64_t i = begin; i < outputs.end() * channels; ++i) {
      if (std::isfinite(y[i])) continue;
      if (Interrupted(shape_.taps())) return;
      const int64_t output = i / channels;
      const Part taps = x.TapsInside(output);
      double sum = 0;
      for (int64_t r = 0; r < rows.planes * rows.rows; ++r) {
        const float* row = rows.first + r / rows.rows * plane_stride_ + r % rows.rows * row_stride_;
        for (int64_t tap = taps.begin; tap < taps.end(); ++tap) {
          sum += row[x.Position(output, tap) * channels + i % channels];
        }
      }
      y[i] = static_cast<float>(sum / (rows.counted * Counted(x, output, taps)));
    }
  }

  const Microkernels& simd_;
  WindowShape shape_;
  ReduceKind kind_;
  bool count_padding_;
  int64_t row_stride_;
  int64_t plane_stride_;
  int64_t reach_;   // Of a window along a row, in pixels.
  int64_t pieces_;  // Of an output row.
  Parallelism threads_;
  // The outputs of a row whose windows lie within it.
  int64_t inner_begin_;
  int64_t inner_end_;
  int64_t longest_run_;  // Of those, in one call.
  Scratch<float> folded_;
  Scratch<float> spare_;
};

}  // namespace

Prepared PreparePool(Problem& problem) {
  if (const char* reason = WindowShape::WhyNot(problem)) return Decline(reason);
  RequireDense(problem, 0);
  RequireFloatOutput(problem);
  return NewKernel<PoolKernel>(problem, CpuDevice::Of(problem), problem.op<PoolOp>(),
                               WindowShape::Of(problem));
}

}  // namespace tiercel::cpu
