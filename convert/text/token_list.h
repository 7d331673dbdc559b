#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "convert/text/folder.h"
#include "convert/text/special_tokens.h"
#include "text/tokenizer/tables_generated.h"

namespace tiercel::text {

// The vocabulary and the added tokens of a tokenizer.json, which outlives it.
class TokenList {
 public:
  explicit TokenList(const Object& tokenizer);

  // Those that only tokenizer_config.json lists, as transformers adds them.
  void AddMissing(const Object& tokenizer_config);
  // Likewise, but it never makes a new id.
  void MarkSpecial(const SpecialTokens& special);

  // Both give -1 for a token that is not there.
  int32_t FindInModel(std::string_view token) const;
  int32_t Find(const std::string& token) const;

  // By id. One that is not used is empty.
  const std::vector<std::string_view>& tokens() const { return tokens_; }
  uint32_t model_size() const { return model_size_; }
  const std::vector<double>& scores() const { return scores_; }
  std::vector<schema::AddedToken> added() const;

 private:
  void Place(std::string_view token, int64_t id);
  void ReadVocabulary(const Object& model);
  void Add(const Object& token);
  void MarkSpecial(const std::string& token);

  std::vector<std::string_view> tokens_;
  std::unordered_map<std::string_view, int32_t> model_ids_;
  std::vector<double> scores_;
  std::map<std::string, schema::AddedToken> added_;
  uint32_t model_size_ = 0;
  int64_t next_id_ = 0;
};

}  // namespace tiercel::text
