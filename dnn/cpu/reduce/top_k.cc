// TopK with a heap of the best k so far, whose worst turns most elements away in one comparison.

#include <algorithm>

#include "dnn/cpu/reduce/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/float_order.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {
namespace {

class TopKKernel final : public CpuKernel {
 public:
  TopKKernel(const CpuDevice& device, const TopKOp& op, const TensorDesc& x, const Dims& y)
      : lines_(x),
        length_(x.shape[op.axis]),
        stride_(x.strides[op.axis]),
        k_(y[op.axis]),
        inner_(CountOf(y, op.axis + 1, y.size())),
        flip_(op.smallest ? 0 : UINT32_MAX),
        threads_(device.ThreadsFor(2 * static_cast<double>(x.elements()))),
        heap_(Reserve<uint64_t>(k_, threads_)) {
    lines_.shape[op.axis] = 1;
  }

  Status Run(const RunArgs& args) override {
    ParallelRanges(threads_, lines_.elements(), [&](int64_t begin, int64_t end, int slot) {
      uint64_t* best = heap_.In(args, slot);
      for (int64_t line = begin; line < end; ++line) {
        const float* x = FloatInput(args, 0) + OffsetOf(lines_, lines_.rank(), line);
        Select(x, best);
        const int64_t first = line / inner_ * k_ * inner_ + line % inner_;
        for (int64_t i = 0; i < k_; ++i) {
          const int64_t position = static_cast<uint32_t>(best[i]);
          FloatOutput(args)[first + i * inner_] = x[position * stride_];
          static_cast<int64_t*>(args.outputs[1])[first + i * inner_] = position;
        }
      }
    });
    return {};
  }

 private:
  // Gives ranks in ascending order. A rank's lower half is the position, which breaks ties.
  void Select(const float* x, uint64_t* best) const {
    const auto rank = [x, stride = stride_, flip = flip_](int64_t i) {
      return uint64_t{OrderOf(x[i * stride]) ^ flip} << 32 | i;
    };
    const int64_t k = k_;
    for (int64_t i = 0; i < k; ++i) best[i] = rank(i);
    if (k == 1) {
      uint64_t least = best[0];
      for (int64_t i = 1; i < length_; ++i) least = std::min(least, rank(i));
      best[0] = least;
      return;
    }
    std::make_heap(best, best + k);
    for (int64_t i = k, length = length_; i < length; ++i) {
      if (rank(i) > best[0]) continue;
      if (Interrupted(1)) return;
      std::pop_heap(best, best + k);
      best[k - 1] = rank(i);
      std::push_heap(best, best + k);
    }
    for (int64_t size = k; size > 1 && !Interrupted(1); --size) std::pop_heap(best, best + size);
  }

  TensorDesc lines_;  // Has an element for the start of each.
  int64_t length_;
  int64_t stride_;
  int64_t k_;
  int64_t inner_;
  uint32_t flip_;
  Parallelism threads_;
  Scratch<uint64_t> heap_;
};

}  // namespace

Prepared PrepareTopK(Problem& problem) {
  const TopKOp& op = problem.op<TopKOp>();
  const TensorDesc& x = problem.input(0);
  if (x.type != DType::kFloat32 || problem.output().type != DType::kFloat32) {
    return Decline("types other than float32");
  }
  if (x.shape[op.axis] > UINT32_MAX) return Decline("an axis of 2^32 or more elements");
  return NewKernel<TopKKernel>(problem, CpuDevice::Of(problem), op, x, problem.output().shape);
}

}  // namespace tiercel::cpu
