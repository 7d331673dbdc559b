#include <algorithm>

#include "dnn/core/sequences.h"
#include "dnn/cpu/attention/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/strided_copy.h"

namespace tiercel::cpu {
namespace {

constexpr double kCyclesPerElement = 4;

class AppendPagesKernel final : public Kernel {
 public:
  explicit AppendPagesKernel(const Problem& problem)
      : sequences_(problem.input(1).shape[0], problem.input(3), problem.input(4), problem.input(5),
                   problem.input(0)),
        strides_{problem.input(1).strides, problem.input(2).strides},
        heads_(problem.output().shape[1]),
        page_size_(problem.output().shape[3]),
        size_(problem.output().shape[4]),
        threads_(CpuDevice::Of(problem).ThreadsFor(
            2 * kCyclesPerElement * static_cast<double>(problem.input(1).elements()))) {}

  Status Run(const RunArgs& args) override {
    TIERCEL_TRY(sequences_.Bind(args.inputs[3], args.inputs[4], args.inputs[5]));
    // No two tasks write the same element, even where sequences name the same slot.
    ParallelFor(threads_, 2 * heads_, [&](int64_t task, int /*slot*/) {
      for (int64_t s = 0; s < sequences_.count(); ++s) {
        if (sequences_.Rows(s) != 0) Append(args, s, task / 2, task % 2);
      }
    });
    return {};
  }

 private:
  // `part` is 0 for the keys and 1 for the values.
  void Append(const RunArgs& args, int64_t s, int64_t head, int64_t part) const {
    const Dims& strides = strides_[part];
    const Source rows =
        Source{args.inputs[1 + part], DType::kFloat32, strides[0], strides[2]}.Moved(head *
                                                                                     strides[1]);
    const Target pages = {args.outputs[0], DType::kFloat16, part == 0 ? 1 : size_,
                          part == 0 ? page_size_ : 1};
    for (int64_t done = 0; done < sequences_.Rows(s);) {
      const int64_t token = sequences_.FirstPosition(s) + done;
      const int64_t slot = token % page_size_;
      const int64_t count = std::min(page_size_ - slot, sequences_.Rows(s) - done);
      const int64_t page = sequences_.Page(s, token / page_size_);
      CopyBlock(rows.At(sequences_.FirstRow(s) + done, 0),
                pages.Moved(((page * heads_ + head) * 2 + part) * page_size_ * size_).At(slot, 0),
                count, size_);
      done += count;
    }
  }

  Sequences sequences_;
  Dims strides_[2];
  int64_t heads_;
  int64_t page_size_;
  int64_t size_;
  int threads_;
};

}  // namespace

Prepared PrepareAppendPages(Problem& problem) {
  if (!problem.output().IsDense()) return Decline("pages with gaps");
  RequireContiguousRows(problem, 1);
  RequireContiguousRows(problem, 2);
  return problem.NewKernel<AppendPagesKernel>(problem);
}

}  // namespace tiercel::cpu
