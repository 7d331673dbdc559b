#pragma once

#include <array>
#include <span>
#include <string_view>

#include "dnn/core/bump_allocator.h"
#include "dnn/core/vector.h"
#include "text/tokenizer/character_map.h"
#include "text/tokenizer/pattern.h"
#include "text/unicode/text_buffer.h"

namespace tiercel::text {

// In a list of normalizers, pre-tokenizers or decoders.
inline constexpr size_t kMaxSteps = 32;

// Several times what NFKD makes of its worst character. Only a hostile tokenizer goes past it.
inline size_t MaxRewrittenSize(size_t size) { return 64 * size + 4096; }

// The printable character that a byte-level tokenizer writes for each byte.
inline constexpr std::array<char16_t, 256> kByteLetters = [] {
  std::array<char16_t, 256> letters = {};
  char16_t next = 256;
  for (char16_t byte = 0; byte < 256; ++byte) {
    const bool is_printable = (byte > ' ' && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    letters[byte] = is_printable ? byte : next++;
  }
  return letters;
}();

// A verified schema::Step.
struct Step {
  schema::StepKind kind = {};
  schema::Behavior behavior = {};
  bool flag = false;
  uint32_t count = 0;
  std::string_view text;
  const Pattern* pattern = nullptr;
  CharacterMap map;
};

Result<std::span<const Step>> LoadSteps(
    const flatbuffers::Vector<flatbuffers::Offset<schema::Step>>& stored, BumpAllocator& pool);

// A text that `is_open` is only the start of one. What a step makes of it is the start of what it
// would make of the whole, whatever the rest is.

// Appends `text` with each match of the step's pattern replaced.
Status Replace(const Step& step, std::string_view text, MatchScratch& scratch, TextBuffer& result,
               bool is_open = false);

// One thread's means to apply the steps that rewrite text. All text is valid UTF-8.
class Rewriter {
 public:
  explicit Rewriter(Allocator& allocator)
      : characters_(allocator),
        marks_(allocator),
        buffers_{TextBuffer(allocator), TextBuffer(allocator)} {}

  MatchScratch& scratch() { return scratch_; }

  // Appends to `result`. `is_first` says that the text is the start of the input.
  Status Apply(const Step& step, std::string_view text, bool is_first, TextBuffer& result,
               bool is_open = false);
  // The result is valid until the next call of this. `is_first` is cleared if its start was cut.
  Result<std::string_view> Normalize(std::span<const Step> steps, std::string_view text,
                                     bool& is_first, bool is_open = false);

 private:
  Status ToNormalForm(schema::StepKind form, std::string_view text, bool is_open,
                      TextBuffer& result);
  Status OrderMarks();

  MatchScratch scratch_;
  Vector<int32_t> characters_;
  Vector<uint64_t> marks_;
  TextBuffer buffers_[2];
};

// Appends the lowercase form of each character, whatever its neighbours.
void AppendLowercase(std::string_view text, TextBuffer& result);

// Visits the words of a kSplit or kChunk step. None is empty. Of an open text, the last is open.
Status Split(const Step& step, std::string_view text, MatchScratch& scratch,
             FunctionRef<Status(std::string_view word)> visit, bool is_open = false);

}  // namespace tiercel::text
