#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

void Constant(Node& node) {
  Emitter& emit = node.emit();
  for (const char* name : {"value", "sparse_value"}) {
    if (const auto* x = node.Find<SourceTensor>(name)) return node.Output(Binding(emit, *x));
  }
  if (const auto* x = node.Find<float>("value_float"))
    return node.Output(emit.Number(kFloat32, *x));
  if (const auto* x = node.Find<int64_t>("value_int")) return node.Output(emit.Number(kInt64, *x));
  if (const auto* x = node.Find<Ints>("value_ints")) return node.Output(emit.List(*x));
  if (const auto* x = node.Find<std::vector<float>>("value_floats"))
    return node.Output(emit.Reals(*x));
  if (const auto* x = node.Find<std::string>("value_string"))
    return node.Output(Strings(emit, {}, {*x}));
  if (const auto* x = node.Find<std::vector<std::string>>("value_strings"))
    return node.Output(Strings(emit, {std::ssize(*x)}, *x));
  Invalid("expected a value, found none");
}

void ConstantOfShape(Node& node) {
  const auto* value = node.Find<SourceTensor>("value");
  const Tensor fill =
      value != nullptr ? Binding(node.emit(), *value).tensor() : node.emit().Number(kFloat32, 0);
  if (value != nullptr && ElementCount(value->shape) != 1) {
    Invalid("expected one value to fill with, found %s", fill.Describe().c_str());
  }
  const Tensor scalar = node.emit().Constant(fill.type(), {}, fill.value()->bytes());
  node.Output(node.emit().Add(BroadcastOp(), {scalar, node.Input(0)}));
}

void RangeOf(Node& node) {
  node.Ignore({"stash_type"});
  const DType type = node.Input(0).type();
  const auto read = [&](int index) {
    return OneElement(node.Input(index)).Cast(IsFloat(type) ? kFloat64 : kInt64);
  };
  const Tensor start = read(0);
  const Tensor delta = read(2);
  const bool from_zero = start.KnownInts() == Ints{0};
  const bool by_one = delta.KnownInts() == Ints{1};
  const Tensor span = from_zero ? read(1) : read(1) - start;
  const Tensor count = IsFloat(type) ? Apply(kCeil, span / delta).Cast(kInt64)
                       : by_one      ? span
                                     : (span + delta - Apply(kSign, delta)) / delta;
  Tensor values = node.emit().Iota(count).Cast(start.type());
  if (!by_one) values = values * delta;
  node.Output((from_zero ? values : values + start).Cast(type));
}

void EyeLike(Node& node) {
  const Tensor x = node.Input(0);
  x.RequireShape("a matrix", {-1, -1});
  const DType type = ToDType(node.Int("dtype", static_cast<int>(x.type())));
  node.Output(Equal(Positions(x, 0) + node.Int("k", 0), Positions(x, 1)).Cast(type));
}

void OneHot(Node& node) {
  const Tensor depth = OneElement(node.Input(1)).Cast(kInt64);
  const Tensor values = node.Input(2);
  values.RequireShape("an off and an on value", {2});
  const int64_t axis = node.Int("axis", -1);
  Tensor indices = node.Input(0).Cast(kInt64).Unsqueeze({axis});
  if (node.opset() >= 11) indices = Select(indices < 0, indices + depth, indices);
  const Tensor classes = node.emit().Iota(depth).AlongAxis(indices.Axis(axis), indices.rank());
  node.Output(Select(Equal(indices, classes), values.Gather(0, 1), values.Gather(0, 0)));
}

constexpr Operator kGeneratorOperators[] = {
    {"Constant", Constant}, {"ConstantOfShape", ConstantOfShape},
    {"EyeLike", EyeLike},   {"OneHot", OneHot},
    {"Range", RangeOf},
};

}  // namespace

Operators GeneratorOperators() { return kGeneratorOperators; }

}  // namespace tiercel::onnx
