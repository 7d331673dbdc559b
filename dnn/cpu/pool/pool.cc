#include <cmath>

#include "dnn/cpu/pool/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/window_shape.h"

namespace tiercel::cpu {
namespace {

// An average fits a float even where its sum does not, as over the lowest values of a mask.
void RedoIfOverflowed(const Microkernels& simd, const FoldWindowArgs& window) {
  if (std::isfinite(simd.fold_row(ReduceKind::kSum, window.y, window.count))) return;
  for (int64_t i = 0; i < window.count; ++i) {
    double sum = 0;
    for (int64_t r = 0; r < window.rows; ++r) {
      for (int64_t c = 0; c < window.columns; ++c)
        sum += window.x[r * window.row_stride + c * window.column_stride + i];
    }
    if (!std::isfinite(window.y[i])) window.y[i] = static_cast<float>(sum * window.scale);
  }
}

class PoolKernel final : public CpuKernel {
 public:
  PoolKernel(const CpuDevice& device, const PoolOp& op, const WindowShape& shape,
             int64_t pixel_stride)
      : simd_(device.simd()),
        shape_(shape),
        pixel_stride_(pixel_stride),
        average_(op.kind == PoolKind::kAverage),
        count_padding_(op.count_padding),
        threads_(device.ThreadsFor(
            static_cast<double>(shape.output_pixels() * CeilDiv(shape.channels, simd_.lanes)) *
            static_cast<double>(shape.taps()) * 2)) {}

  Status Run(const RunArgs& args) override {
    ParallelRanges(threads_, shape_.batch * shape_.y.output, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) PoolLine(args, line);
    });
    return {};
  }

 private:
  // How many of an output's taps along one axis an average divides by.
  int64_t Counted(const WindowAxis& axis, int64_t index, Part inside) const {
    if (!count_padding_) return inside.size;
    return axis.TapsWithin(index, -axis.pad, axis.input + axis.pad_end).size;
  }

  void PoolLine(const RunArgs& args, int64_t line) const {
    const WindowAxis& y = shape_.y;
    const WindowAxis& x = shape_.x;
    const int64_t row = line % y.output;
    const Part rows = y.TapsInside(row);
    const int64_t top = line / y.output * y.input + y.Position(row, rows.begin);
    const int64_t counted_rows = Counted(y, row, rows);
    FoldWindowArgs window = {.rows = rows.size,
                             .row_stride = y.dilation * x.input * pixel_stride_,
                             .column_stride = x.dilation * pixel_stride_,
                             .count = shape_.channels,
                             .scale = 1};
    const int64_t piece = shape_.PixelsBetweenInterrupts();
    for (int64_t column = 0, next_look = piece; column < x.output; ++column) {
      if (column == next_look) {
        if (Interrupted()) return;
        next_look += piece;
      }
      const Part columns = x.TapsInside(column);
      const bool empty = rows.size == 0 || columns.size == 0;
      const int64_t corner = empty ? 0 : top * x.input + x.Position(column, columns.begin);
      window.x = FloatInput(args, 0) + corner * pixel_stride_;
      window.columns = columns.size;
      window.y = FloatOutput(args) + (line * x.output + column) * shape_.channels;
      if (average_)
        window.scale = 1 / static_cast<float>(counted_rows * Counted(x, column, columns));
      simd_.fold_window(average_ ? ReduceKind::kSum : ReduceKind::kMax, window);
      if (average_) RedoIfOverflowed(simd_, window);
    }
  }

  const Microkernels& simd_;
  WindowShape shape_;
  int64_t pixel_stride_;
  bool average_;
  bool count_padding_;
  Parallelism threads_;
};

}  // namespace

Prepared PreparePool(Problem& problem) {
  if (const char* reason = WindowShape::WhyNot(problem)) return Decline(reason);
  const WindowShape shape = WindowShape::Of(problem);
  if (!shape.IsPlanar()) return Decline("three spatial dimensions");
  RequireFloatOutput(problem);
  return NewKernel<PoolKernel>(problem, CpuDevice::Of(problem), problem.op<PoolOp>(), shape,
                               RequireMatrix(problem, 0));
}

}  // namespace tiercel::cpu
