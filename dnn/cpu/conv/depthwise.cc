#include "dnn/cpu/conv/depthwise.h"

#include "dnn/cpu/conv/algorithms.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

constexpr int kMaxKernelHeight = 64;

class DepthwiseConv final : public CpuKernel {
 public:
  DepthwiseConv(const CpuDevice& device, const DepthwiseRows& rows)
      : rows_(rows),
        // Loading takes about as long again as multiplying.
        threads_(device.ThreadsFor(
            2 * device.GemmCycles(static_cast<double>(rows.shape.output_pixels()) *
                                  static_cast<double>(rows.shape.taps() * rows.shape.channels)))),
        packed_(Reserve<float>(rows.weights.scratch_floats())) {}

  Status Run(const RunArgs& args) override {
    const WindowShape& shape = rows_.shape;
    const float* weights = rows_.weights.Get(args, packed_.In(args));
    const int64_t row_floats = shape.x.input * shape.channels;
    ParallelRanges(threads_, shape.batch * shape.y.output, [&](int64_t begin, int64_t end, int) {
      for (int64_t line = begin; line < end; ++line) {
        const float* image =
            FloatInput(args, 0) + line / shape.y.output * shape.y.input * row_floats;
        rows_.Compute(
            args, weights, line, [&](int64_t row) { return image + row * row_floats; },
            FloatOutput(args) + line * shape.x.output * shape.channels);
      }
    });
    return {};
  }

 private:
  DepthwiseRows rows_;
  Parallelism threads_;
  Scratch<float> packed_;
};

}  // namespace

const char* DepthwiseRows::WhyNot(const WindowShape& shape) {
  if (!shape.IsDepthwise()) return "groups of several channels or filters";
  if (!shape.IsPlanar()) return "three spatial dimensions";
  return shape.y.kernel > kMaxKernelHeight ? "a kernel height above 64" : nullptr;
}

void DepthwiseLine(const Microkernels& simd, const WindowShape& shape, const float* weights,
                   int64_t line, FunctionRef<const float*(int64_t)> input_row,
                   const RegisterEpilogue& epilogue, float* output) {
  const int64_t row = line % shape.y.output;
  const Part taps = shape.y.TapsInside(row);
  const float* input_rows[kMaxKernelHeight];
  for (int64_t i = 0; i < taps.size; ++i) {
    input_rows[i] = input_row(shape.y.Position(row, taps.begin + i));
  }
  DepthwiseArgs args = {.input_rows = input_rows,
                        .weights = weights + taps.begin * shape.x.kernel * shape.channels,
                        .output = output,
                        .channels = shape.channels,
                        .input_width = shape.x.input,
                        .output_width = shape.x.output,
                        .kernel_height = taps.size,
                        .kernel_width = shape.x.kernel,
                        .stride = shape.x.stride,
                        .dilation = shape.x.dilation,
                        .pad = shape.x.pad,
                        .epilogue = epilogue};
  const int64_t piece = shape.PixelsBetweenInterrupts();
  for (int64_t left = shape.x.output; left > piece; left -= piece) {
    args.output_width = piece;
    simd.depthwise(args);
    if (Interrupted()) return;
    args.output_width = left - piece;
    args.output += piece * shape.channels;
    args.pad -= piece * shape.x.stride;
    if (epilogue.residual != nullptr) {
      args.epilogue.residual += piece * epilogue.residual_stride;
    }
  }
  simd.depthwise(args);
}

void DepthwiseRows::Compute(const RunArgs& args, const float* packed, int64_t line,
                            FunctionRef<const float*(int64_t)> input_row, float* output) const {
  const Part pixels = {line * shape.x.output, shape.x.output};
  DepthwiseLine(simd, shape, packed, line, input_row, epilogue.InRegisters(args, pixels.begin, 0),
                output);
  epilogue.Complete(args, pixels, {0, shape.channels}, output, shape.channels);
}

Prepared PrepareDepthwiseConv(Problem& problem) {
  if (const char* reason = WindowShape::WhyNot(problem)) return Decline(reason);
  const WindowShape shape = WindowShape::Of(problem);
  if (const char* reason = DepthwiseRows::WhyNot(shape)) return Decline(reason);
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);
  RequireDense(problem, 0);
  const CpuDevice& device = CpuDevice::Of(problem);
  TIERCEL_ASSIGN(const DepthwiseWeights weights, DepthwiseWeights::Prepare(problem, shape));
  return NewKernel<DepthwiseConv>(problem, device,
                                  DepthwiseRows{device.simd(), shape, weights, *epilogue});
}

}  // namespace tiercel::cpu
