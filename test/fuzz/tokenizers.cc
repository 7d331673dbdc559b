#include "test/fuzz/tokenizers.h"

#include <algorithm>
#include <map>
#include <stdexcept>
#include <string>

#include "convert/text/attachments.h"
#include "lite/c_error.h"
#include "test/fuzz/running.h"
#include "text/tokenizer/decode_stream.h"
#include "text/unicode/characters.h"

namespace tiercel::fuzz {
namespace {

constexpr size_t kMemoryLimit = 256 << 20;
// A file's regex may be as slow as PCRE2's limit allows, at each character.
constexpr size_t kLongestText = 64;
constexpr std::string_view kText = "<s>Ab  c's 12,\r\ne\u0301\ufb01 \u96bc\U0001f985</s> ";

Status Decode(const text::Tokenizer& tokenizer, const Vector<int32_t>& ids) {
  text::DecodeStream stream(tokenizer, ids.size() % 2 == 0);
  text::TextBuffer bytes(tokenizer.allocator());
  for (size_t i = 0; i <= ids.size(); ++i) {
    TIERCEL_ASSIGN(const std::string_view piece,
                   i < ids.size() ? stream.Push(ids[i]) : stream.Finish());
    if (!text::IsUtf8(piece)) throw std::logic_error("a piece is not whole characters");
    if (i < ids.size()) TIERCEL_TRY(text::DecodeStream::AppendBytes(tokenizer, ids[i], bytes));
  }
  return {};
}

Status Use(std::string_view tables, std::string_view given) {
  Allocator allocator(SystemMemory(), kMemoryLimit);
  Buffer copy;
  TIERCEL_TRY(copy.Reserve(allocator, tables.size()));
  std::ranges::copy(tables, reinterpret_cast<char*>(copy.data()));
  TIERCEL_ASSIGN(const Owned<text::Tokenizer> tokenizer,
                 text::Tokenizer::Create(std::move(copy), tables.size(), allocator));
  std::string guarded(kText.size(), '\1');
  guarded.replace(0, 3, 3, '\0');
  Vector<int32_t> ids(allocator);
  TIERCEL_TRY(tokenizer->Encode(kText, {.guarded = guarded}, ids));
  TIERCEL_TRY(tokenizer->Encode(given, {.max_tokens = 20, .pair = kText}, ids));
  TIERCEL_TRY(tokenizer->Encode(given, {.plain_text = true}, ids));
  if (!std::ranges::all_of(ids, [&](int32_t id) { return tokenizer->vocabulary().has(id); }))
    throw std::logic_error("an id is not in the vocabulary");
  for (int32_t id = -1; id < 64; ++id) TIERCEL_TRY(ids.Append(id));
  return Decode(*tokenizer, ids);
}

}  // namespace

bool ReadTokenizer(std::string_view file) {
  std::map<std::string, std::string> files;
  for (const char* name :
       {"tokenizer.json", "text", "tokenizer_config.json", "config.json", "generation_config.json",
        "modules.json", "1_Pooling/config.json", "config_sentence_transformers.json"}) {
    if (const std::string_view line = TakeLine(file); !line.empty()) files[name] = line;
  }
  const auto read = [&](const std::string& name) {
    return files.contains(name) ? std::optional(files[name]) : std::nullopt;
  };
  graph::Graph graph;
  if (!Succeeded(ToCError(text::AttachFiles(read, graph))) || graph.metadata.empty()) return false;
  return Succeeded(ToCError(Use(graph.metadata[0].second, files["text"].substr(0, kLongestText))));
}

bool ReadTokenizerTables(std::string_view file) { return Succeeded(ToCError(Use(file, "a b"))); }

}  // namespace tiercel::fuzz
