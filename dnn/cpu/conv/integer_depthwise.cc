// 8-bit depthwise convolution on the float32 microkernel. Its accumulators stay small enough to be
// exact. It serves the filters and processors that integer_depthwise_dots.cc does not.

#include <algorithm>

#include "dnn/cpu/conv/algorithms.h"
#include "dnn/cpu/conv/depthwise.h"
#include "dnn/cpu/conv/row_ring.h"
#include "dnn/cpu/epilogue/integer_epilogue.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

// Every partial sum then stays below 2^24.
constexpr int64_t kMaxTaps = 256;
// Repays loading the epilogue's values for a vector of channels.
constexpr int64_t kMinPixels = 14;

class DepthwiseInFloats final : public CpuKernel {
 public:
  // `weights` is [taps, channels], followed by each channel's sum over a window of padding.
  DepthwiseInFloats(const Problem& problem, const WindowShape& shape, const float* weights,
                    const IntegerEpilogue& epilogue)
      : simd_(CpuDevice::Of(problem).simd()),
        shape_(shape),
        weights_(weights),
        epilogue_(epilogue),
        // Less the padding's value, the padding is the zeros that the microkernel assumes.
        to_floats_{.scale = 1,
                   .zero = static_cast<float>(problem.op<ConvOp>().pad_value),
                   .is_signed = problem.input(0).type == DType::kInt8},
        threads_(CpuDevice::Of(problem).ThreadsFor(
            static_cast<double>(shape.output_pixels() * shape.channels) * 2)),
        pixels_at_once_(
            std::min(std::max(epilogue.accumulators_at_once() / shape.channels, kMinPixels),
                     shape.x.output)),
        capacity_(RoundUp<int64_t>(pixels_at_once_ * shape.channels, kAlignment)),
        ring_(Reserve<std::byte>(RowRing::Bytes(shape), threads_)),
        accumulators_(Reserve<float>(shape.x.output * shape.channels, threads_)),
        registers_(Reserve<std::byte>(capacity_ * epilogue.rest().bytes_per_element(), threads_)) {}

  Status Run(const RunArgs& args) override {
    ScratchContents started(threads_);
    ParallelRanges(threads_, shape_.batch * shape_.y.output,
                   [&](int64_t begin, int64_t end, int slot) {
                     if (started.Replace(slot, 1) != 1) {
                       RowRing(shape_, ring_.In(args, slot)).Clear();
                       epilogue_.rest().FillConstants({registers_.In(args, slot), capacity_});
                     }
                     for (int64_t line = begin; line < end; ++line) ComputeLine(args, line, slot);
                   });
    return {};
  }

 private:
  void ComputeLine(const RunArgs& args, int64_t line, int slot) const {
    const int64_t channels = shape_.channels;
    const int64_t row_size = shape_.x.input * channels;
    const RowRing ring(shape_, ring_.In(args, slot));
    const auto input_row = [&](int64_t row) {
      const int64_t input_line = line / shape_.y.output * shape_.y.input + row;
      return ring.Get(input_line, [&](float* floats) {
        simd_.dequantize(static_cast<const uint8_t*>(args.inputs[0]) + input_line * row_size,
                         floats, row_size, to_floats_);
      });
    };
    RegisterEpilogue start = kNoEpilogue;
    start.bias = weights_ + shape_.taps() * channels;
    float* accumulators = accumulators_.In(args, slot);
    DepthwiseLine(simd_, shape_, weights_, line, input_row, start, accumulators);
    for (int64_t pixel = 0; pixel < shape_.x.output; pixel += pixels_at_once_) {
      epilogue_.Run(args, {accumulators + pixel * channels, DType::kFloat32, channels},
                    line * shape_.x.output + pixel,
                    std::min(pixels_at_once_, shape_.x.output - pixel), 0, channels,
                    {registers_.In(args, slot), capacity_});
    }
  }

  const Microkernels& simd_;
  WindowShape shape_;
  const float* weights_;
  IntegerEpilogue epilogue_;
  Quantization to_floats_;
  Parallelism threads_;
  int64_t pixels_at_once_;
  int64_t capacity_;
  Scratch<std::byte> ring_;
  Scratch<float> accumulators_;
  Scratch<std::byte> registers_;
};

Result<const void*> PackWeights(Problem& problem, const WindowShape& shape) {
  const int64_t taps = shape.taps();
  const int64_t padding = problem.op<ConvOp>().pad_value;
  const auto pack = [&](const Constant& source, void* packed) {
    const auto* weights = static_cast<const int8_t*>(source.data);
    auto* floats = static_cast<float*>(packed);
    for (int64_t channel = 0; channel < shape.channels; ++channel) {
      int64_t sum = 0;
      for (int64_t tap = 0; tap < taps; ++tap) {
        floats[tap * shape.channels + channel] = weights[channel * taps + tap];
        sum += weights[channel * taps + tap] * padding;
      }
      floats[taps * shape.channels + channel] = static_cast<float>(sum);
    }
    return Status();
  };
  return problem.Pack(1, {"cpu.integer_depthwise", {shape.channels, padding}},
                      SaturatedSize((taps + 1) * shape.channels * sizeof(float)), pack);
}

}  // namespace

Prepared PrepareIntegerDepthwiseConv(Problem& problem) {
  if (const char* reason = IntegerEpilogue::WhyNot(problem)) return Decline(reason);
  if (const char* reason = WindowShape::WhyNotRank(problem)) return Decline(reason);
  const WindowShape shape = WindowShape::Of(problem);
  if (const char* reason = DepthwiseRows::WhyNot(shape)) return Decline(reason);
  if (shape.taps() > kMaxTaps) return Decline("a kernel of more than 256 taps");
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  RequireDense(problem, 0, problem.input(0).type);
  TIERCEL_ASSIGN(const IntegerEpilogue epilogue, IntegerEpilogue::Compile(problem));
  TIERCEL_ASSIGN(const void* weights, PackWeights(problem, shape));
  return NewKernel<DepthwiseInFloats>(problem, problem, shape, static_cast<const float*>(weights),
                                      epilogue);
}

}  // namespace tiercel::cpu
