#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/ml.h"
#include "serialization/onnx/regex_automaton.h"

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

enum class Parts : uint8_t { kMatches, kGaps };

// Those parts of each string that have `least` characters or more, and their counts, as
// StringSplit.
Tensors FindParts(Tensor x, const regex::Pattern& pattern, Parts parts, int64_t least) {
  Emitter& emit = x.emit();
  std::vector<uint16_t> rows = regex::BuildAutomaton(pattern);
  const Dims shape = {std::ssize(rows) / regex::kColumns, regex::kColumns};
  const Tensor table = emit.Constant(kUint16, shape, graph::AdoptBytes(std::move(rows)));
  return emit.AddNode(TextOp{TextFunction::kSplit},
                      {x, table, emit.List({parts == Parts::kGaps ? 1 : 0, least})});
}

void RegexFullMatch(Node& node) {
  const auto* pattern = node.Find<std::string>("pattern");
  const regex::Pattern whole = regex::Whole(regex::Parse(pattern != nullptr ? *pattern : ""));
  node.Output(0 < FindParts(node.Input(0), whole, Parts::kMatches, 0)[1]);
}

Tensor OneString(Emitter& emit, const std::string& text) { return Strings(emit, {}, {text}); }

// Of parts [N, K, M], each row's that are not empty, and their counts.
Tensors JoinedParts(Tensor parts) {
  Emitter& emit = parts.emit();
  const Tensor empty = OneString(emit, "");
  const Tensor rows = parts.Reshape({parts.Dim(0), parts.Elements(1, 3)});
  const Tensor kept = (!Equal(rows, empty)).Cast(kInt64);
  const Tensor counts = kept.Reduce(ReduceKind::kSum, {1});
  const Tensor most = Max(counts.Reduce(ReduceKind::kMax, {0}), 0);
  // The empty ones all go to column 0.
  const Tensor places = emit.Add(ScanOp(), {kept, emit.List({1})}) * kept;
  const Tensor joined =
      emit.Add(ScatterOp{.axis = 1}, {empty.Broadcast({rows.Dim(0), most + 1}), places, rows});
  return {joined.Slice(1, 1, kEnd), counts};
}

// The tokens of strings [N], and their counts.
Tensors FindTokens(Node& node, Tensor x) {
  const int64_t least = PositiveInt(node, "mincharnum");
  const auto* expression = node.Find<std::string>("tokenexp");
  const auto* separators = node.Find<std::vector<std::string>>("separators");
  if (separators == nullptr ? expression == nullptr : separators->empty())
    Invalid("expected separators or a tokenexp");
  const bool by_character =
      separators != nullptr ? *separators == std::vector<std::string>{""} : *expression == ".";
  if (by_character) return FindParts(x, regex::Parse("(?s)."), Parts::kMatches, least);
  if (separators == nullptr) return FindParts(x, regex::Parse(*expression), Parts::kMatches, least);
  Tensors tokens = {x.Unsqueeze({1})};
  for (const std::string& separator : *separators)
    tokens = JoinedParts(FindParts(tokens[0], regex::Parse(separator), Parts::kGaps, least)[0]);
  return tokens;
}

void Tokenizer(Node& node) {
  Emitter& emit = node.emit();
  const Tensor x = node.Input(0);
  const Tensors found = FindTokens(node, x.Reshape({x.Elements(0, x.rank())}));
  Tensor tokens = found[0];
  Tensor counts = found[1].Unsqueeze({1});
  if (node.Flag("mark")) {
    const Tensor start = OneString(emit, "\x02").Broadcast({counts.Shape()});
    tokens = Concat(1, {start, tokens, start});
    tokens = Select(Equal(Positions(tokens, 1), counts + 1), OneString(emit, "\x03"), tokens);
    counts = counts + 2;
    // Where no text has a token, ONNX Runtime gives no marks either.
    tokens = tokens.Slice(1, 0, tokens.Dim(1) * Min(found[0].Dim(1), 1));
  }
  tokens = Select(Positions(tokens, 1) < counts, tokens, OneString(emit, node.String("pad_value")));
  node.Output(tokens.Reshape({x.Shape(), tokens.Dim(1)}));
}

constexpr const char* kRegexNote = "RE2's syntax, without scripts' names and the flag `m`";

constexpr Operator kStringOperators[] = {
    {"RegexFullMatch", RegexFullMatch, kRegexNote},
    {"StringConcat", StringConcat},
    {"StringNormalizer", StringNormalizer,
     "Changes case by Unicode's simple rules, whatever the `locale`"},
    {"StringSplit", StringSplit},
    {"com.microsoft.Tokenizer", Tokenizer, kRegexNote},
};

}  // namespace

Tensor Convert(Tensor x, DType type) {
  if ((x.type() == kString) == (type == kString)) return x.Cast(type);
  if (type == kString) return Text(TextFunction::kFormat, {x});
  return Text(IsInteger(type) ? TextFunction::kParseInteger : TextFunction::kParseReal, {x})
      .Cast(type);
}

Tensors BytesOfStrings(Tensor x) {
  const Tensors parts = FindParts(x, regex::Parse("\\C"), Parts::kMatches, 0);
  std::vector<std::string> bytes;
  for (int byte = 1; byte <= UINT8_MAX; ++byte) bytes.emplace_back(1, static_cast<char>(byte));
  // No string holds a zero byte. The padding is not found, and so comes to 256.
  const Tensor values = FindKeys(parts[0], Strings(x.emit(), {std::ssize(bytes)}, bytes));
  return {((values + 1) & UINT8_MAX).Cast(kUint8), parts[1]};
}

Operators StringOperators() { return kStringOperators; }

}  // namespace tiercel::onnx
