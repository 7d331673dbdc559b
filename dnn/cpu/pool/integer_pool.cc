// The maximum of 8-bit integers over windows.

#include <algorithm>
#include <cstring>

#include "dnn/cpu/pool/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/window_shape.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kRun = 16;

// Flipping the top bit gives signed bytes the order of unsigned ones.
template <int kCount>
void KeepLarger(const uint8_t* __restrict x, uint8_t* __restrict y, uint8_t flip) {
  for (int i = 0; i < kCount; ++i) y[i] = std::max<uint8_t>(x[i] ^ flip, y[i] ^ flip) ^ flip;
}

class BytePool final : public CpuKernel {
 public:
  BytePool(const CpuDevice& device, const WindowShape& shape, DType type)
      : shape_(shape),
        lowest_(type == DType::kInt8 ? 0x80 : 0),
        threads_(device.ThreadsFor(static_cast<double>(shape.output_pixels() * shape.channels) *
                                   static_cast<double>(shape.taps()) / 8)) {}

  Status Run(const RunArgs& args) override {
    const int64_t channels = shape_.channels;
    auto* output = static_cast<uint8_t*>(args.outputs[0]);
    ParallelRanges(threads_, shape_.output_pixels(), [&](int64_t begin, int64_t end, int /*slot*/) {
      std::memset(output + begin * channels, lowest_, (end - begin) * channels);
      shape_.ForEachKernelRow(
          {begin, end - begin}, [&](Part run, int64_t column, int64_t, int64_t line) {
            if (line < 0) return;
            const uint8_t* input = static_cast<const uint8_t*>(args.inputs[0]) + line * channels;
            for (int64_t i = 0; i < run.size; ++i) {
              FoldKernelRow(input, column + i, output + (run.begin + i) * channels);
            }
          });
    });
    return {};
  }

 private:
  void FoldKernelRow(const uint8_t* input, int64_t column, uint8_t* y) const {
    const int64_t channels = shape_.channels;
    const uint8_t flip = lowest_;
    for (int64_t tap = 0; tap < shape_.x.kernel; ++tap) {
      const int64_t at = shape_.x.Position(column, tap);
      if (!shape_.x.Contains(at)) continue;
      const uint8_t* x = input + at * channels;
      int64_t i = 0;
      for (; i + kRun <= channels; i += kRun) KeepLarger<kRun>(x + i, y + i, flip);
      for (; i < channels; ++i) KeepLarger<1>(x + i, y + i, flip);
    }
  }

  WindowShape shape_;
  uint8_t lowest_;
  Parallelism threads_;
};

}  // namespace

Prepared PrepareIntegerPool(Problem& problem) {
  const DType type = problem.input(0).type;
  if (!IsByte(type) || problem.op<PoolOp>().kind != PoolKind::kMax) {
    return Decline("anything but the maximum of 8-bit integers");
  }
  if (const char* reason = WindowShape::WhyNotRank(problem)) return Decline(reason);
  RequireDense(problem, 0, type);
  return NewKernel<BytePool>(problem, CpuDevice::Of(problem), WindowShape::Of(problem), type);
}

}  // namespace tiercel::cpu
