#include "convert/text/tables.h"

#include <array>
#include <optional>

#include "convert/text/steps.h"
#include "nlohmann/json.hpp"

namespace tiercel::text {
namespace {

using schema::ModelKind;
using schema::Slot;

constexpr int32_t kFirstText = -1;
constexpr int32_t kSecondText = -2;
constexpr int32_t kMissingUnknown = -2;

// What is put around one text, and around two.
struct Frames {
  std::vector<Slot> single = {{kFirstText, 0}};
  std::vector<Slot> pair = {{kFirstText, 0}, {kSecondText, 1}};
};

int32_t CheckedId(int64_t id, const TokenList& tokens) {
  if (id >= 0 && id < std::ssize(tokens.tokens())) return static_cast<int32_t>(id);
  Invalid("expected an id below %zu, found %lld", tokens.tokens().size(),
          static_cast<long long>(id));
}

std::vector<Slot> ReadTemplate(const Object& processor, const char* key, const TokenList& tokens) {
  // Far more than any model has, and it keeps the output in proportion to the text.
  constexpr size_t kMaxSlots = 64;
  std::vector<Slot> slots;
  for (const Object& piece : processor.Children(key)) {
    // Version 1 of the file wraps each piece, and lists the ids apart.
    const bool is_named = piece.Has("SpecialToken");
    const bool is_wrapped = is_named || piece.Has("Sequence");
    const Object item = is_wrapped ? piece.Child(is_named ? "SpecialToken" : "Sequence") : piece;
    const auto type = static_cast<int32_t>(item.Has("type_id") ? item.Size("type_id", 0) : 0);
    if (!is_named && !item.Has("ids")) {
      const std::string name = item.Text(is_wrapped ? "id" : "seq");
      if (name != "A" && name != "B")
        Invalid("expected the text A or B, found '%.80s'", name.c_str());
      slots.emplace_back(name == "A" ? kFirstText : kSecondText, type);
    } else {
      const Object token =
          is_named ? processor.Child("special_tokens").Child(item.Text("id")) : item;
      for (const int64_t id : token.Counts("ids")) slots.emplace_back(CheckedId(id, tokens), type);
    }
    if (slots.size() > kMaxSlots) Unsupported("'%s' has over %zu parts", key, kMaxSlots);
  }
  return slots;
}

int32_t ReadMarker(const Object& processor, const char* key, const TokenList& tokens) {
  const Object::Json* given = processor.Find(key);
  if (given == nullptr || !given->is_array() || given->size() != 2 ||
      !given->back().is_number_integer()) {
    Invalid("expected a token and its id as '%s'", key);
  }
  return CheckedId(given->back().get<int64_t>(), tokens);
}

Frames ReadFrames(const Object& tokenizer, const TokenList& tokens) {
  std::optional<Frames> frames;
  for (const Object& part : Flatten(tokenizer, "post_processor", "processors")) {
    const std::string type = part.Text("type");
    if (type == "ByteLevel") continue;  // It only moves offsets.
    if (frames) Unsupported("expected one part that adds tokens, found several");
    if (type == "TemplateProcessing") {
      frames = {ReadTemplate(part, "single", tokens), ReadTemplate(part, "pair", tokens)};
      continue;
    }
    if (type != "BertProcessing" && type != "RobertaProcessing")
      Unsupported("the type '%.80s' is not supported", type.c_str());
    const int32_t start = ReadMarker(part, "cls", tokens);
    const int32_t end = ReadMarker(part, "sep", tokens);
    const std::vector<Slot> single = {{start, 0}, {kFirstText, 0}, {end, 0}};
    std::vector<Slot> pair = single;
    const int32_t second = type == "BertProcessing" ? 1 : 0;
    if (type == "RobertaProcessing") pair.emplace_back(end, 0);
    pair.insert(pair.end(), {{kSecondText, second}, {end, second}});
    frames = {single, pair};
  }
  return frames.value_or(Frames());
}

// Older files do not say.
ModelKind ReadModelKind(const Object& model, const TokenList& tokens) {
  const std::string type =
      model.Text("type", model.Has("merges")                      ? "BPE"
                         : !tokens.scores().empty()               ? "Unigram"
                         : model.Has("continuing_subword_prefix") ? "WordPiece"
                                                                  : "WordLevel");
  if ((type == "Unigram") == tokens.scores().empty())
    Invalid("expected 'vocab' to be a list for Unigram, and otherwise an object");
  if (type == "BPE") return ModelKind::kBpe;
  if (type == "WordPiece") return ModelKind::kWordPiece;
  if (type == "Unigram") return ModelKind::kUnigram;
  if (type == "WordLevel") return ModelKind::kWordLevel;
  Unsupported("the type '%.80s' is not supported", type.c_str());
}

// A list of two, or in older files a text with a space between them.
std::array<std::string_view, 2> HalvesOf(const Object::Json& merge, size_t index) {
  if (merge.is_array() && merge.size() == 2 && merge[0].is_string() && merge[1].is_string())
    return {merge[0].get_ref<const std::string&>(), merge[1].get_ref<const std::string&>()};
  if (merge.is_string()) {
    const std::string_view text = merge.get_ref<const std::string&>();
    const size_t space = text.find(' ');
    if (space != std::string_view::npos && space == text.rfind(' '))
      return {text.substr(0, space), text.substr(space + 1)};
  }
  Invalid("expected two tokens as merge %zu", index);
}

std::vector<schema::Merge> ReadMerges(const Object& model, const TokenList& tokens) {
  const Object::Json* dropout = model.Find("dropout");
  if (dropout != nullptr && *dropout != 0) Unsupported("'dropout' is not supported");
  const Object::Json* given = model.Find("merges");
  if (given == nullptr || !given->is_array()) Invalid("expected a list as 'merges'");
  const size_t prefix_size = model.Text("continuing_subword_prefix", "").size();
  std::vector<schema::Merge> merges;
  for (const Object::Json& merge : *given) {
    if (merge.is_string() && merge.get_ref<const std::string&>().starts_with("#version")) continue;
    const auto [left, right] = HalvesOf(merge, merges.size());
    const auto id = [&](std::string_view token) {
      if (const int32_t found = tokens.FindInModel(token); found >= 0) return found;
      Invalid("merge %zu needs '%.80s', which is not in 'vocab'", merges.size(),
              std::string(token).c_str());
    };
    const std::string joined =
        std::string(left).append(right.substr(std::min(prefix_size, right.size())));
    merges.push_back({id(left), id(right), id(joined)});
  }
  return merges;
}

int32_t ReadUnknown(const Object& model, const TokenList& tokens) {
  if (model.Has("unk_id")) {
    const int32_t id = CheckedId(model.Size("unk_id", 0), tokens);
    if (id >= std::ssize(tokens.scores())) Invalid("expected 'unk_id' to be in 'vocab'");
    return id;
  }
  if (!model.Has("unk_token")) return -1;
  const std::string name = model.Text("unk_token");
  const int32_t id = tokens.FindInModel(name);
  return id >= 0 ? id : kMissingUnknown;
}

auto WriteSteps(const StepPlans& plans, flatbuffers::FlatBufferBuilder& builder) {
  std::vector<flatbuffers::Offset<schema::Step>> steps;
  for (const StepPlan& plan : plans) {
    const auto pattern = builder.CreateString(plan.pattern);
    const auto text = builder.CreateString(plan.text);
    flatbuffers::Offset<flatbuffers::Vector<uint8_t>> data;
    if (!plan.data.empty())
      data = builder.CreateVector(reinterpret_cast<const uint8_t*>(plan.data.data()),
                                  plan.data.size());
    steps.push_back(schema::CreateStep(builder, plan.kind, plan.pattern_kind, pattern,
                                       plan.behavior, text, plan.flag, plan.count, data));
  }
  return steps;
}

}  // namespace

std::string WriteTables(const Object& tokenizer, const TokenList& tokens) {
  flatbuffers::FlatBufferBuilder builder;
  const auto normalizers = WriteSteps(ReadNormalizers(tokenizer), builder);
  const auto pre_tokenizers = WriteSteps(ReadPreTokenizers(tokenizer), builder);
  const auto decoders = WriteSteps(ReadDecoders(tokenizer), builder);
  const Frames frames = Within("post_processor", [&] { return ReadFrames(tokenizer, tokens); });
  std::string letters;
  std::vector<uint32_t> ends;
  for (const std::string_view token : tokens.tokens())
    ends.push_back(static_cast<uint32_t>(letters.append(token).size()));
  const Object model = tokenizer.Child("model");
  Within("model", [&] {
    const ModelKind kind = ReadModelKind(model, tokens);
    const auto merges =
        kind == ModelKind::kBpe ? ReadMerges(model, tokens) : std::vector<schema::Merge>();
    const int64_t longest_word =
        kind == ModelKind::kWordPiece ? model.Size("max_input_chars_per_word", 0) : 0;
    // One at a time, since the order of arguments would differ between compilers.
    const auto stored_letters = builder.CreateString(letters);
    const auto stored_ends = builder.CreateVector(ends);
    const auto added = builder.CreateVectorOfStructs(tokens.added());
    const auto stored_normalizers = builder.CreateVector(normalizers);
    const auto stored_pre_tokenizers = builder.CreateVector(pre_tokenizers);
    const auto stored_decoders = builder.CreateVector(decoders);
    const auto single = builder.CreateVectorOfStructs(frames.single);
    const auto pair = builder.CreateVectorOfStructs(frames.pair);
    const auto prefix = builder.CreateString(model.Text("continuing_subword_prefix", ""));
    const auto suffix = builder.CreateString(model.Text("end_of_word_suffix", ""));
    const auto stored_merges = builder.CreateVectorOfStructs(merges);
    const auto scores = builder.CreateVector(tokens.scores());
    builder.Finish(schema::CreateTables(
        builder, stored_letters, stored_ends, tokens.model_size(), added, stored_normalizers,
        stored_pre_tokenizers, stored_decoders, single, pair, kind, ReadUnknown(model, tokens),
        model.Flag("fuse_unk"), model.Flag("byte_fallback"), model.Flag("ignore_merges"), prefix,
        suffix, static_cast<uint32_t>(longest_word), stored_merges, scores));
  });
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

}  // namespace tiercel::text
