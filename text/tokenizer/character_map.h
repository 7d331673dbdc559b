#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "text/unicode/text_buffer.h"

namespace tiercel::text {

// SentencePiece's precompiled normalizer: a double-array trie, and the replacements after it.
class CharacterMap {
 public:
  // Borrows the bytes, which are untrusted.
  Status Load(std::span<const uint8_t> bytes);
  void Apply(std::string_view text, TextBuffer& result, bool is_open = false) const;

 private:
  uint32_t Unit(size_t index) const;
  // That of the shortest key that begins `text`.
  std::optional<std::string_view> Replacement(std::string_view text) const;

  std::span<const uint8_t> units_;
  std::string_view replacements_;
};

}  // namespace tiercel::text
