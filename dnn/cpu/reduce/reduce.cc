// A reduction as passes, each over the middle dimension of [outer, length, inner]. There is one
// for each run of neighbouring axes, and more for a long run: partial results keep a float sum
// accurate, and give the threads something to share.

#include <algorithm>
#include <cmath>

#include "dnn/cpu/reduce/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/strided_copy.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/typed_kernels.h"

namespace tiercel::cpu {
namespace {

// Both put at most 128 terms in a row into one float.
constexpr int64_t kLongestRow = 2048;
constexpr int64_t kLongestColumn = 128;
constexpr int64_t kColumnsPerTask = 256;
// Shorter rows of floats are transposed, so that vectors run across them.
constexpr int64_t kShortestRow = 12;
// In other types, columns that are together no wider than this are transposed into rows.
constexpr int64_t kNarrowBytes = 128;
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
  ReduceKernel(const CpuDevice& device, ReduceKind kind, const TensorDesc& x, uint32_t axes)
      : device_(device),
        kind_(kind),
        type_(x.type),
        loops_(device.simd().typed->fold(kind, x.type)) {
    const Dims& shape = x.shape;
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
    terms_ = ElementCount(shape) / inner;
    if (kind == ReduceKind::kMean) scale_ = static_cast<float>(1 / static_cast<double>(terms_));
    for (int i = 0; i < std::min(passes_.size() - 1, 2); ++i) {
      between_[i] = Reserve<std::byte>(passes_[i].results() * SizeOf(type_));
    }
  }

  Status Run(const RunArgs& args) override {
    const void* x = args.inputs[0];
    for (int i = 0; i < passes_.size(); ++i) {
      const bool last = i == passes_.size() - 1;
      void* y = last ? args.outputs[0] : between_[i % 2].In(args);
      RunPass(passes_[i], x, y, last ? scale_ : 1);
      x = y;
    }
    void* y = args.outputs[0];
    if (type_ == DType::kFloat32) {
      if (kind_ == ReduceKind::kSum || kind_ == ReduceKind::kMean) RedoOverflows(args);
    } else if (type_ == DType::kBool) {
      device_.simd().typed->cast(type_, type_)(y, nullptr, nullptr, y, passes_.back().results());
    } else if (kind_ == ReduceKind::kMean) {
      type_ == DType::kFloat64 ? Divide(static_cast<double*>(y)) : Divide(static_cast<int64_t*>(y));
    }
    return {};
  }

 private:
  template <class T>
  void Divide(T* sums) const {
    for (T& sum : std::span(sums, passes_.back().results())) sum /= static_cast<T>(terms_);
  }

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

  void RunPass(const Pass& pass, const void* from, void* to, float scale) const {
    const Source x = {from, type_, pass.inner};
    const Target y = {to, type_, pass.inner};
    const int64_t blocks = CeilDiv(pass.inner, kColumnsPerTask);
    const Parallelism threads =
        device_.ThreadsFor(static_cast<double>(pass.outer * pass.length * pass.inner) / 2);
    ParallelRanges(threads, pass.outer * pass.parts * blocks, [&](int64_t begin, int64_t end, int) {
      if (pass.inner == 1 && pass.parts == 1) {
        return FoldRows(x.At(begin * pass.length, 0).data, end - begin, pass.length, scale,
                        y.At(begin, 0).data);
      }
      for (int64_t task = begin; task < end; ++task) {
        const int64_t result = task / blocks;
        const Part rows = Part::Of(pass.length, pass.parts, result % pass.parts);
        const Part columns = Part::Of(pass.inner, blocks, task % blocks, kColumnsPerTask);
        const Source first = x.At(result / pass.parts * pass.length + rows.begin, columns.begin);
        void* totals = y.At(result, columns.begin).data;
        pass.inner == 1 ? FoldRows(first.data, 1, rows.size, scale, totals)
                        : FoldColumns(first, rows.size, columns.size, scale, totals);
      }
    });
  }

  // Only float32 takes the scale, here and below.
  void FoldRows(const void* x, int64_t rows, int64_t length, float scale, void* y) const {
    if (type_ != DType::kFloat32) return loops_.lines(x, rows, length, y);
    const auto* floats = static_cast<const float*>(x);
    auto* totals = static_cast<float*>(y);
    if (length >= kShortestRow) {
      return device_.simd().fold_rows(kind_, {floats, length, rows, length}, scale, totals);
    }
    alignas(kAlignment) float columns[kShortestRow * kColumnsPerTask];
    for (int64_t row = 0; row < rows; row += kColumnsPerTask) {
      const int64_t count = std::min(kColumnsPerTask, rows - row);
      CopyBlock({floats + row * length, type_, 1, length}, {columns, type_, count}, length, count);
      FoldColumns({columns, type_, count}, length, count, scale, totals + row);
    }
  }

  void FoldColumns(const Source& x, int64_t rows, int64_t columns, float scale, void* y) const {
    if (type_ == DType::kFloat32) {
      device_.simd().fold_window(kind_, {.x = static_cast<const float*>(x.data),
                                         .rows = 1,
                                         .columns = rows,
                                         .column_stride = x.row_stride,
                                         .y = static_cast<float*>(y),
                                         .count = columns,
                                         .scale = scale});
    } else if (columns * static_cast<int64_t>(SizeOf(type_)) <= kNarrowBytes) {
      alignas(kAlignment) std::byte lines[kLongestColumn * kNarrowBytes];
      CopyBlock(x.Transposed(), {lines, type_, rows}, columns, rows);
      loops_.lines(lines, columns, rows, y);
    } else {
      CopyBlock(x, {y, type_, 0}, 1, columns);
      for (int64_t row = 1; row < rows; ++row)
        loops_.pairs(y, x.At(row, 0).data, nullptr, y, columns);
    }
  }

  const CpuDevice& device_;
  ReduceKind kind_;
  DType type_;
  FoldLoops loops_;
  int64_t terms_;  // Of each result.
  float scale_ = 1;
  InlineVector<Pass, kMaxPasses> passes_;
  Scratch<std::byte> between_[2];
};

}  // namespace

Prepared PrepareReduce(Problem& problem) {
  const CpuDevice& device = CpuDevice::Of(problem);
  const ReduceKind kind = problem.op<ReduceOp>().kind;
  if (problem.input(0).elements() == 0) return Decline(kEmptyInput);
  const TensorDesc& x = RequireDense(problem, 0, RequireNumberOutput(problem));
  if (device.simd().typed->fold(kind, x.type).lines == nullptr) return Decline("this type");
  if (x.type == DType::kBool && kind != ReduceKind::kMax && kind != ReduceKind::kMin) {
    return Decline("arithmetic on bool");
  }
  if (kind == ReduceKind::kMean && !IsFloat(x.type) && x.type != DType::kInt64) {
    return Decline("a mean of integers other than int64");
  }
  uint32_t axes = 0;
  for (const int64_t axis : problem.inputs()[1].host_values) {
    axes |= 1U << (axis < 0 ? axis + x.rank() : axis);
  }
  return NewKernel<ReduceKernel>(problem, device, kind, x, axes);
}

}  // namespace tiercel::cpu
