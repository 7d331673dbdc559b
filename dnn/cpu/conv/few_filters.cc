// Convolution with so few filters that a GEMM would leave most of each vector empty, as in the last
// layer of a network that makes an image or a sound. Here the vectors run along the channels.

#include <algorithm>

#include "dnn/cpu/conv/algorithms.h"
#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/window_shape.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kPixelsAtOnce = 64;
// Beyond this, a task would delay an interrupt. The direct kernel cuts K into blocks.
constexpr int64_t kLongestDot = 1 << 15;

// For one pixel. Summing a vector's lanes takes about five.
double Cycles(const WindowShape& shape, int lanes) {
  const int64_t vectors = shape.taps() * CeilDiv<int64_t>(shape.channels, lanes);
  return static_cast<double>(shape.filters) * (static_cast<double>(vectors) / 2 + 5);
}

class FewFilters final : public CpuKernel {
 public:
  FewFilters(const CpuDevice& device, const WindowShape& shape, int64_t pixel_stride,
             const FusedEpilogue& epilogue)
      : simd_(device.simd()),
        shape_(shape),
        pixel_stride_(pixel_stride),
        epilogue_(epilogue),
        threads_(device.ThreadsFor(static_cast<double>(shape.output_pixels()) *
                                   Cycles(shape, simd_.lanes))),
        zeros_(Reserve<float>(shape.channels)),
        table_(Reserve<const float*>(kPixelsAtOnce * shape.taps(), threads_)) {}

  Status Run(const RunArgs& args) override {
    std::fill_n(zeros_.In(args), shape_.channels, 0.0f);
    const int64_t parts = CeilDiv(shape_.output_pixels(), kPixelsAtOnce);
    ParallelFor(threads_, parts, [&](int64_t part, int slot) {
      const Part pixels = Part::Of(shape_.output_pixels(), parts, part, kPixelsAtOnce);
      FillPixelTable(shape_, FloatInput(args, 0), pixel_stride_, zeros_.In(args), pixels,
                     table_.In(args, slot));
      float* y = FloatOutput(args) + pixels.begin * shape_.filters;
      simd_.dot_taps({.rows = pixels.size,
                      .columns = shape_.filters,
                      .taps = shape_.taps(),
                      .k_size = shape_.channels,
                      .a_table = table_.In(args, slot),
                      .a_stride = shape_.taps(),
                      .b = FloatInput(args, 1),
                      .c = y,
                      .c_stride = shape_.filters,
                      .epilogue = epilogue_.InRegisters(args, pixels.begin, 0)});
      epilogue_.Complete(args, pixels, {0, shape_.filters}, y, shape_.filters);
    });
    return {};
  }

 private:
  const Microkernels& simd_;
  WindowShape shape_;
  int64_t pixel_stride_;
  FusedEpilogue epilogue_;
  int threads_;
  Scratch<float> zeros_;
  Scratch<const float*> table_;
};

}  // namespace

Prepared PrepareFewFiltersConv(Problem& problem) {
  if (const char* reason = WindowShape::WhyNot(problem)) return Decline(reason);
  const CpuDevice& device = CpuDevice::Of(problem);
  const WindowShape shape = WindowShape::Of(problem);
  const int64_t k_size = shape.taps() * shape.channels;
  // A GEMM of one vector takes over half a cycle for each term.
  if (shape.groups != 1 || k_size > kLongestDot ||
      3 * Cycles(shape, device.simd().lanes) > static_cast<double>(k_size)) {
    return Decline("groups, many filters or few channels");
  }
  if (problem.precision() != Precision::kFp32) return Decline("a lowered precision");
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);
  RequireDense(problem, 1);
  return NewKernel<FewFilters>(problem, device, shape, RequireMatrix(problem, 0), *epilogue);
}

}  // namespace tiercel::cpu
