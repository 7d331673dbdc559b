#pragma once

#include <cstdint>
#include <string_view>

#include "text/tokenizer/tokenizer.h"
#include "text/unicode/text_buffer.h"

namespace tiercel::text {

// Turns tokens into text as they come. It gives whole characters, and only what no later token can
// change. The tokenizer outlives it.
class DecodeStream {
 public:
  // `continues` says that the tokens follow others, so the first keeps its leading space.
  DecodeStream(const Tokenizer& tokenizer, bool keep_special_tokens, bool continues = false);

  // The text may be empty, and is valid until the next call. An unknown id gives none.
  Result<std::string_view> Push(int32_t id);
  // Gives what was held back, and starts a new text.
  Result<std::string_view> Finish();

  // What a token stands for in the middle of a text, which may be a part of a character.
  static Status AppendBytes(const Tokenizer& tokenizer, int32_t id, TextBuffer& bytes);

 private:
  struct Stage {
    explicit Stage(Allocator& allocator) : held(allocator), made(allocator) {}

    TextBuffer held;
    TextBuffer made;
    bool started = false;
    bool gathers = false;    // It needs the whole text, since an earlier stage joins the tokens.
    bool is_joined = false;  // What it is given are parts of one token.
    uint32_t stripped = 0;
  };

  Status Begin();
  Status Feed(size_t index, std::string_view token);
  Status Apply(size_t index, std::string_view token);
  Status Flush(size_t index);
  Status FlushBytes(size_t index);
  Status Pass(size_t index);

  const Tokenizer& tokenizer_;
  bool keep_special_tokens_;
  bool continues_;
  size_t limit_ = 0;  // Of what a stage may make.
  Vector<Stage> stages_;
  TextBuffer output_;
  MatchScratch scratch_;
};

}  // namespace tiercel::text
