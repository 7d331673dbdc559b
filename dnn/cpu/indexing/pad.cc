#include <algorithm>
#include <cstdlib>

#include "dnn/cpu/indexing/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/strided_copy.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {
namespace {

// The lines of a block stay in the cache while its borders are filled.
constexpr int64_t kElementsAtOnce = 4096;

// One dimension, after cropping.
struct PaddedAxis {
  // The position that an output reads; -1 for the constant.
  int64_t Source(PadFill fill, int64_t output) const {
    const int64_t position = output - before;
    if (position >= 0 && position < kept) return position;
    if (fill == PadFill::kConstant) return -1;
    if (fill == PadFill::kWrap) return (position % kept + kept) % kept;
    const int64_t last = kept - 1;
    if (fill == PadFill::kEdge || last == 0) return std::clamp<int64_t>(position, 0, last);
    return last - std::abs(std::abs(position) % (2 * last) - last);
  }

  int64_t size;  // The output's.
  int64_t before;
  int64_t kept;
  int64_t stride;
};

// Works on lines along the last padded dimension, whose items are all the dimensions after it.
class PadKernel final : public CpuKernel {
 public:
  PadKernel(const CpuDevice& device, PadFill fill, const TensorDesc& x, const Dims& y,
            std::span<const int64_t> pads)
      : fill_(fill), type_(x.type) {
    int rank = x.rank();
    while (rank > 1 && pads[rank - 1] == 0 && pads[x.rank() + rank - 1] == 0) --rank;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t cropped = std::max<int64_t>(-pads[axis], 0);
      const int64_t kept = x.shape[axis] - cropped + std::min<int64_t>(pads[x.rank() + axis], 0);
      axes_.push_back({y[axis], pads[axis] + cropped, kept, x.strides[axis]});
      origin_ += cropped * x.strides[axis];
    }
    lines_ = CountOf(y, 0, rank - 1);
    item_ = CountOf(y, rank, y.size());
    threads_ = device.ThreadsFor(static_cast<double>(ElementCount(y)) / 2);
  }

  bool KeepsNothing() const {
    return std::ranges::any_of(axes_, [](const PaddedAxis& axis) { return axis.kept <= 0; });
  }

  Status Run(const RunArgs& args) override {
    ParallelRanges(threads_, lines_, [&](int64_t begin, int64_t end, int /*slot*/) {
      for (int64_t line = begin; line < end;) line += PadLines(args, line, end - line);
    });
    return {};
  }

 private:
  // Pads up to `most` lines that follow each other in the input too, and gives their number.
  int64_t PadLines(const RunArgs& args, int64_t line, int64_t most) const {
    const PaddedAxis& last = axes_.back();
    const Target y = Target{args.outputs[0], type_, last.size * item_}.At(line, 0);
    int64_t count = 1;
    int64_t stride = 0;
    if (axes_.size() > 1) {
      const PaddedAxis& rows = axes_[axes_.size() - 2];
      const int64_t position = line % rows.size - rows.before;
      const int64_t run = std::min({most, rows.kept - position, kElementsAtOnce / y.row_stride});
      if (position >= 0 && run > 1) count = run;
      stride = rows.stride;
    }
    const auto fill = [&](int64_t begin, int64_t end) {
      CopyBlock({args.inputs[1], type_, 0, 0}, y.At(0, begin * item_), count,
                (end - begin) * item_);
    };
    int64_t offset = origin_;
    for (int axis = axes_.size() - 2; axis >= 0; line /= axes_[axis--].size) {
      const int64_t position = axes_[axis].Source(fill_, line % axes_[axis].size);
      if (position < 0) {
        fill(0, last.size);
        return count;
      }
      offset += position * axes_[axis].stride;
    }
    const Source x = Source{args.inputs[0], type_, stride}.Moved(offset);
    const auto pad = [&](int64_t begin, int64_t end) {
      if (fill_ == PadFill::kConstant) return fill(begin, end);
      for (int64_t i = begin; i < end; ++i) {
        CopyBlock(x.At(0, last.Source(fill_, i) * item_), y.At(0, i * item_), count, item_);
      }
    };
    pad(0, last.before);
    CopyBlock(x, y.At(0, last.before * item_), count, last.kept * item_);
    pad(last.before + last.kept, last.size);
    return count;
  }

  PadFill fill_;
  DType type_;
  InlineVector<PaddedAxis, kMaxRank> axes_;
  int64_t origin_ = 0;  // The offset of the first element that cropping keeps.
  int64_t lines_;
  int64_t item_;
  Parallelism threads_;
};

}  // namespace

Prepared PreparePad(Problem& problem) {
  const TensorDesc& y = problem.output();
  if (y.rank() == 0) return Decline("a scalar");
  RequireDense(problem, 1, y.type);
  const PadKernel kernel(CpuDevice::Of(problem), problem.op<PadOp>().fill,
                         RequireDense(problem, 0, y.type), y.shape,
                         problem.inputs()[2].host_values);
  if (kernel.KeepsNothing()) return Decline("an input of which nothing is kept");
  return NewKernel<PadKernel>(problem, kernel);
}

}  // namespace tiercel::cpu
