#include "dnn/core/elements.h"
#include "dnn/vulkan/conv/algorithms.h"
#include "dnn/vulkan/shader/math.h"
#include "dnn/vulkan/shader/program.h"
#include "dnn/vulkan/shader/window.h"

// Windows that keep channels apart. A thread has one pixel, and up to four of its channels.

namespace tiercel::vulkan {
namespace {

using Sums = InlineVector<Variable, 4>;

Sums Start(Shader& shader, int count, const Value& initial) {
  Sums sums;
  while (sums.size() < count) sums.push_back({shader, initial});
  return sums;
}

// The elements at a tap, or `padding`.
Pack LoadTap(Shader& shader, const SlidingWindow::Tap& tap, const Value& channel, int width,
             const Value& padding) {
  const Value offset =
      tap.offset + channel * shader.Number(shader.problem().input(0).strides.back());
  // A load that does not branch can be issued with the next ones.
  Pack values = shader.Input(0).Load(Select(tap.inside, offset, 0), width);
  for (Value& value : values) value = Select(tap.inside, value, padding);
  return values;
}

int WidthFor(const Problem& problem) {
  return gpu::HasPacks(problem.input(0), problem.inputs()[0].alignment, 4) &&
                 gpu::HasPacks(problem.output(), problem.outputs()[0].alignment, 4)
             ? 4
             : 1;
}

}  // namespace

Prepared PrepareDepthwise(Problem& problem) {
  const ConvOp& op = problem.op<ConvOp>();
  const TensorDesc& x = problem.input(0);
  const TensorDesc& w = problem.input(1);
  const TensorDesc& y = problem.output();
  const int64_t channels = y.shape.back();
  if (op.groups != channels || w.shape.back() != 1) return Decline("filters that mix channels");
  if (!IsFloat(x.type) && !IsByte(x.type)) return Decline("wide integers");
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  const WindowGeometry geometry = ResolveWindow(op, x.shape, w.shape, y.shape);
  if (!SlidingWindow::Fits(geometry)) return Decline("such a window");
  const int64_t taps = w.elements() / channels;
  const int width = WidthFor(problem);
  const DType type = w.type;

  Shader shader(problem, 128);
  const Results results(shader);
  const SlidingWindow window(shader, geometry, x);
  shader.ForEach(y.elements() / width, (64 + 8 * taps) * y.elements(), [&](Value item) {
    const Value pixel = shader.Quotient(item, channels / width);
    const Value channel = item * width - pixel * shader.Number(channels);
    const Pack corner = window.Corner(pixel);
    const Sums sums = Start(shader, width, IsFloat(type) ? Value(0.0) : Value(0));
    window.ForTaps([&](Value tap) {
      const Pack values = LoadTap(shader, window.TapOf(corner, tap), channel, width, op.pad_value);
      const Pack weights =
          shader.Packed(type, w.elements()).Load(tap * shader.Number(channels) + channel, width);
      for (int i = 0; i < width; ++i) {
        sums[i].Set(IsFloat(type) ? Fma(values[i], weights[i], sums[i])
                                  : values[i] * weights[i] + sums[i]);
      }
    });
    Pack totals;
    for (const Variable& sum : sums) totals.push_back(sum);
    results.Store(pixel, channel, totals);
  });

  const auto transpose = [&](const Constant& source, void* packed) {
    for (int64_t i = 0; i < source.elements; ++i) {
      StoreScalar(packed, type, i % taps * channels + i / taps,
                  LoadScalar(source.data, source.type, i));
    }
    return Status();
  };
  const auto pack = [&] {
    return problem.Pack(1, {"vulkan.taps", {static_cast<int64_t>(type), taps}}, w.dense_bytes(),
                        transpose);
  };
  const PackWeights packer = pack;
  return MakeKernel({&shader}, &packer);
}

Prepared PreparePool(Problem& problem) {
  const PoolOp& op = problem.op<PoolOp>();
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output();
  const bool average = op.kind == PoolKind::kAverage;
  if (!IsFloat(x.type) && (average || !IsByte(x.type))) return Decline("this type");
  const WindowGeometry geometry = ResolveWindow(op, x.shape, y.shape);
  if (!SlidingWindow::Fits(geometry)) return Decline("such a window");
  const int64_t taps = ElementCount(geometry.kernel);
  const int width = WidthFor(problem);
  // A power of two, so that a sum of large numbers cannot overflow.
  const double share = 1.0 / static_cast<double>(std::bit_ceil(static_cast<uint64_t>(taps)));
  const Value nothing = average           ? Value(0.0)
                        : IsFloat(x.type) ? Value(-kInfinity)
                                          : Value(static_cast<int>(LowestQuantized(x.type)));

  Shader shader(problem, 128);
  const SlidingWindow window(shader, geometry, x);
  shader.ForEach(y.elements() / width, (64 + 8 * taps) * y.elements(), [&](Value item) {
    const Value pixel = shader.Quotient(item, y.shape.back() / width);
    const Value channel = item * width - pixel * shader.Number(y.shape.back());
    const Pack corner = window.Corner(pixel);
    const Sums sums = Start(shader, width, nothing);
    const Variable counted(shader, 0.0);
    window.ForTaps([&](Value number) {
      const SlidingWindow::Tap tap = window.TapOf(corner, number);
      const Pack values = LoadTap(shader, tap, channel, width, nothing);
      for (int i = 0; i < width; ++i) {
        sums[i].Set(average ? Fma(values[i], share, sums[i])
                            : Compute(Opcode::kMax, x.type, sums[i], values[i]));
      }
      counted.Set(counted + Select(op.count_padding ? tap.within_padding : tap.inside, share, 0.0));
    });
    Pack totals;
    for (const Variable& sum : sums) totals.push_back(average ? Divide(sum, counted) : sum);
    shader.Output().Store(item * width, totals);
  });
  return MakeKernel({&shader});
}

}  // namespace tiercel::vulkan
