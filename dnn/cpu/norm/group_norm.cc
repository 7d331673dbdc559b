#include <algorithm>
#include <cmath>

#include "dnn/core/interrupt.h"
#include "dnn/cpu/norm/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {
namespace {

// Float sums of so many pixels keep their digits, and the pixels stay in the cache for two passes.
constexpr int64_t kBlockPixels = 128;
// An image's parts depend on its size alone, so that the result does not depend on the threads.
constexpr int64_t kMaxParts = 64;
// Below this, squares that underflowed float32 may have counted.
constexpr float kLeastSquares = 1e-28f;

// Of the differences from a group's first element, which keep a large mean out of the squares.
struct Sums {
  void Add(double count, double mean, double squared_deviations) {
    values += count * mean;
    squares += count * mean * mean + squared_deviations;
  }

  double values = 0;
  double squares = 0;
};

class GroupNormKernel final : public CpuKernel {
 public:
  GroupNormKernel(const CpuDevice& device, const GroupNormOp& op, const Dims& shape)
      : simd_(device.simd()),
        op_(op),
        images_(shape[0]),
        pixels_(CountOf(shape, 1, shape.size() - 1)),
        channels_(shape.back()),
        width_(channels_ / op.groups),
        parts_(std::min(CeilDiv(pixels_, kBlockPixels), kMaxParts)),
        threads_(device.ThreadsFor(static_cast<double>(ElementCount(shape)))),
        sums_(Reserve<Sums>(images_ * parts_ * op.groups)),
        terms_(Reserve<float>(images_ * 3 * channels_)),
        moments_(Reserve<float>(2 * channels_, threads_)) {}

  Status Run(const RunArgs& args) override {
    ParallelFor(threads_, images_ * parts_,
                [&](int64_t task, int slot) { Measure(args, task, slot); });
    ParallelFor(threads_, images_, [&](int64_t image, int /*slot*/) { Combine(args, image); });
    ParallelFor(threads_, images_ * parts_, [&](int64_t task, int /*slot*/) {
      const float* terms = terms_.In(args) + task / parts_ * 3 * channels_;
      ForEachBlock(args, task, [&](const MatrixRows& x) {
        simd_.normalize_columns(x, terms, terms + channels_, terms + 2 * channels_,
                                FloatOutput(args) + (x.first - FloatInput(args, 0)));
      });
    });
    return {};
  }

 private:
  const float* Image(const RunArgs& args, int64_t image) const {
    return FloatInput(args, 0) + image * pixels_ * channels_;
  }

  void ForEachBlock(const RunArgs& args, int64_t task,
                    FunctionRef<void(const MatrixRows&)> visit) const {
    const Part part = Part::Of(pixels_, parts_, task % parts_, kBlockPixels);
    for (int64_t pixel = part.begin; pixel < part.end() && !Interrupted(kBlockPixels * channels_);
         pixel += kBlockPixels) {
      visit({Image(args, task / parts_) + pixel * channels_, channels_,
             std::min(kBlockPixels, part.end() - pixel), channels_});
    }
  }

  void Measure(const RunArgs& args, int64_t task, int slot) const {
    const float* first_pixel = Image(args, task / parts_);
    float* offsets = moments_.In(args, slot);
    float* squares = offsets + channels_;
    Sums* sums = sums_.In(args) + task * op_.groups;
    std::fill_n(sums, op_.groups, Sums());
    ForEachBlock(args, task, [&](const MatrixRows& x) {
      simd_.column_moments(x, offsets, squares);
      for (int64_t group = 0; group < op_.groups; ++group) {
        const double origin = first_pixel[group * width_];
        for (int64_t c = group * width_; c < (group + 1) * width_; ++c) {
          if (std::isfinite(squares[c]) && squares[c] + op_.epsilon > kLeastSquares) {
            sums[group].Add(static_cast<double>(x.rows), x.first[c] - origin + offsets[c],
                            squares[c]);
            continue;
          }
          for (int64_t row = 0; row < x.rows; ++row) {
            sums[group].Add(1, x.first[row * channels_ + c] - origin, 0);
          }
        }
      }
    });
  }

  // Writes the image's means, factors and shifts. A shift makes up for the rounding of its mean.
  void Combine(const RunArgs& args, int64_t image) const {
    const auto count = static_cast<double>(pixels_ * width_);
    for (int64_t group = 0; group < op_.groups; ++group) {
      Sums total;
      for (int64_t part = 0; part < parts_; ++part) {
        const Sums& sums = sums_.In(args)[(image * parts_ + part) * op_.groups + group];
        total = {total.values + sums.values, total.squares + sums.squares};
      }
      const double offset = total.values / count;
      const double variance = std::max(total.squares / count - offset * offset, 0.0);
      const double factor = 1 / std::sqrt(variance + op_.epsilon);
      const double mean = Image(args, image)[group * width_] + offset;
      const auto rounded = static_cast<float>(mean);
      float* terms = terms_.In(args) + image * 3 * channels_ + group * width_;
      std::fill_n(terms, width_, rounded);
      std::fill_n(terms + channels_, width_, static_cast<float>(factor));
      std::fill_n(terms + 2 * channels_, width_, static_cast<float>((rounded - mean) * factor));
    }
  }

  const Microkernels& simd_;
  GroupNormOp op_;
  int64_t images_;
  int64_t pixels_;
  int64_t channels_;
  int64_t width_;  // Of a group.
  int64_t parts_;
  Parallelism threads_;
  Scratch<Sums> sums_;
  Scratch<float> terms_;
  Scratch<float> moments_;
};

}  // namespace

Prepared PrepareGroupNorm(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  RequireDense(problem, 0);
  return NewKernel<GroupNormKernel>(problem, CpuDevice::Of(problem), problem.op<GroupNormOp>(),
                                    RequireFloatOutput(problem).shape);
}

}  // namespace tiercel::cpu
