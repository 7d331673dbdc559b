// Sums of integers over their last dimensions, such as the row sums that a weight's zero point
// needs.

#include <algorithm>
#include <numeric>

#include "dnn/cpu/reduce/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {
namespace {

// Unsigned arithmetic wraps.
template <class Bits>
class RowSums final : public CpuKernel {
 public:
  RowSums(const CpuDevice& device, int64_t rows, int64_t length)
      : rows_(rows),
        length_(length),
        threads_(device.ThreadsFor(static_cast<double>(rows * length))) {}

  Status Run(const RunArgs& args) override {
    ParallelRanges(threads_, rows_, [&](int64_t begin, int64_t end, int /*slot*/) {
      for (int64_t row = begin; row < end; ++row) {
        const Bits* x = static_cast<const Bits*>(args.inputs[0]) + row * length_;
        static_cast<Bits*>(args.outputs[0])[row] = std::reduce(x, x + length_);
      }
    });
    return {};
  }

 private:
  int64_t rows_;
  int64_t length_;
  Parallelism threads_;
};

}  // namespace

Prepared PrepareIntegerSum(Problem& problem) {
  const DType type = problem.input(0).type;
  if (problem.op<ReduceOp>().kind != ReduceKind::kSum || !IsInteger(type) || SizeOf(type) < 4) {
    return Decline("anything but a sum of 32-bit or 64-bit integers");
  }
  const TensorDesc& x = RequireDense(problem, 0, type);
  const std::span<const int64_t> axes = problem.inputs()[1].host_values;
  const auto is_leading = [&](int64_t axis) {
    return (axis < 0 ? -axis : x.rank() - axis) > std::ssize(axes);
  };
  if (std::ranges::any_of(axes, is_leading)) return Decline("dimensions other than the last");
  const int64_t rows = problem.output().elements();
  const CpuDevice& device = CpuDevice::Of(problem);
  if (SizeOf(type) == 4)
    return NewKernel<RowSums<uint32_t>>(problem, device, rows, x.elements() / rows);
  return NewKernel<RowSums<uint64_t>>(problem, device, rows, x.elements() / rows);
}

}  // namespace tiercel::cpu
