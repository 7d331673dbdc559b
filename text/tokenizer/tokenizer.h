#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "dnn/core/bump_allocator.h"
#include "dnn/core/vector.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/step.h"
#include "text/tokenizer/vocabulary.h"
#include "text/tokenizer/word_model.h"

namespace tiercel::text {

struct EncodeOptions {
  bool add_special_tokens = true;  // Those that the tokenizer puts around a text.
  bool plain_text = false;         // No text becomes a special token.
  // Otherwise, empty or a byte for each of the first text's. No special token or marker is made of
  // a byte for which it is nonzero.
  std::string_view guarded = {};
  // With `guarded`: whether an added token that is not special is a marker. Null if none is.
  const FunctionRef<bool(std::string_view token)>* is_marker = nullptr;
  // 0 is no limit. Unless `truncate_left`, it tokenizes little more of a text than that takes.
  size_t max_tokens = 0;
  bool truncate_left = false;
  size_t max_bytes = SIZE_MAX;  // It fails if it would have to tokenize more of a text.
  std::optional<std::string_view> pair = {};
};

// A `max_bytes` for a model that reads so many tokens. It bounds the work on any text, and real
// tokens average a few bytes.
inline size_t MaxBytesFor(size_t tokens) { return std::max(size_t{4} << 20, 64 * tokens); }

// Gives the ids that Hugging Face's `tokenizers` does. Thread-safe.
class Tokenizer {
 public:
  // `tables` holds `size` untrusted bytes of tables.fbs.
  static Result<Owned<Tokenizer>> Create(Buffer tables, size_t size, Allocator& allocator);

  explicit Tokenizer(Allocator& allocator);
  ~Tokenizer();

  const Vocabulary& vocabulary() const { return vocabulary_; }
  std::span<const Step> decoders() const { return decoders_; }
  Allocator& allocator() const { return pool_.allocator(); }

  // Appends to `ids`, and as many to `types` unless that is null. A failure may leave some there.
  Status Encode(std::string_view text, const EncodeOptions& options, Vector<int32_t>& ids,
                Vector<int32_t>* types = nullptr) const;

 private:
  class Workspace;

  Status Load(size_t size);

  Buffer tables_;
  BumpAllocator pool_;
  Vocabulary vocabulary_;
  std::span<const Step> normalizers_;
  std::span<const Step> pre_tokenizers_;
  std::span<const Step> decoders_;
  AddedTokens added_;
  WordModel model_;
  // Idle ones, which keep their cache of words from call to call.
  mutable std::atomic<Workspace*> workspaces_[8] = {};
};

}  // namespace tiercel::text
