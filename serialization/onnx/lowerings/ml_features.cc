#include <map>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/ml.h"

namespace tiercel::onnx {
namespace {

// The value of a key that is not found, as a list of one.
Tensor ReadDefault(Node& node, DType type) {
  node.Ignore({"default_string", "default_int64", "default_float"});
  Emitter& emit = node.emit();
  if (const auto* given = node.Find<SourceTensor>("default_tensor")) {
    return Binding(emit, *given).tensor().Reshape({1});
  }
  if (type == kString) {
    const auto* text = node.Find<std::string>("default_string");
    return Strings(emit, {1}, {text != nullptr ? *text : "_Unused"});
  }
  if (IsFloat(type)) return emit.Number(type, node.Float("default_float", -0.0f)).Reshape({1});
  return emit.List({node.Int("default_int64", -1)}).Cast(type);
}

void OutputMapped(Node& node, Tensor keys, Tensor values) {
  values.RequireShape("a value for each key,", {keys.FixedDim(0)});
  node.Output(Concat(0, {values, ReadDefault(node, values.type())})
                  .Gather(0, FindKeys(node.Input(0), keys)));
}

void OutputEitherWay(Node& node, Tensor strings, Tensor integers) {
  const bool from_strings = node.Input(0).type() == kString;
  OutputMapped(node, from_strings ? strings : integers, from_strings ? integers : strings);
}

void LabelEncoder(Node& node) {
  if (node.opset() >= 2)
    return OutputMapped(node, ReadList(node, "keys_"), ReadList(node, "values_"));
  const Tensor classes = ReadList(node, "classes_");
  OutputEitherWay(node, classes, node.emit().Iota(classes.Dim(0)));
}

void CategoryMapper(Node& node) {
  const std::vector<std::string> texts = node.StringList("cats_strings");
  OutputEitherWay(node, Strings(node.emit(), {std::ssize(texts)}, texts),
                  node.emit().List(node.IntList("cats_int64s")));
}

void OneHotEncoder(Node& node) {
  const Tensor categories = ReadList(node, "cats_");
  const Tensor places = node.emit().Iota(categories.Dim(0));
  Tensor found = FindKeys(node.Input(0), categories);
  // An unknown category is then an index out of range.
  if (!node.Flag("zeros", true)) found = places.Gather(0, found);
  node.Output(Equal(found.Unsqueeze({-1}), places).Cast(kFloat32));
}

void ArrayFeatureExtractor(Node& node) {
  const Tensor y = node.Input(0).Gather(-1, node.Input(1).Reshape({-1}));
  node.Output(y.rank() == 1 ? y.Unsqueeze({0}) : y);
}

void Binarizer(Node& node) {
  const Tensor x = node.Input(0);
  node.Output(
      (node.Float("threshold", 0) < (IsFloat(x.type()) ? x : x.Cast(kFloat64))).Cast(x.type()));
}

void FeatureVectorizer(Node& node) {
  Tensors parts;
  for (const int64_t width : node.IntList("inputdimensions")) {
    const Tensor x = node.Input(static_cast<int>(parts.size())).Cast(kFloat32);
    const Tensor rows =
        x.rank() < 2 ? x.Reshape({1, -1}) : x.Reshape({x.Dim(0), x.Elements(1, x.rank())});
    parts.push_back(rows.Pad(1, 0, width - rows.Dim(1), 0));
  }
  node.Output(Concat(1, parts));
}

void Imputer(Node& node) {
  node.Ignore({"replaced_value_float", "replaced_value_int64"});
  const Tensor x = node.Input(0);
  const double real = node.Float("replaced_value_float", 0);
  const Tensor missing = !IsFloat(x.type()) ? Equal(x, node.Int("replaced_value_int64", 0))
                         : std::isnan(real) ? !Equal(x, x)
                                            : Equal(x, real);
  node.Output(Select(missing, ReadList(node, "imputed_value_").Cast(x.type()), x));
}

void Normalizer(Node& node) {
  const Tensor x = node.Input(0).Cast(kFloat32);
  const std::string_view kind = node.Choice("norm", {"MAX", "L1", "L2"});
  if (kind != "MAX") return node.Output(ToUnitNorm(x, kind == "L1" ? 1 : 2, -1));
  const Tensor norm = x.Reduce(ReduceKind::kMax, {-1}, true);
  node.Output(Select(Equal(norm, 0), x, x / norm));
}

void Scaler(Node& node) {
  Tensor x = node.Input(0).Cast(node.Input(0).type() == kFloat64 ? kFloat64 : kFloat32);
  for (const Opcode opcode : {kSub, kMul}) {
    const std::vector<float> values = node.FloatList(opcode == kSub ? "offset" : "scale");
    if (!values.empty()) x = Apply(opcode, x, node.emit().Reals(values).Cast(x.type()));
  }
  node.Output(x.Cast(kFloat32));
}

// The n-grams of a pool as a trie, with a list of entries for each length. An entry's key is its
// last token and the entry of the tokens before it.
struct GramLevel {
  std::map<int64_t, int64_t> entry_of_key;
  Ints keys;
  Ints columns;  // Of the output; -1 for an entry that only begins longer ones.
};

std::vector<GramLevel> IndexGrams(Node& node, const Ints& tokens, const Ints& columns) {
  Ints starts = node.IntList("ngram_counts");
  starts.push_back(std::ssize(tokens));
  std::vector<GramLevel> levels(starts.size() - 1);
  size_t gram = 0;
  for (int64_t n = 1; n <= std::ssize(levels); ++n) {
    if (starts[n - 1] < 0 || starts[n] > std::ssize(tokens))
      Invalid("ngram_counts points outside the pool");
    for (int64_t at = starts[n - 1]; at + n <= starts[n]; at += n, ++gram) {
      if (gram >= columns.size())
        Invalid("expected an index for each n-gram, found %zu", columns.size());
      int64_t entry = 0;
      for (int64_t i = 0; i < n; ++i) {
        GramLevel& level = levels[i];
        const int64_t key = entry * (std::ssize(tokens) + 1) + tokens[at + i];
        const auto [place, added] = level.entry_of_key.try_emplace(key, level.keys.size());
        if (added) level.keys.push_back(key);
        if (added) level.columns.push_back(-1);
        entry = place->second;
      }
      levels[n - 1].columns[entry] = columns[gram];
    }
  }
  return levels;
}

// What FindKeys gives for the elements of a constant list of strings or int64 in that list.
Ints LastPlaces(Tensor list) {
  const std::span elements(reinterpret_cast<const int64_t*>(list.value()->data()),
                           list.FixedDim(0));
  std::map<int64_t, int64_t> last;
  for (int64_t place = 0; const int64_t element : elements) last[element] = place++;
  Ints places;
  for (const int64_t element : elements) places.push_back(last[element]);
  return places;
}

void TfIdfVectorizer(Node& node) {
  Emitter& emit = node.emit();
  const Tensor pool = ReadList(node, "pool_");
  const Ints columns = node.IntList("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0 || !pool.value()->is_constant() ||
      IsFloat(pool.type())) {
    Invalid("expected a pool of strings or integers, and indices from 0 for its n-grams");
  }
  const int64_t width = std::min(std::ranges::max(columns), kMaxElements) + 1;
  const std::vector<GramLevel> levels = IndexGrams(node, LastPlaces(pool), columns);
  const Tensor x = node.Input(0);
  const Tensor tokens = FindKeys(x.rank() == 1 ? x.Unsqueeze({0}) : x, pool);
  const int64_t shortest = PositiveInt(node, "min_gram_length");
  const int64_t longest =
      std::min<int64_t>(PositiveInt(node, "max_gram_length"), std::ssize(levels));
  constexpr int64_t kMaxSkip = 1000;
  const int64_t skips = node.Int("max_skip_count");
  if (skips > kMaxSkip)
    Unsupported("expected at most %" PRId64 " skips, found %" PRId64, kMaxSkip, skips);
  // Column -1, which is spare, counts what is not in the pool.
  Tensors hits = {tokens.Slice(1, 0, 0)};
  for (int64_t step = 1; step <= skips + 1; ++step) {
    Tensor entries = Zeros(emit, kInt64, {tokens.Shape()});
    for (int64_t n = 1; n <= longest; ++n) {
      const Tensor last = tokens.Slice(1, (n - 1) * step, kEnd);
      const Tensor keys = entries.Slice(1, 0, last.Dim(1)) * (pool.Dim(0) + 1) + last;
      entries = FindKeys(keys, emit.List(levels[n - 1].keys));
      if (n < shortest || (n == 1 && step > 1)) continue;
      hits.push_back(emit.Join({emit.List(levels[n - 1].columns), -1}).Gather(0, entries));
    }
  }
  const Tensor all = Concat(1, hits);
  Tensor y = emit.Add(ScatterOp{.axis = 1, .combine = Combine::kAdd},
                      {Zeros(emit, kFloat32, {all.Dim(0), width + 1}), all,
                       emit.Number(kFloat32, 1).Broadcast({all.Shape()})})
                 .Slice(1, 0, width);
  const std::string_view mode = node.Choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") y = Min(y, 1);
  const std::vector<float> weights = node.FloatList("weights");
  if (mode != "TF" && !weights.empty())
    y = y * emit.Reals(weights).Pad(0, 0, width - std::ssize(weights), 0);
  node.Output(x.rank() == 1 ? y.Squeeze({0}) : y);
}

constexpr Operator kFeatureOperators[] = {
    {"TfIdfVectorizer", TfIdfVectorizer},
    {"ai.onnx.ml.ArrayFeatureExtractor", ArrayFeatureExtractor},
    {"ai.onnx.ml.Binarizer", Binarizer},
    {"ai.onnx.ml.CategoryMapper", CategoryMapper},
    {"ai.onnx.ml.FeatureVectorizer", FeatureVectorizer},
    {"ai.onnx.ml.Imputer", Imputer},
    {"ai.onnx.ml.LabelEncoder", LabelEncoder},
    {"ai.onnx.ml.Normalizer", Normalizer},
    {"ai.onnx.ml.OneHotEncoder", OneHotEncoder},
    {"ai.onnx.ml.Scaler", Scaler},
};

}  // namespace

Operators FeatureOperators() { return kFeatureOperators; }

}  // namespace tiercel::onnx
