// The input is seen as [outer, size, inner]. A task makes some outputs of a piece of `inner`.

#include <algorithm>
#include <type_traits>

#include "dnn/cpu/indexing/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/strided_copy.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {
namespace {

// What one output reads of a piece stays in the second-level cache for the next.
constexpr int64_t kElementsAtOnce = 32 << 10;
// Converting rows this short that no output reads costs less than a call that skips them.
constexpr int64_t kShortRow = 64;

void ResampleDoubles(const ResampleArgs<double>& args) {
  for (int64_t i = 0; i < args.outputs; ++i) {
    const int64_t start = std::clamp(args.starts[i], -args.taps, args.size);
    for (int64_t run = 0; run < args.runs; ++run) {
      double* y = args.y + i * args.y_stride + run * args.run_stride;
      for (int64_t tap = 0; tap < args.taps; ++tap) {
        const double* x = args.x + run * args.columns +
                          std::clamp<int64_t>(start + tap, 0, args.size - 1) * args.x_stride;
        const double weight = args.weights[i * args.taps + tap];
        for (int64_t k = 0; k < args.columns; ++k) y[k] = x[k] * weight + (tap > 0 ? y[k] : 0);
      }
    }
  }
}

template <class T>
class ResampleKernel final : public CpuKernel {
 public:
  ResampleKernel(const Problem& problem, int64_t pitch)
      : simd_(CpuDevice::Of(problem).simd()),
        type_(problem.input(0).type),
        outputs_(problem.input(2).shape[0]),
        taps_(problem.input(2).shape[1]) {
    const Dims& shape = problem.input(0).shape;
    const int axis = problem.op<ResampleOp>().axis;
    outer_ = CountOf(shape, 0, axis);
    size_ = shape[axis];
    inner_ = CountOf(shape, axis + 1, shape.size());
    if (pitch != problem.output().shape.back()) {
      unit_ = shape.back();
      pitch_ = pitch;
    }
    const int64_t reach = std::min(taps_, size_);
    const int64_t multiple = unit_ == 1 ? simd_.lanes : unit_;
    width_ = std::min(inner_, RoundUp(CeilDiv(kElementsAtOnce, reach), multiple));
    threads_ = CpuDevice::Of(problem).ThreadsFor(
        static_cast<double>(outer_ * outputs_ * CeilDiv<int64_t>(inner_, simd_.lanes)) *
        static_cast<double>(4 + 2 * taps_));
    if (type_ == problem.output().type) return;
    held_ = std::max(reach, 2 * kElementsAtOnce / width_);
    floats_ = Reserve<float>(std::min(held_, size_) * width_, threads_);
  }

  Status Run(const RunArgs& args) override {
    const int64_t pieces = CeilDiv(inner_, width_);
    ParallelRanges(threads_, outer_ * pieces * outputs_, [&](int64_t task, int64_t end, int slot) {
      while (task < end) {
        const int64_t line = task / outputs_;
        const int64_t column = line % pieces * width_;
        const int64_t first = task % outputs_;
        task += Compute(args, line / pieces, {first, std::min(end - task, outputs_ - first)},
                        {column, std::min(width_, inner_ - column)}, slot);
      }
    });
    return {};
  }

 private:
  // Gives how many of the outputs it made.
  int64_t Compute(const RunArgs& args, int64_t outer, Part outputs, Part piece, int slot) const {
    const int64_t y_stride = inner_ / unit_ * pitch_;
    const Source x = Source{args.inputs[0], type_, inner_}.At(outer * size_, piece.begin);
    ResampleArgs<T> resampling = {
        .x = static_cast<const T*>(x.data),
        .size = size_,
        .x_stride = inner_,
        .starts = static_cast<const int64_t*>(args.inputs[1]) + outputs.begin,
        .weights = static_cast<const T*>(args.inputs[2]) + outputs.begin * taps_,
        .outputs = outputs.size,
        .taps = taps_,
        .y = static_cast<T*>(args.outputs[0]) + (outer * outputs_ + outputs.begin) * y_stride +
             piece.begin / unit_ * pitch_,
        .y_stride = y_stride,
        .runs = unit_ == 1 ? 1 : piece.size / unit_,
        .columns = unit_ == 1 ? piece.size : unit_,
        .run_stride = pitch_};
    if constexpr (std::is_same_v<T, double>) {
      ResampleDoubles(resampling);
    } else {
      if (held_ > 0) Widen(x, floats_.In(args, slot), resampling);
      simd_.resample(resampling);
    }
    return resampling.outputs;
  }

  // Keeps as many outputs as have their inputs within what `floats` holds, and converts those. A
  // large photograph is thus never float32 as a whole.
  void Widen(const Source& x, float* floats, ResampleArgs<float>& args) const {
    int64_t low = size_;
    int64_t high = 0;
    int64_t count = 0;
    for (; count < args.outputs; ++count) {
      const int64_t start = std::clamp(args.starts[count], 1 - taps_, size_ - 1);
      const int64_t lower = std::min(low, std::max<int64_t>(start, 0));
      const int64_t higher = std::max(high, std::min(start + taps_, size_));
      const bool skips = count > 0 && inner_ > kShortRow && higher - lower > high - low + taps_;
      if (higher - lower > held_ || skips) break;
      low = lower;
      high = higher;
    }
    const int64_t width = args.runs * args.columns;
    const bool whole = width == inner_;
    const int64_t rows = whole ? 1 : high - low;
    const int64_t columns = whole ? (high - low) * width : width;
    if (IsByte(type_)) {
      const Quantization form = {.scale = 1, .is_signed = type_ == DType::kInt8};
      for (int64_t row = 0; row < rows; ++row) {
        simd_.dequantize(x.At(low + row, 0).data, floats + row * width, columns, form);
      }
    } else {
      CopyBlock(simd_, x.At(low, 0), {floats, DType::kFloat32, width}, rows, columns);
    }
    args.x = floats;
    args.first = low;
    args.size = high - low;
    args.x_stride = width;
    args.outputs = count;
  }

  const Microkernels& simd_;
  DType type_;
  int64_t outputs_;
  int64_t taps_;
  int64_t outer_;
  int64_t size_;
  int64_t inner_;
  // The output has runs of `unit_` elements, `pitch_` apart.
  int64_t unit_ = 1;
  int64_t pitch_ = 1;
  int64_t width_;     // Of a piece.
  int64_t held_ = 0;  // Positions along the axis in `floats_`, if the input must be converted.
  Parallelism threads_;
  Scratch<float> floats_;
};

}  // namespace

Prepared PrepareResample(Problem& problem) {
  const TensorDesc& x = RequireDense(problem, 0, problem.input(0).type);
  const DType type = x.type == DType::kFloat64 ? x.type : DType::kFloat32;
  RequireDense(problem, 1, DType::kInt64);
  RequireDense(problem, 2, type);
  const bool has_runs = problem.op<ResampleOp>().axis < x.rank() - 1 && x.shape.back() > 1;
  if (!has_runs && !problem.output().IsDense()) problem.RequireOutput(0, type);
  const int64_t pitch = RequireOutputMatrix(problem, type);
  return type == DType::kFloat64 ? NewKernel<ResampleKernel<double>>(problem, problem, pitch)
                                 : NewKernel<ResampleKernel<float>>(problem, problem, pitch);
}

}  // namespace tiercel::cpu
