#include "convert/text/special_tokens.h"

#include "nlohmann/json.hpp"

namespace tiercel::text {
namespace {

// A token is its text, or an object that has that. Null for a setting such as "add_bos_token".
const std::string* TextOfToken(const Object::Json& value) {
  const bool is_wrapped = value.is_object() && value.contains("content");
  return (is_wrapped ? value["content"] : value).get_ptr<const std::string*>();
}

void ReadNamed(const Object& object, std::string_view ending, SpecialTokens& tokens) {
  for (const std::string& name : object.Keys()) {
    if (!name.ends_with(ending) || !object.Has(name)) continue;
    if (const std::string* text = TextOfToken(*object.Find(name))) tokens.named[name] = *text;
  }
}

// Its names replace those of an earlier file.
void ReadAll(const Object& file, SpecialTokens& tokens) {
  ReadNamed(file, "_token", tokens);
  for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
    const Object::Json* more = file.Find(key);
    if (more == nullptr) continue;
    if (!more->is_array()) {
      ReadNamed(file.Child(key), "", tokens);
      continue;
    }
    for (const Object::Json& token : *more) {
      if (const std::string* text = TextOfToken(token)) tokens.unnamed.push_back(*text);
    }
  }
}

}  // namespace

SpecialTokens ReadSpecialTokens(const ReadFile& read, const Object& tokenizer,
                                const Object& tokenizer_config) {
  SpecialTokens tokens;
  if (tokenizer.Has("role_to_token"))
    Within("tokenizer.json", [&] { ReadAll(tokenizer.Child("role_to_token"), tokens); });
  Within("tokenizer_config.json", [&] { ReadAll(tokenizer_config, tokens); });
  if (!tokenizer_config.Has("added_tokens_decoder")) {
    constexpr const char* kOlder = "special_tokens_map.json";
    const Object older = ReadObject(read, kOlder);
    Within(kOlder, [&] { ReadAll(older, tokens); });
  }
  return tokens;
}

}  // namespace tiercel::text
