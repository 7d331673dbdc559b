#include "convert/text/token_list.h"

#include <algorithm>
#include <charconv>
#include <cinttypes>

#include "nlohmann/json.hpp"

namespace tiercel::text {
namespace {

// Ids need not be consecutive, but a small file must not make a large table.
constexpr size_t kMaxUnusedIds = 1 << 16;

}  // namespace

TokenList::TokenList(const Object& tokenizer) {
  if (const std::string version = tokenizer.Text("version", "1.0");
      version != "1.0" && version != "2.0")
    Unsupported("expected the version 1.0 or 2.0, found '%.80s'", version.c_str());
  const Object model = tokenizer.Child("model");
  Within("model", [&] { ReadVocabulary(model); });
  model_size_ = static_cast<uint32_t>(tokens_.size());
  if (!tokenizer.Has("added_tokens")) return;
  for (const Object& token : tokenizer.Children("added_tokens"))
    Within("added_tokens", [&] { Add(token); });
}

void TokenList::Place(std::string_view token, int64_t id) {
  if (id >= std::ssize(tokens_)) tokens_.resize(id + 1);
  if (!tokens_[id].empty()) Unsupported("two tokens have the id %" PRId64, id);
  tokens_[id] = token;
}

void TokenList::ReadVocabulary(const Object& model) {
  const Object::Json* vocabulary = model.Find("vocab");
  if (vocabulary == nullptr || !vocabulary->is_structured())
    Invalid("expected an object or a list as 'vocab'");
  next_id_ = static_cast<int64_t>(vocabulary->size());
  model_ids_.reserve(vocabulary->size());
  const auto place = [&](std::string_view token, size_t id) {
    Place(token, static_cast<int64_t>(id));
    model_ids_[token] = static_cast<int32_t>(id);
  };
  if (vocabulary->is_array()) {
    for (const Object::Json& entry : *vocabulary) {
      if (!entry.is_array() || entry.size() != 2 || !entry[0].is_string() || !entry[1].is_number())
        Invalid("expected a token and its score as entry %zu of 'vocab'", scores_.size());
      place(entry[0].get_ref<const std::string&>(), scores_.size());
      scores_.push_back(entry[1].get<double>());
    }
    return;
  }
  const size_t limit = vocabulary->size() + kMaxUnusedIds;
  for (const auto& [token, id] : vocabulary->get_ref<const Object::Json::object_t&>()) {
    if (!id.is_number_unsigned() || id.get<uint64_t>() >= limit)
      Invalid("expected a whole number below %zu as the id of '%.80s'", limit, token.c_str());
    place(token, id.get<size_t>());
  }
}

// `tokenizers` ignores the id in the file, and numbers new tokens in their order.
void TokenList::Add(const Object& token) {
  const std::string content = token.Text("content");
  if (content.empty()) return;
  int32_t id = Find(content);
  const auto entry = added_.try_emplace(content).first;
  if (id < 0) {
    id = static_cast<int32_t>(next_id_++);
    Place(entry->first, id);
  }
  const bool is_special = token.Flag("special");
  entry->second = {id,
                   is_special,
                   token.Flag("normalized", !is_special),
                   token.Flag("single_word"),
                   token.Flag("lstrip"),
                   token.Flag("rstrip")};
}

void TokenList::AddMissing(const Object& tokenizer_config) {
  if (!tokenizer_config.Has("added_tokens_decoder")) return;
  const Object listed = tokenizer_config.Child("added_tokens_decoder");
  std::map<uint32_t, Object> by_id;
  for (const std::string& key : listed.Keys()) {
    uint32_t id = 0;
    if (std::from_chars(key.data(), key.data() + key.size(), id).ec != std::errc())
      Invalid("expected ids as the keys of 'added_tokens_decoder', found '%.80s'", key.c_str());
    by_id[id] = listed.Child(key);
  }
  for (const auto& [id, token] : by_id) {
    const std::string content = token.Text("content");
    if (!added_.contains(content)) Add(token);
    if (token.Flag("special")) MarkSpecial(content);
  }
}

void TokenList::MarkSpecial(const std::string& token) {
  const int32_t id = Find(token);
  if (id < 0 || token.empty()) return;
  schema::AddedToken& was = added_[token];
  was = {id, true, was.normalized(), was.single_word(), was.strip_left(), was.strip_right()};
}

void TokenList::MarkSpecial(const SpecialTokens& special) {
  for (const auto& [name, token] : special.named) MarkSpecial(token);
  for (const std::string& token : special.unnamed) {
    if (!added_.contains(token)) MarkSpecial(token);
  }
}

int32_t TokenList::FindInModel(std::string_view token) const {
  const auto found = model_ids_.find(token);
  return found != model_ids_.end() ? found->second : -1;
}

int32_t TokenList::Find(const std::string& token) const {
  const auto found = added_.find(token);
  return found != added_.end() ? found->second.id() : FindInModel(token);
}

std::vector<schema::AddedToken> TokenList::added() const {
  std::vector<schema::AddedToken> list;
  list.reserve(added_.size());
  for (const auto& [content, token] : added_) list.push_back(token);
  std::ranges::sort(list, {}, &schema::AddedToken::id);
  return list;
}

}  // namespace tiercel::text
