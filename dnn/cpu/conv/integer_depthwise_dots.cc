// 8-bit depthwise convolution on the dot products of simd/integer_depthwise.h.

#include <algorithm>

#include "dnn/cpu/conv/algorithms.h"
#include "dnn/cpu/epilogue/integer_epilogue.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/operands.h"
#include "dnn/cpu/runtime/window_shape.h"
#include "dnn/cpu/simd/integer_gemm.h"

namespace tiercel::cpu {
namespace {

// Repays loading the weights and the epilogue's values for a vector of channels.
constexpr int64_t kMinPixels = 28;

class DepthwiseDots final : public CpuKernel {
 public:
  DepthwiseDots(const Problem& problem, const WindowShape& shape, IntegerDepthwise convolve,
                const IntegerDepthwiseArgs& common, const IntegerEpilogue& epilogue)
      : shape_(shape),
        convolve_(convolve),
        common_(common),
        epilogue_(epilogue),
        threads_(CpuDevice::Of(problem).ThreadsFor(
            static_cast<double>(shape.output_pixels() * shape.channels))),
        pixels_at_once_(std::max(epilogue.accumulators_at_once() / shape.channels, kMinPixels)),
        capacity_(RoundUp<int64_t>(pixels_at_once_ * shape.channels, kAlignment)),
        padding_(Reserve<uint8_t>(shape.x.input * shape.channels)),
        accumulators_(Reserve<int32_t>(capacity_, threads_)),
        registers_(Reserve<std::byte>(capacity_ * epilogue.rest().bytes_per_element(), threads_)) {}

  Status Run(const RunArgs& args) override {
    std::fill_n(padding_.In(args), shape_.x.input * shape_.channels, common_.padding);
    ScratchContents started(threads_);
    const int64_t pixels = shape_.output_pixels();
    const int64_t blocks = CeilDiv(pixels, pixels_at_once_);
    ParallelRanges(threads_, blocks, [&](int64_t begin, int64_t end, int slot) {
      const TileProgram::Registers registers = {registers_.In(args, slot), capacity_};
      if (started.Replace(slot, 1) != 1) epilogue_.rest().FillConstants(registers);
      for (int64_t index = begin; index < end; ++index) {
        const Part block = Part::Of(pixels, blocks, index);
        int32_t* accumulators = accumulators_.In(args, slot);
        Convolve(args, block, accumulators);
        epilogue_.Run(args, {accumulators, DType::kInt32, shape_.channels}, block.begin, block.size,
                      0, shape_.channels, registers);
      }
    });
    return {};
  }

 private:
  void Convolve(const RunArgs& args, Part pixels, int32_t* accumulators) const {
    const WindowAxis& y = shape_.y;
    IntegerDepthwiseArgs run = common_;
    int64_t line = pixels.begin / shape_.x.output;
    int64_t column = pixels.begin % shape_.x.output;
    for (int64_t done = 0; done < pixels.size; done += run.pixels, ++line, column = 0) {
      for (int64_t tap = 0; tap < y.kernel; ++tap) {
        const int64_t row = y.Position(line % y.output, tap);
        run.rows[tap] = padding_.In(args);
        if (!y.Contains(row)) continue;
        run.rows[tap] = static_cast<const uint8_t*>(args.inputs[0]) +
                        (line / y.output * y.input + row) * run.input_width * run.channels;
      }
      run.left = shape_.x.Position(column, 0);
      run.pixels = std::min(pixels.size - done, shape_.x.output - column);
      run.c = accumulators + done * shape_.channels;
      convolve_(run);
    }
  }

  WindowShape shape_;
  IntegerDepthwise convolve_;
  IntegerDepthwiseArgs common_;  // What is the same for all runs of pixels.
  IntegerEpilogue epilogue_;
  Parallelism threads_;
  int64_t pixels_at_once_;
  int64_t capacity_;
  Scratch<uint8_t> padding_;  // A row of it.
  Scratch<int32_t> accumulators_;
  Scratch<std::byte> registers_;
};

Result<const void*> PackWeights(Problem& problem, int64_t channels, int64_t side) {
  const int64_t words = CeilDiv<int64_t>(side, 4);
  const int64_t count = (side * words + 1) * channels;
  const auto pack = [&](const Constant& source, void* packed) {
    const auto* weight = static_cast<const int8_t*>(source.data);
    auto* columns = static_cast<uint32_t*>(packed);
    std::fill_n(columns, count, 0);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t tap = 0; tap < side * side; ++tap, ++weight) {
        const int64_t y = tap / side;
        columns[(tap % side * words + y / 4) * channels + channel] |=
            uint32_t{static_cast<uint8_t>(*weight)} << y % 4 * 8;
        columns[count - channels + channel] += *weight;
      }
    }
    return Status();
  };
  return problem.Pack(1, {"cpu.depthwise_dots", {channels}},
                      SaturatedSize(count * sizeof(uint32_t)), pack);
}

}  // namespace

Prepared PrepareDepthwiseDots(Problem& problem) {
  const IntegerGemm& gemm = CpuDevice::Of(problem).integer_gemm();
  if (gemm.find_depthwise == nullptr) return Decline("an instruction set without VNNI");
  if (const char* reason = IntegerEpilogue::WhyNot(problem)) return Decline(reason);
  if (const char* reason = WindowShape::WhyNotRank(problem)) return Decline(reason);
  const WindowShape shape = WindowShape::Of(problem);
  if (!shape.IsDepthwise() || !shape.IsPlanar() || shape.channels < gemm.lanes) {
    return Decline("anything but a planar depthwise filter of a vector of channels or more");
  }
  const IntegerDepthwise convolve = gemm.find_depthwise(shape.x.kernel, shape.x.stride);
  if (convolve == nullptr || shape.y.kernel != shape.x.kernel || shape.x.dilation != 1) {
    return Decline("a filter other than 3x3 or 5x5 at stride 1 or 2");
  }
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  const DType type = problem.input(0).type;
  RequireDense(problem, 0, type);
  TIERCEL_ASSIGN(const IntegerEpilogue epilogue, IntegerEpilogue::Compile(problem));
  TIERCEL_ASSIGN(const void* weights, PackWeights(problem, shape.channels, shape.x.kernel));
  const IntegerDepthwiseArgs common = {
      .input_width = shape.x.input,
      .channels = shape.channels,
      .padding = static_cast<uint8_t>(problem.op<ConvOp>().pad_value),
      .is_signed = type == DType::kInt8,
      .weights = static_cast<const int32_t*>(weights)};
  return NewKernel<DepthwiseDots>(problem, problem, shape, convolve, common, epilogue);
}

}  // namespace tiercel::cpu
