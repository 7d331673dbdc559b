#include <numbers>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// Real [..., 1] or complex [..., 2] numbers, as complex ones.
Tensor AsComplex(Tensor x) { return x.KnownDim(-1) == 2 ? x : x.Pad(-1, 0, 2 - x.Dim(-1), 0); }

// Of signals [outer, N, inner, 2], the whole spectrum of `length` whose first half they are.
Tensor Mirrored(Tensor half, Tensor length) {
  const Tensor bin = half.emit().Iota(length);
  const Tensor mirrored = length < 2 * bin;
  const Tensor whole = half.Pad(1, 0, length / 2 + 1 - half.Dim(1), 0)
                           .Gather(1, Select(mirrored, length - bin, bin));
  return Select(mirrored.AlongAxis(1, 4) & Equal(Positions(whole, 3), 1), -whole, whole);
}

void Dft(Node& node) {
  Emitter& emit = node.emit();
  const Tensor x = node.Input(0);
  const bool inverse = node.Flag("inverse");
  const bool onesided = node.Flag("onesided");
  const Tensor given_axis =
      node.opset() < 20 ? emit.Number(kInt64, node.Int("axis", 1))
                        : OneElement(node.OptionalInput(2).value_or(emit.Number(kInt64, -2)));
  // The axis may be known only in the run, so the work is done on [outer, N, inner, 2].
  const Tensor dims = x.Shape().Slice(0, 0, -1);
  const Tensor axes = emit.List(Range(0, x.rank() - 1));
  const Tensor axis = axes.Gather(0, Select(given_axis < 0, given_axis + 1, given_axis));
  const auto product = [&](Tensor chosen) {
    return Select(chosen, dims, 1).Reduce(ReduceKind::kProduct, {0});
  };
  const Tensor size = dims.Gather(0, axis);
  Tensor signals = AsComplex(x).Reshape({product(axes < axis), size, product(axis < axes), 2});
  const bool real_result = inverse && onesided;
  const std::optional<Tensor> given_length = node.OptionalInput(1);
  const Tensor length = given_length  ? OneElement(*given_length).Cast(kInt64)
                        : real_result ? 2 * size - 2
                                      : size;
  if (real_result) {
    signals = Mirrored(signals, length);
  } else if (given_length) {
    signals = signals.Pad(1, 0, length - size, 0);
  }
  Tensor y = emit.Add(DftOp{inverse}, {signals.MoveAxis(1, 2)}).MoveAxis(2, 1);
  if (onesided) y = inverse ? y.Slice(3, 0, 1) : y.Slice(1, 0, length / 2 + 1);
  node.Output(y.Reshape({Select(Equal(axes, axis), y.Dim(1), dims), y.Dim(3)}));
}

void Stft(Node& node) {
  Emitter& emit = node.emit();
  // Some exporters leave out the last dimension of a real signal.
  const Tensor x = node.Input(0).rank() == 2 ? node.Input(0).Unsqueeze({2}) : node.Input(0);
  x.RequireShape("signals", {-1, -1, -1});
  const Tensor step = OneElement(node.Input(1)).Cast(kInt64);
  const std::optional<Tensor> window = node.OptionalInput(2);
  const std::optional<Tensor> given_length = node.OptionalInput(3);
  const Tensor length = given_length ? OneElement(*given_length).Cast(kInt64)
                        : window     ? window->Dim(0)
                                     : x.Dim(1);
  const Tensor starts = emit.Iota((x.Dim(1) - length) / step + 1) * step;
  Tensor frames = x.Gather(1, starts.Unsqueeze({1}) + emit.Iota(length));
  if (window) frames = frames * window->Reshape({length, 1});
  const Tensor y = emit.Add(DftOp(), {AsComplex(frames)});
  node.Output(node.Flag("onesided", true) ? y.Slice(2, 0, length / 2 + 1) : y);
}

// A sum of cosines with alternating signs.
void OutputWindow(Node& node, double a0, double a1, double a2) {
  const Tensor size = OneElement(node.Input(0)).Cast(kInt64);
  const Tensor period = (node.Flag("periodic", true) ? size : size - 1).Cast(kFloat64);
  const Tensor angle = node.emit().Iota(size).Cast(kFloat64) * (2 * std::numbers::pi) / period;
  const Tensor window = a0 - a1 * Apply(kCos, angle) + a2 * Apply(kCos, 2 * angle);
  node.Output(window.Cast(ToDType(node.Int("output_datatype", 1))));
}

void HammingWindow(Node& node) {
  if (node.opset() < 29) return OutputWindow(node, 25.0 / 46, 21.0 / 46, 0);
  OutputWindow(node, node.Float("alpha", 0.54f), node.Float("beta", 0.46f), 0);
}

void MelWeightMatrix(Node& node) {
  Emitter& emit = node.emit();
  const auto number = [&](int index, DType type) {
    return OneElement(node.Input(index)).Cast(type);
  };
  // Mels but for a constant factor, which cancels.
  const auto mels = [&](int index) { return Apply(kLog1p, number(index, kFloat64) / 700); };
  const Tensor count = number(0, kInt64) + 2;
  const Tensor step = (mels(4) - mels(3)) / count.Cast(kFloat64);
  const Tensor hertz = 700 * Apply(kExpm1, emit.Iota(count).Cast(kFloat64) * step + mels(3));
  const Tensor edges = Apply(kFloor, (number(1, kFloat64) + 1) * hertz / number(2, kFloat64));
  const Tensor low = edges.Slice(0, 0, -2);
  const Tensor peak = edges.Slice(0, 1, -1);
  const Tensor high = edges.Slice(0, 2, kEnd);
  const Tensor bin = emit.Iota(number(1, kInt64) / 2 + 1).Cast(kFloat64).Unsqueeze({1});
  const Tensor slope = Select(bin < peak, (bin - low) / (peak - low), (high - bin) / (high - peak));
  const Tensor weights = Select(Equal(bin, peak), 1, Select((low < bin) & (bin < high), slope, 0));
  node.Output(weights.Cast(ToDType(node.Int("output_datatype", 1))));
}

constexpr Operator kSignalOperators[] = {
    {"BlackmanWindow", [](Node& n) { OutputWindow(n, 0.42, 0.5, 0.08); }},
    {"DFT", Dft},
    {"HammingWindow", HammingWindow},
    {"HannWindow", [](Node& n) { OutputWindow(n, 0.5, 0.5, 0); }},
    {"MelWeightMatrix", MelWeightMatrix},
    {"STFT", Stft},
};

}  // namespace

Operators SignalOperators() { return kSignalOperators; }

}  // namespace tiercel::onnx
