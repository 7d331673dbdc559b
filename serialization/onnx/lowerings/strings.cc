#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

Tensor Text(TextFunction function, const Tensors& inputs) {
  return inputs[0].emit().Add(TextOp{function}, inputs);
}

void StringConcat(Node& node) {
  const Tensor a = node.Input(0);
  const Tensor b = node.Input(1);
  if (b.type() != kString) Invalid("expected strings, found %s", b.Describe().c_str());
  node.Output(Text(TextFunction::kConcat, {a.Broadcast({b.Shape()}), b.Broadcast({a.Shape()})}));
}

void StringSplit(Node& node) {
  Emitter& emit = node.emit();
  const auto* delimiter = node.Find<std::string>("delimiter");
  const Tensors inputs = {node.Input(0),
                          Strings(emit, {}, {delimiter != nullptr ? *delimiter : ""}),
                          emit.Number(kInt64, node.Int("maxsplit", -1))};
  for (const Tensor& output : emit.AddNode(TextOp{TextFunction::kSplit}, inputs))
    node.Output(output);
}

Tensor WithoutWords(Tensor words, Tensor unwanted, bool case_sensitive) {
  Emitter& emit = words.emit();
  const auto folded = [&](Tensor x) {
    return case_sensitive ? x : Text(TextFunction::kLower, {x});
  };
  const Tensor hits = Equal(folded(words).Unsqueeze({1}), folded(unwanted)).Cast(kInt64);
  const Tensors found = emit.AddNode(NonZeroOp(), {Equal(hits.Reduce(ReduceKind::kSum, {1}), 0)});
  const Tensor kept = words.Gather(0, found[0].Slice(1, 0, found[1]).Squeeze({0}));
  // If no word is left, the result is one empty string.
  return Concat(0, {kept, Strings(emit, {1}, {""})}).Slice(0, 0, Max(found[1], 1));
}

void StringNormalizer(Node& node) {
  node.Ignore({"locale"});
  const Tensor x = node.Input(0);
  x.RequireShape("the words", x.rank() == 1 ? Ints{-1} : Ints{1, -1});
  Tensor words = x.Reshape({x.Dim(-1)});
  const bool case_sensitive = node.Flag("is_case_sensitive");
  if (const auto* stop = node.Find<std::vector<std::string>>("stopwords")) {
    words = WithoutWords(words, Strings(node.emit(), {std::ssize(*stop)}, *stop), case_sensitive);
  }
  const std::string_view change = node.Choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  if (change != "NONE")
    words = Text(change == "LOWER" ? TextFunction::kLower : TextFunction::kUpper, {words});
  node.Output(x.rank() == 1 ? words : words.Unsqueeze({0}));
}

constexpr Operator kStringOperators[] = {
    {"StringConcat", StringConcat},
    {"StringNormalizer", StringNormalizer,
     "Changes case by Unicode's simple rules, whatever the `locale`"},
    {"StringSplit", StringSplit},
};

}  // namespace

Tensor Convert(Tensor x, DType type) {
  if ((x.type() == kString) == (type == kString)) return x.Cast(type);
  if (type == kString) return Text(TextFunction::kFormat, {x});
  return Text(IsInteger(type) ? TextFunction::kParseInteger : TextFunction::kParseReal, {x})
      .Cast(type);
}

Operators StringOperators() { return kStringOperators; }

}  // namespace tiercel::onnx
