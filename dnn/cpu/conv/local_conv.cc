// LocalConv as a GEMM for each line of outputs that share a filter and lie evenly apart:
// a tile's pixels along a row, or one pixel through the batch, whichever is longer. Taps are found
// through pointers, and those in the padding point at zeros.

#include <algorithm>

#include "dnn/core/window.h"
#include "dnn/cpu/conv/algorithms.h"
#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/gemm/panels.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/window_shape.h"

namespace tiercel::cpu {
namespace {

// Keeps a line's pointers and inputs in the first-level cache.
constexpr int64_t kMaxRows = 48;

WindowAxis AxisOf(const WindowGeometry& g, int i) {
  return {g.input[i],     g.output[i],     g.kernel[i],  g.strides[i],
          g.dilations[i], g.pads_begin[i], g.pads_end[i]};
}

class LocalConv final : public CpuKernel {
 public:
  // Input pixels are `pixel_stride` apart, and `w` is the weights' shape.
  LocalConv(const CpuDevice& device, const WindowGeometry& window, int64_t batch,
            int64_t pixel_stride, const Dims& w, const PackedMatrices& weights,
            const FusedEpilogue& epilogue)
      : simd_(device.simd()),
        y_(AxisOf(window, 0)),
        x_(AxisOf(window, 1)),
        pixel_stride_(pixel_stride),
        tile_height_(y_.output / w[0]),
        tile_width_(x_.output / w[1]),
        groups_(w[2]),
        k_size_(w[5]),
        columns_(w[6]),
        through_batch_(batch >= tile_width_),
        length_(std::max(batch, tile_width_)),
        across_(std::min(batch, tile_width_)),
        parts_(CeilDiv(length_, kMaxRows)),
        lines_(w[0] * w[1] * tile_height_ * across_ * parts_),
        weights_(weights),
        epilogue_(epilogue),
        // A short line takes as long as a whole strip, since its weights must still be read.
        threads_(device.ThreadsFor(
            device.GemmCycles(static_cast<double>(lines_) *
                              static_cast<double>(groups_ * weights.floats_per_matrix()) *
                              static_cast<double>(std::max<int64_t>(length_ / parts_, 6))))),
        packed_(Reserve<float>(weights.scratch_floats())),
        zeros_(Reserve<float>(groups_ * k_size_)),
        table_(Reserve<const float*>(kMaxRows * taps(), threads_)) {}

  Status Run(const RunArgs& args) override {
    const float* panels = weights_.Get(args, packed_.In(args));
    std::fill_n(zeros_.In(args), groups_ * k_size_, 0.0f);
    ParallelRanges(threads_, lines_, [&](int64_t begin, int64_t end, int slot) {
      for (int64_t index = begin; index < end; ++index) {
        const OutputLine line = LineAt(index);
        FillTable(args, line, table_.In(args, slot));
        Multiply(args, line, table_.In(args, slot), panels);
      }
    });
    return {};
  }

 private:
  // By its first output.
  struct OutputLine {
    int64_t tile;
    int64_t image;
    int64_t y;
    int64_t x;
    int64_t rows;
  };

  int64_t taps() const { return y_.kernel * x_.kernel; }

  // A tile's lines are consecutive.
  OutputLine LineAt(int64_t index) const {
    const auto take = [&](int64_t count) { return std::exchange(index, index / count) % count; };
    const Part along = Part::Of(length_, parts_, take(parts_));
    const int64_t across = take(across_);
    const int64_t y = take(tile_height_);
    const int64_t tiles_x = x_.output / tile_width_;
    return {index, through_batch_ ? along.begin : across, index / tiles_x * tile_height_ + y,
            index % tiles_x * tile_width_ + (through_batch_ ? across : along.begin), along.size};
  }

  void FillTable(const RunArgs& args, const OutputLine& line, const float** entry) const {
    for (int64_t row = 0; row < line.rows; ++row) {
      const int64_t image = line.image + (through_batch_ ? row : 0);
      for (int64_t tap_y = 0; tap_y < y_.kernel; ++tap_y) {
        const int64_t y = y_.Position(line.y, tap_y);
        for (int64_t tap_x = 0; tap_x < x_.kernel; ++tap_x) {
          const int64_t x = x_.Position(line.x + (through_batch_ ? 0 : row), tap_x);
          *entry++ =
              y_.Contains(y) && x_.Contains(x)
                  ? FloatInput(args, 0) + ((image * y_.input + y) * x_.input + x) * pixel_stride_
                  : zeros_.In(args);
        }
      }
    }
  }

  void Multiply(const RunArgs& args, const OutputLine& line, const float* const* table,
                const float* panels) const {
    const int64_t filters = groups_ * columns_;
    const int64_t pixel = (line.image * y_.output + line.y) * x_.output + line.x;
    const int64_t step = through_batch_ ? y_.output * x_.output : 1;
    float* const output = FloatOutput(args) + pixel * filters;
    for (int64_t group = 0; group < groups_; ++group) {
      GemmArgs gemm = {.rows = line.rows,
                       .columns = columns_,
                       .taps = taps(),
                       .k_size = k_size_,
                       .a_table = table,
                       .a_stride = taps(),
                       .a_offset = group * k_size_,
                       .b = panels + (line.tile * groups_ + group) * weights_.floats_per_matrix(),
                       .packed_k = taps() * k_size_,
                       .c = output + group * columns_,
                       .c_stride = step * filters,
                       .epilogue = epilogue_.InRegisters(args, pixel, group * columns_)};
      gemm.epilogue.residual_stride *= step;
      simd_.gemm(gemm);
    }
    for (int64_t row = 0; row < line.rows; ++row) {
      epilogue_.Complete(args, {pixel + row * step, 1}, {0, filters}, output + row * step * filters,
                         filters);
    }
  }

  const Microkernels& simd_;
  WindowAxis y_;
  WindowAxis x_;
  int64_t pixel_stride_;
  int64_t tile_height_;
  int64_t tile_width_;
  int64_t groups_;
  int64_t k_size_;   // Input channels of a group.
  int64_t columns_;  // Its output channels.
  bool through_batch_;
  int64_t length_;  // Of a whole line, which is cut into parts_.
  int64_t across_;  // The size of the direction that lines do not take.
  int64_t parts_;
  int64_t lines_;
  PackedMatrices weights_;
  FusedEpilogue epilogue_;
  Parallelism threads_;
  Scratch<float> packed_;
  Scratch<float> zeros_;
  Scratch<const float*> table_;
};

}  // namespace

Prepared PrepareLocalConv(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);
  const int64_t pixel_stride = RequireMatrix(problem, 0);
  const Dims& x = problem.input(0).shape;
  const TensorDesc& w = RequireDense(problem, 1, problem.input(1).type);
  const Dims matrices = {CountOf(w.shape, 0, 3), CountOf(w.shape, 3, 6), w.shape[6]};
  TIERCEL_ASSIGN(const PackedMatrices weights,
                 PackedMatrices::Prepare(problem, 1, TensorDesc::Dense(w.type, matrices)));
  const WindowGeometry window =
      ResolveWindow(problem.op<LocalConvOp>(), x, w.shape, problem.output().shape);
  return NewKernel<LocalConv>(problem, CpuDevice::Of(problem), window, x[0], pixel_stride, w.shape,
                              weights, *epilogue);
}

}  // namespace tiercel::cpu
