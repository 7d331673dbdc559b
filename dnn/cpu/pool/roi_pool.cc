// The averaging RoiPool, a box at a time.

#include <algorithm>
#include <cmath>

#include "dnn/cpu/pool/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {
namespace {

// As in the reference kernel, it bounds the time that an absurd box can take.
constexpr float kMaxSamples = 1 << 13;

// A row or a column that a cell reads.
struct Tap {
  int64_t pixel;
  float weight;
};

// A box along one axis.
struct Side {
  float wanted_samples() const { return fixed_samples > 0 ? fixed_samples : cell_size; }

  // Each pixel comes once, with the mean of its weights, and not at all if that is zero.
  std::span<const Tap> TapsOf(int cell, Tap* taps) const {
    const auto samples = static_cast<int>(std::ceil(std::max(wanted_samples(), 0.0f)));
    size_t count = 0;
    const auto add = [&](int64_t pixel, float weight) {
      if (weight == 0) return;
      // Samples move one way, so a pixel that has been seen is among the last few.
      Tap* end = taps + count;
      Tap* tap = std::ranges::find(end - std::min<size_t>(count, 3), end, pixel, &Tap::pixel);
      if (tap == end) taps[count++] = {pixel, 0};
      tap->weight += weight / static_cast<float>(samples);
    };
    for (int i = 0; i < samples; ++i) {
      const float at = start + static_cast<float>(cell) * cell_size +
                       (static_cast<float>(i) + 0.5f) * cell_size / static_cast<float>(samples);
      if (!(at >= -1 && at <= static_cast<float>(pixels))) continue;
      const double inside = std::clamp<double>(at, 0, static_cast<double>(pixels - 1));
      const auto low = static_cast<int64_t>(inside);
      const auto beyond = static_cast<float>(inside - static_cast<double>(low));
      add(low, 1 - beyond);
      add(low + 1, beyond);
    }
    return {taps, count};
  }

  float start;
  float cell_size;
  float fixed_samples;
  int64_t pixels;
};

class RoiPoolKernel final : public CpuKernel {
 public:
  RoiPoolKernel(const CpuDevice& device, const RoiPoolOp& op, const TensorDesc& x, const Dims& y)
      : op_(op),
        x_(x),
        boxes_(y[0]),
        threads_(device.ThreadsFor(4 * static_cast<double>(ElementCount(y)))),
        rows_(Reserve<Tap>(2 * static_cast<int64_t>(kMaxSamples), threads_)),
        columns_(Reserve<Tap>(2 * static_cast<int64_t>(kMaxSamples), threads_)) {}

  Status Run(const RunArgs& args) override {
    const auto* images = static_cast<const int64_t*>(args.inputs[2]);
    for (int64_t box = 0; box < boxes_; ++box) {
      if (images[box] < 0 || images[box] >= x_.shape[0]) {
        return IndexOutOfRange(images[box], x_.shape[0]);
      }
      for (const int axis : {1, 2}) {
        const float samples = SideOf(args, box, axis).wanted_samples();
        if (samples <= kMaxSamples) continue;
        return Error(StatusCode::kInvalidArgument,
                     "expected at most %g samples along a cell of a box, found %g", kMaxSamples,
                     samples);
      }
    }
    ParallelFor(threads_, boxes_, [&](int64_t box, int slot) {
      PoolBox(args, box, FloatInput(args, 0) + images[box] * x_.strides[0], slot);
    });
    return {};
  }

 private:
  static constexpr int kChunk = 32;  // Channels whose sums stay in registers.

  Side SideOf(const RunArgs& args, int64_t box, int axis) const {
    const float* numbers = FloatInput(args, 1) + 4 * box + (2 - axis);
    return {numbers[0], numbers[2] / static_cast<float>(axis == 1 ? op_.height : op_.width),
            static_cast<float>(op_.samples), x_.shape[axis]};
  }

  void PoolBox(const RunArgs& args, int64_t box, const float* image, int slot) const {
    const int64_t channels = x_.shape[3];
    float* y = FloatOutput(args) + box * op_.height * op_.width * channels;
    for (int i = 0; i < op_.height; ++i) {
      const std::span rows = SideOf(args, box, 1).TapsOf(i, rows_.In(args, slot));
      for (int j = 0; j < op_.width; ++j, y += channels) {
        const std::span columns = SideOf(args, box, 2).TapsOf(j, columns_.In(args, slot));
        if (Interrupted(std::ssize(rows) * std::ssize(columns))) return;
        int64_t c = 0;
        for (; c + kChunk <= channels; c += kChunk) Mix<kChunk>(image + c, rows, columns, y + c);
        for (; c < channels; ++c) Mix<1>(image + c, rows, columns, y + c);
      }
    }
  }

  template <int kChannels>
  void Mix(const float* image, std::span<const Tap> rows, std::span<const Tap> columns,
           float* y) const {
    float sums[kChannels] = {};
    for (const Tap& row : rows) {
      for (const Tap& column : columns) {
        const float* pixel = image + row.pixel * x_.strides[1] + column.pixel * x_.strides[2];
        const float weight = row.weight * column.weight;
#pragma GCC unroll 32
        for (int c = 0; c < kChannels; ++c) sums[c] += weight * pixel[c];
      }
    }
    std::copy_n(sums, kChannels, y);
  }

  RoiPoolOp op_;
  TensorDesc x_;
  int64_t boxes_;
  int threads_;
  Scratch<Tap> rows_;
  Scratch<Tap> columns_;
};

}  // namespace

Prepared PrepareRoiPool(Problem& problem) {
  const RoiPoolOp& op = problem.op<RoiPoolOp>();
  if (op.kind != RoiKind::kAverage) return Decline("max pooling");
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  if (!ComputesInFloat32(problem.input(1).type)) return Decline(kNotFloat);
  RequireDense(problem, 1);
  RequireDense(problem, 2, DType::kInt64);
  return NewKernel<RoiPoolKernel>(problem, CpuDevice::Of(problem), op,
                                  RequireContiguousRows(problem, 0),
                                  RequireFloatOutput(problem).shape);
}

}  // namespace tiercel::cpu
