#include <cmath>

#include "dnn/core/interrupt.h"
#include "dnn/cpu/norm/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {
namespace {

class NormKernel final : public CpuKernel {
 public:
  NormKernel(const CpuDevice& device, const NormOp& op, const Dims& shape, int64_t row_stride)
      : simd_(device.simd()),
        op_(op),
        rows_(CountOf(shape, 0, op.axis)),
        length_(CountOf(shape, op.axis, shape.size())),
        row_stride_(row_stride),
        threads_(device.ThreadsFor(static_cast<double>(rows_ * length_))) {}

  Status Run(const RunArgs& args) override {
    const float* scale = args.inputs.size() > 1 ? FloatInput(args, 1) : nullptr;
    const float* bias = args.inputs.size() > 2 ? FloatInput(args, 2) : nullptr;
    ParallelRanges(threads_, rows_, [&](int64_t begin, int64_t end, int /*slot*/) {
      for (int64_t row = begin; row < end; ++row) {
        const float* x = FloatInput(args, 0) + row * row_stride_;
        float* y = FloatOutput(args) + row * length_;
        if (!simd_.norm(x, scale, bias, y, length_, op_.epsilon, op_.center)) {
          RedoWide(x, scale, bias, y);
        }
      }
    });
    return {};
  }

 private:
  bool GoesOn(int64_t index) const {
    constexpr int64_t kPiece = 1 << 12;
    return index < length_ && (index % kPiece != 0 || !Interrupted(kPiece));
  }

  // A row's sums may overflow or underflow float32, though its results would fit.
  void RedoWide(const float* x, const float* scale, const float* bias, float* y) const {
    const auto count = static_cast<double>(length_);
    double mean = 0;
    for (int64_t i = 0; op_.center && GoesOn(i); ++i) mean += x[i];
    mean /= count;
    double squares = 0;
    for (int64_t i = 0; GoesOn(i); ++i) squares += (x[i] - mean) * (x[i] - mean);
    const double deviation = std::sqrt(squares / count + op_.epsilon);
    for (int64_t i = 0; GoesOn(i); ++i) {
      const double normal = (x[i] - mean) / deviation;
      y[i] = static_cast<float>(normal * (scale != nullptr ? scale[i] : 1) +
                                (bias != nullptr ? bias[i] : 0));
    }
  }

  const Microkernels& simd_;
  NormOp op_;
  int64_t rows_;
  int64_t length_;
  int64_t row_stride_;
  Parallelism threads_;
};

}  // namespace

Prepared PrepareNorm(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  const NormOp& op = problem.op<NormOp>();
  const Dims& shape = RequireFloatOutput(problem).shape;
  for (int i = 1; i < problem.input_count(); ++i) RequireDense(problem, i);
  const int64_t row_stride = op.axis == shape.size() - 1
                                 ? RequireMatrix(problem, 0)
                                 : CountOf(RequireDense(problem, 0).shape, op.axis, shape.size());
  return NewKernel<NormKernel>(problem, CpuDevice::Of(problem), op, shape, row_stride);
}

}  // namespace tiercel::cpu
