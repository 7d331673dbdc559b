#include <bit>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// Any seed, 0 included, gives one that is not 0.
int64_t SeedFrom(double seed) { return std::bit_cast<int64_t>(seed) ^ 1; }

int64_t ReadSeed(Node& node) {
  const auto* seed = node.Find<float>("seed");
  return seed != nullptr ? SeedFrom(*seed) : 0;
}

Tensor Uniform(Tensor shape, DType type, int64_t seed) {
  return shape.emit().Add(RandomOp{type, false, seed}, {shape});
}

template <bool kNormal, bool kLike>
void Random(Node& node) {
  const Tensor shape = kLike ? node.Input(0).Shape() : node.emit().List(node.IntList("shape"));
  const DType type =
      ToDType(node.Int("dtype", static_cast<int>(kLike ? node.Input(0).type() : kFloat32)));
  const Tensor x = node.emit().Add(RandomOp{type, kNormal, ReadSeed(node)}, {shape});
  const double offset = node.Float(kNormal ? "mean" : "low", 0);
  node.Output(x * (kNormal ? node.Float("scale", 1) : node.Float("high", 1) - offset) + offset);
}

void Bernoulli(Node& node) {
  const Tensor p = Widened(node.Input(0));
  const DType type = ToDType(node.Int("dtype", static_cast<int>(node.Input(0).type())));
  node.Output((Uniform(p.Shape(), p.type(), ReadSeed(node)) < p).Cast(type));
}

void Multinomial(Node& node) {
  Emitter& emit = node.emit();
  const Tensor logits = node.Input(0).Cast(kFloat64);
  logits.RequireShape("logits", {-1, -1});
  const Tensor bounds = emit.Add(ScanOp(), {emit.Add(SoftmaxOp{1}, {logits}), emit.List({1})});
  const Tensor shape = emit.Join({logits.Dim(0), PositiveInt(node, "sample_size", 1)});
  const Tensor draws = Uniform(shape, kFloat64, ReadSeed(node)) * bounds.Slice(1, -1, kEnd);
  const Tensor passed = bounds.Slice(1, 0, -1).Unsqueeze({1}) <= draws.Unsqueeze({2});
  node.Output(
      passed.Cast(kInt32).Reduce(ReduceKind::kSum, {2}).Cast(ToDType(node.Int("dtype", 6))));
}

void Dropout(Node& node) {
  node.Ignore({"ratio", "is_test"});
  Emitter& emit = node.emit();
  const Tensor x = node.Input(0);
  const auto* seed = node.Find<int64_t>("seed");
  const Tensor given_ratio = node.OptionalInput(1).value_or(emit.Number(kFloat32, 0.5));
  const Tensor training = node.OptionalInput(2).value_or(emit.Number(kBool, 0));
  if (training.KnownInts() == Ints{0}) {
    node.Output(x);
    if (!node.Wants(1)) return;
    return node.Output(emit.Number(node.opset() < 10 ? x.type() : kBool, 1).Broadcast({x.Shape()}));
  }
  const Tensor ratio = Select(OneElement(training), OneElement(given_ratio).Cast(kFloat32), 0);
  const Tensor kept = ratio <= Uniform(x.Shape(), kFloat32,
                                       seed != nullptr ? SeedFrom(static_cast<double>(*seed)) : 0);
  // A cast back to float16 would overflow a value that the CPU otherwise carries on in float32.
  const Tensor wide = x.type() == kFloat16 ? x : Widened(x);
  node.Output(Select(kept, wide / (1 - ratio).Cast(wide.type()), 0).Cast(x.type()));
  node.Output(kept);
}

constexpr Operator kRandomOperators[] = {
    {"Bernoulli", Bernoulli},
    {"Dropout", Dropout},
    {"Multinomial", Multinomial},
    {"RandomNormal", Random<true, false>},
    {"RandomNormalLike", Random<true, true>},
    {"RandomUniform", Random<false, false>},
    {"RandomUniformLike", Random<false, true>},
};

}  // namespace

Operators RandomOperators() { return kRandomOperators; }

}  // namespace tiercel::onnx
