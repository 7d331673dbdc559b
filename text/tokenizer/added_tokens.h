#pragma once

#include <span>
#include <string_view>

#include "text/tokenizer/step.h"
#include "text/tokenizer/trie.h"
#include "text/tokenizer/vocabulary.h"

namespace tiercel::text {

// The tokens that are cut out of a text before the model sees it.
class AddedTokens {
 public:
  enum Set : uint8_t {
    kRaw,            // Those that are looked for before normalizing.
    kNormalized,     // And after.
    kRawAndControl,  // kRaw, and those of kNormalized that may be control tokens.
  };
  struct Visitor {
    // Whether the bytes from `begin` to `end` may become a token that may be a control token.
    FunctionRef<bool(int32_t id, size_t begin, size_t end)> allows;
    FunctionRef<Status(std::string_view text, bool is_open)> text;  // Never empty.
    FunctionRef<Status(int32_t id)> token;
  };

  // Sets the spellings of the normalized ones.
  Status Load(const schema::Tables& tables, Vocabulary& vocabulary,
              std::span<const Step> normalizers, BumpAllocator& pool);

  bool has_normalized_controls() const { return has_normalized_controls_; }
  // Visits all of `text`. Of the tokens that begin first, it takes the longest. Of an open
  // text, it visits only what the rest cannot change, and the last part may be open.
  Status Partition(Set set, std::string_view text, bool is_open, const Visitor& visit) const;

 private:
  const flatbuffers::Vector<const schema::AddedToken*>* tokens_ = nullptr;
  const Vocabulary* vocabulary_ = nullptr;
  Trie tries_[3];       // To indices of `tokens_`.
  size_t longest_ = 0;  // Of their keys, in bytes.
  bool has_normalized_controls_ = false;
};

}  // namespace tiercel::text
