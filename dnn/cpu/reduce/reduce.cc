// A reduction as passes, each over the middle dimension of [outer, length, inner]. There is one
// for each run of neighbouring axes, and more for a long run: partial results keep a float sum
// accurate, and give the threads something to share.

#include <algorithm>
#include <cmath>

#include "dnn/cpu/reduce/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {
namespace {

// Both put at most 128 terms in a row into one float.
constexpr int64_t kLongestRow = 2048;
constexpr int64_t kLongestColumn = 128;
constexpr int64_t kColumnsPerTask = 256;
// Each pass but a run's last divides kMaxElements by over 100.
constexpr int kMaxPasses = kMaxRank + 8;

// Leaves [outer, parts, inner].
struct Pass {
  int64_t results() const { return outer * parts * inner; }

  int64_t outer;
  int64_t length;
  int64_t parts;
  int64_t inner;
};

class ReduceKernel final : public CpuKernel {
 public:
  ReduceKernel(const CpuDevice& device, ReduceKind kind, const Dims& shape, uint32_t axes)
      : device_(device), kind_(kind) {
    int64_t inner = 1;
    int64_t length = 1;
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      if ((axes >> axis & 1) != 0) {
        length *= shape[axis];
      } else if (shape[axis] > 1) {
        if (length > 1) AddPasses(CountOf(shape, 0, axis + 1), length, inner);
        length = 1;
        inner *= shape[axis];
      }
    }
    if (length > 1 || passes_.empty()) AddPasses(1, length, inner);
    if (kind == ReduceKind::kMean) {
      scale_ =
          static_cast<float>(static_cast<double>(inner) / static_cast<double>(ElementCount(shape)));
    }
    for (int i = 0; i < std::min(passes_.size() - 1, 2); ++i) {
      between_[i] = Reserve<float>(passes_[i].results());
    }
  }

  Status Run(const RunArgs& args) override {
    const float* x = FloatInput(args, 0);
    for (int i = 0; i < passes_.size(); ++i) {
      const bool last = i == passes_.size() - 1;
      float* y = last ? FloatOutput(args) : between_[i % 2].In(args);
      RunPass(passes_[i], x, y, last ? scale_ : 1);
      x = y;
    }
    if (kind_ == ReduceKind::kSum || kind_ == ReduceKind::kMean) RedoOverflows(args);
    return {};
  }

 private:
  // A result may fit a float where a partial sum does not, as over the lowest values of a mask.
  void RedoOverflows(const RunArgs& args) const {
    float* y = FloatOutput(args);
    const int64_t count = passes_.back().results();
    if (std::isfinite(device_.simd().fold_row(ReduceKind::kSum, y, count))) return;
    for (int64_t i = 0; i < count && !Interrupted(1); ++i) {
      if (!std::isfinite(y[i]))
        y[i] = static_cast<float>(WideSum(FloatInput(args, 0), passes_.size() - 1, i) * scale_);
    }
  }

  // One result of a pass, from the step's input.
  double WideSum(const float* x, int pass_index, int64_t index) const {
    if (pass_index < 0) return x[index];
    const Pass& pass = passes_[pass_index];
    const int64_t result = index / pass.inner;
    const Part rows = Part::Of(pass.length, pass.parts, result % pass.parts);
    if (Interrupted(rows.size)) return 0;
    double sum = 0;
    for (int64_t row = rows.begin; row < rows.end(); ++row) {
      const int64_t line = result / pass.parts * pass.length + row;
      sum += WideSum(x, pass_index - 1, line * pass.inner + index % pass.inner);
    }
    return sum;
  }

  void AddPasses(int64_t outer, int64_t length, int64_t inner) {
    do {
      const int64_t parts = CeilDiv(length, inner == 1 ? kLongestRow : kLongestColumn);
      passes_.push_back({outer, length, parts, inner});
      length = parts;
    } while (length > 1);
  }

  void RunPass(const Pass& pass, const float* x, float* y, float scale) const {
    const Microkernels& simd = device_.simd();
    const int64_t blocks = CeilDiv(pass.inner, kColumnsPerTask);
    const Parallelism threads =
        device_.ThreadsFor(static_cast<double>(pass.outer * pass.length * pass.inner) / 2);
    ParallelRanges(threads, pass.outer * pass.parts * blocks, [&](int64_t begin, int64_t end, int) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t result = task / blocks;
        const Part rows = Part::Of(pass.length, pass.parts, result % pass.parts);
        const float* first = x + (result / pass.parts * pass.length + rows.begin) * pass.inner;
        if (pass.inner == 1) {
          y[result] = simd.fold_row(kind_, first, rows.size) * scale;
          continue;
        }
        const Part columns = Part::Of(pass.inner, blocks, task % blocks, kColumnsPerTask);
        simd.fold_window(kind_, {.x = first + columns.begin,
                                 .rows = 1,
                                 .columns = rows.size,
                                 .column_stride = pass.inner,
                                 .y = y + result * pass.inner + columns.begin,
                                 .count = columns.size,
                                 .scale = scale});
      }
    });
  }

  const CpuDevice& device_;
  ReduceKind kind_;
  float scale_ = 1;
  InlineVector<Pass, kMaxPasses> passes_;
  Scratch<float> between_[2];
};

}  // namespace

Prepared PrepareReduce(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  RequireFloatOutput(problem);
  const Dims& shape = RequireDense(problem, 0).shape;
  uint32_t axes = 0;
  for (const int64_t axis : problem.inputs()[1].host_values) {
    axes |= 1U << (axis < 0 ? axis + shape.size() : axis);
  }
  return NewKernel<ReduceKernel>(problem, CpuDevice::Of(problem), problem.op<ReduceOp>().kind,
                                 shape, axes);
}

}  // namespace tiercel::cpu
