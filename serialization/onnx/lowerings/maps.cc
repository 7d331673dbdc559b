#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

struct Entries {
  Tensor keys;
  Tensor values;
};

// A map's handles have the type of its values, so the keys' handle is cast to and from it.
Entries MapInput(Node& node, DType key_type) {
  const Tensor map = node.AnyInput(0).AsValue();
  if (HandleDepth(map.type()) != 1 || map.rank() != 1 || map.KnownDim(0) != 2)
    Invalid("expected input 0 to be a map");
  return {Unbox(map.Gather(0, 0).Cast(Boxed(key_type)), 1).tensor(),
          Unbox(map.Gather(0, 1), 1).tensor()};
}

Tensor KeyList(Node& node, const char* strings_name, const char* integers_name) {
  const auto* strings = node.Find<std::vector<std::string>>(strings_name);
  const Ints* integers = node.Find<Ints>(integers_name);
  if (strings != nullptr && !strings->empty())
    return Strings(node.emit(), {std::ssize(*strings)}, *strings);
  if (integers == nullptr)
    Invalid("expected attribute '%s' or '%s', found neither", strings_name, integers_name);
  return node.emit().List(*integers);
}

// [1, wanted]: the value of each wanted key, or `absent`.
Tensor Arrange(const Entries& map, Tensor wanted, Tensor absent) {
  const Tensor matches = Equal(map.keys.Unsqueeze({1}), wanted);
  const Tensor from_one =
      Select(matches, Positions(matches, 0) + 1, 0).Reduce(ReduceKind::kSum, {0}, true);
  return Concat(0, {absent.Unsqueeze({0}), map.values}).Gather(0, from_one);
}

// A handle for each row of x, from one copy. A handle's upper half counts rows from 1.
Tensor BoxRows(Tensor x) {
  const Tensor rows = (x.emit().Iota(x.Dim(0)) + 1) * (int64_t{1} << 32);
  return (Box(x).Cast(kInt64) + rows).Cast(Boxed(x.type()));
}

void ZipMap(Node& node) {
  const Tensor keys = KeyList(node, "classlabels_strings", "classlabels_int64s");
  Tensor rows = node.Input(0);
  if (rows.rank() == 1) rows = rows.Unsqueeze({0});
  rows.RequireShape("the scores", {-1, keys.FixedDim(0)});
  rows = rows.Reshape({rows.Dim(0), keys.FixedDim(0)});
  const Tensor values = BoxRows(rows).Unsqueeze({1});
  node.Output(
      BoxRows(Concat(1, {Box(keys).Cast(values.type()).Broadcast({values.Shape()}), values})));
}

void DictVectorizer(Node& node) {
  const Tensor vocabulary = KeyList(node, "string_vocabulary", "int64_vocabulary");
  const Entries map = MapInput(node, vocabulary.type());
  node.Output(Arrange(map, vocabulary, node.emit().Number(kInt64, 0).Cast(map.values.type())));
}

void CastMap(Node& node) {
  Emitter& emit = node.emit();
  const std::string_view to = node.Choice("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"});
  const DType type = to == "TO_FLOAT" ? kFloat32 : to == "TO_STRING" ? kString : kInt64;
  Entries map = MapInput(node, kInt64);
  map.values = Convert(map.values, type);
  Tensor length = emit.Number(kInt64, node.Int("max_map", 1));
  if (node.Choice("map_form", {"DENSE", "SPARSE"}) == "DENSE") {
    length = map.keys.Dim(0);
    map.keys = (map.keys.Unsqueeze({1}) < map.keys).Cast(kInt64).Reduce(ReduceKind::kSum, {0});
  }
  node.Output(Arrange(map, emit.Iota(length), Convert(emit.Number(kInt64, 0), type)));
}

constexpr Operator kMapOperators[] = {
    {"ai.onnx.ml.CastMap", CastMap},
    {"ai.onnx.ml.DictVectorizer", DictVectorizer},
    {"ai.onnx.ml.ZipMap", ZipMap},
};

}  // namespace

Operators MapOperators() { return kMapOperators; }

}  // namespace tiercel::onnx
