#include <algorithm>

#include "dnn/core/interrupt.h"
#include "dnn/cpu/norm/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/strided_copy.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {
namespace {

// A cache line's worth of columns become rows together.
constexpr int64_t kColumnsAtOnce = 16;

// Vectors run across lines that are shorter than this, though that takes transposing them.
constexpr int64_t kShortestRow = 32;
// Down a longer column, one float sum would lose digits.
constexpr int64_t kLongestColumn = 512;

// A CopyBlock that gives up on long rows if the run is interrupted.
void CopyRows(const Source& from, const Target& to, int64_t rows, int64_t length) {
  constexpr int64_t kPiece = 1 << 14;
  for (int64_t first = 0; first < length && (first == 0 || !Interrupted()); first += kPiece) {
    CopyBlock(from.At(0, first), to.At(0, first), rows, std::min(kPiece, length - first));
  }
}

// Over the middle dimension of [outer, length, inner].
class SoftmaxKernel final : public CpuKernel {
 public:
  SoftmaxKernel(const CpuDevice& device, const SoftmaxOp& op, const Dims& shape)
      : simd_(device.simd()),
        form_(op.log ? SoftmaxForm::kLog : SoftmaxForm::kPlain),
        outer_(CountOf(shape, 0, op.axis)),
        length_(shape[op.axis]),
        inner_(CountOf(shape, op.axis + 1, shape.size())),
        threads_(device.ThreadsFor(2 * static_cast<double>(ElementCount(shape)))),
        in_place_(inner_ > 1 && length_ <= kLongestColumn),
        rows_(Reserve<float>(ScratchFloats(), threads_)) {}

  Status Run(const RunArgs& args) override {
    const int64_t width = in_place_ ? kSoftmaxColumns : kColumnsAtOnce;
    const int64_t parts = CeilDiv(inner_, width);
    ParallelRanges(threads_, outer_ * parts, [&](int64_t begin, int64_t end, int slot) {
      if (inner_ == 1) return Rows(args, slot, begin, end);
      for (int64_t i = begin; i < end; ++i) {
        Columns(args, slot, i / parts, Part::Of(inner_, parts, i % parts, kColumnsAtOnce));
      }
    });
    return {};
  }

 private:
  static constexpr DType kType = DType::kFloat32;

  int64_t ScratchFloats() const {
    if (inner_ > 1) return in_place_ ? 0 : std::min(inner_, kColumnsAtOnce) * length_;
    return length_ < kShortestRow ? std::min<int64_t>(outer_, kSoftmaxColumns) * length_ : 0;
  }

  void Row(const float* x, float* y) const { simd_.softmax(x, 1, nullptr, y, length_, form_); }

  void Rows(const RunArgs& args, int slot, int64_t begin, int64_t end) const {
    const float* x = FloatInput(args, 0);
    float* y = FloatOutput(args);
    if (length_ >= kShortestRow) {
      for (int64_t i = begin; i < end; ++i) Row(x + i * length_, y + i * length_);
      return;
    }
    float* columns = rows_.In(args, slot);
    for (int64_t i = begin; i < end; i += kSoftmaxColumns) {
      const int64_t count = std::min<int64_t>(kSoftmaxColumns, end - i);
      CopyBlock({x + i * length_, kType, 1, length_}, {columns, kType, count}, length_, count);
      simd_.softmax_columns({columns, count, length_, count}, columns, form_ == SoftmaxForm::kLog);
      CopyBlock({columns, kType, count}, {y + i * length_, kType, 1, length_}, length_, count);
    }
  }

  void Columns(const RunArgs& args, int slot, int64_t matrix, Part columns) const {
    const int64_t first = matrix * length_ * inner_ + columns.begin;
    if (in_place_) {
      return simd_.softmax_columns({FloatInput(args, 0) + first, inner_, length_, columns.size},
                                   FloatOutput(args) + first, form_ == SoftmaxForm::kLog);
    }
    float* rows = rows_.In(args, slot);
    CopyRows({FloatInput(args, 0) + first, kType, 1, inner_}, {rows, kType, length_}, columns.size,
             length_);
    for (int64_t i = 0; i < columns.size; ++i) Row(rows + i * length_, rows + i * length_);
    CopyRows({rows, kType, length_}, {FloatOutput(args) + first, kType, 1, inner_}, columns.size,
             length_);
  }

  const Microkernels& simd_;
  SoftmaxForm form_;
  int64_t outer_;
  int64_t length_;
  int64_t inner_;
  Parallelism threads_;
  bool in_place_;  // The vectors run across columns where those lie.
  Scratch<float> rows_;
};

}  // namespace

Prepared PrepareSoftmax(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  RequireFloatOutput(problem);
  return NewKernel<SoftmaxKernel>(problem, CpuDevice::Of(problem), problem.op<SoftmaxOp>(),
                                  RequireDense(problem, 0).shape);
}

}  // namespace tiercel::cpu
