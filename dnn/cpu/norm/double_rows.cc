// Softmax and Norm in float64, as passes of the typed loops over each row.

#include <algorithm>
#include <cmath>

#include "dnn/cpu/norm/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/strided_copy.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/typed_kernels.h"

namespace tiercel::cpu {
namespace {

constexpr DType kType = DType::kFloat64;
// A row is not interrupted, and takes twice its size in scratch memory.
constexpr int64_t kLongestRow = 1 << 20;

// Over the middle dimension of [outer, length, inner].
class DoubleRowsKernel final : public CpuKernel {
 public:
  DoubleRowsKernel(const CpuDevice& device, const Op& op, const Dims& shape, int begin, int end)
      : op_(op),
        sum_(device.simd().typed->fold(ReduceKind::kSum, kType)),
        top_(device.simd().typed->fold(ReduceKind::kMax, kType)),
        multiply_(device.simd().typed->instruction(Opcode::kMul, kType)),
        exp_(device.simd().typed->instruction(Opcode::kExp, kType)),
        length_(CountOf(shape, begin, end)),
        inner_(CountOf(shape, end, shape.size())),
        rows_(ElementCount(shape) / length_),
        threads_(device.ThreadsFor(8 * static_cast<double>(ElementCount(shape)))),
        scratch_(Reserve<double>(2 * length_, threads_)) {}

  Status Run(const RunArgs& args) override {
    ParallelRanges(threads_, rows_, [&](int64_t begin, int64_t end, int slot) {
      const std::span<double> row(scratch_.In(args, slot), length_);
      for (int64_t i = begin; i < end; ++i) {
        const int64_t first = i / inner_ * length_ * inner_ + i % inner_;
        CopyBlock(Source{args.inputs[0], kType, 0, inner_}.Moved(first), {row.data(), kType, 0}, 1,
                  length_);
        if (const auto* softmax = std::get_if<SoftmaxOp>(&op_)) {
          Softmax(softmax->log, row, row.data() + length_);
        } else {
          Normalize(args, row, row.data() + length_);
        }
        CopyBlock({row.data(), kType, 0}, Target{args.outputs[0], kType, 0, inner_}.Moved(first), 1,
                  length_);
      }
    });
    return {};
  }

 private:
  double Fold(const FoldLoops& fold, const double* x) const {
    double total = 0;
    fold.lines(x, 1, length_, &total);
    return total;
  }

  void Softmax(bool log, std::span<double> row, double* powers) const {
    const double top = Fold(top_, row.data());
    for (double& value : row) value -= top;
    exp_(row.data(), nullptr, nullptr, powers, length_);
    if (!log) {
      const double factor = 1 / Fold(sum_, powers);
      for (int64_t i = 0; i < length_; ++i) row[i] = powers[i] * factor;
      return;
    }
    // One maximum stays out of the sum, since a sum of 1 and a little would round to 1.
    if (const auto at = std::ranges::find(row, 0.0); at != row.end()) powers[at - row.begin()] = 0;
    const double offset = std::log1p(Fold(sum_, powers));
    for (double& value : row) value -= offset;
  }

  void Normalize(const RunArgs& args, std::span<double> row, double* squares) const {
    const NormOp& op = *std::get_if<NormOp>(&op_);
    const auto count = static_cast<double>(length_);
    const double mean = op.center ? Fold(sum_, row.data()) / count : 0;
    for (double& value : row) value -= mean;
    multiply_(row.data(), row.data(), nullptr, squares, length_);
    const double factor = 1 / std::sqrt(Fold(sum_, squares) / count + op.epsilon);
    for (double& value : row) value *= factor;
    if (args.inputs.size() > 1) multiply_(row.data(), args.inputs[1], nullptr, row.data(), length_);
    if (args.inputs.size() > 2)
      sum_.pairs(row.data(), args.inputs[2], nullptr, row.data(), length_);
  }

  Op op_;
  FoldLoops sum_;
  FoldLoops top_;
  ElementLoop multiply_;
  ElementLoop exp_;
  int64_t length_;
  int64_t inner_;
  int64_t rows_;
  Parallelism threads_;
  Scratch<double> scratch_;
};

}  // namespace

Prepared PrepareDoubleRows(Problem& problem) {
  const CpuDevice& device = CpuDevice::Of(problem);
  if (problem.output().type != kType) return Decline("types other than float64");
  if (device.simd().typed->instruction(Opcode::kExp, kType) == nullptr) {
    return Decline("a type that this build has no loops for");
  }
  const Dims& shape = problem.output().shape;
  const auto* softmax = std::get_if<SoftmaxOp>(&problem.op());
  const int axis = softmax != nullptr ? softmax->axis : problem.op<NormOp>().axis;
  const int end = softmax != nullptr ? axis + 1 : shape.size();
  if (CountOf(shape, axis, end) > kLongestRow) return Decline("a very long row");
  for (int i = 0; i < problem.input_count(); ++i) RequireDense(problem, i, kType);
  return NewKernel<DoubleRowsKernel>(problem, device, problem.op(), shape, axis, end);
}

}  // namespace tiercel::cpu
