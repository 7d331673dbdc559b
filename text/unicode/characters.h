#pragma once

#include <utf8proc.h>

#include <cstdint>
#include <string_view>

#include "dnn/core/status.h"

namespace tiercel::text {

inline constexpr std::string_view kReplacementCharacter = "\xef\xbf\xbd";

inline bool IsContinuation(char byte) { return (byte & 0xc0) == 0x80; }

// How many of the first bytes are whole, valid UTF-8.
size_t ValidPrefix(std::string_view bytes);
inline bool IsUtf8(std::string_view bytes) { return ValidPrefix(bytes) == bytes.size(); }
Status RequireUtf8(std::string_view bytes);

// As many whole characters of valid UTF-8 as fit in `size` bytes.
inline std::string_view StartOf(std::string_view text, size_t size) {
  while (size < text.size() && IsContinuation(text[size])) --size;
  return text.substr(0, size);
}
inline std::string_view WithoutLast(std::string_view text, size_t bytes) {
  return StartOf(text, text.size() > bytes ? text.size() - bytes : 0);
}

// These two step over one character of valid UTF-8, and give it.
inline char32_t NextCharacter(std::string_view text, size_t& at) {
  const auto lead = static_cast<uint8_t>(text[at++]);
  if (lead < 0x80) return lead;
  int rest = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
  char32_t character = lead & (0x3f >> rest);
  for (; rest > 0; --rest) character = character << 6 | (text[at++] & 0x3f);
  return character;
}
inline char32_t PreviousCharacter(std::string_view text, size_t& at) {
  while (IsContinuation(text[--at])) continue;
  size_t start = at;
  return NextCharacter(text, start);
}

inline utf8proc_category_t CategoryOf(char32_t c) {
  return utf8proc_category(static_cast<int32_t>(c));
}
inline bool IsBetween(char32_t c, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = CategoryOf(c);
  return category >= first && category <= last;
}

// Unicode's White_Space.
inline bool IsSpace(char32_t c) {
  if (c < 0x80) return c == ' ' || (c >= '\t' && c <= '\r');
  return c == 0x85 || IsBetween(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}
// With ASCII's symbols, as BERT has it.
inline bool IsPunctuation(char32_t c) {
  if (c < 0x80) return c > ' ' && c < 0x7f && (c | 0x20) - 'a' >= 26 && c - '0' >= 10;
  return IsBetween(c, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}
inline bool IsNumber(char32_t c) {
  return IsBetween(c, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}
inline bool IsWordCharacter(char32_t c) {
  return IsBetween(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         CategoryOf(c) == UTF8PROC_CATEGORY_PC || c == 0x200c || c == 0x200d;
}

// Where the spaces that begin at `at` end, and where those that end there begin.
size_t SkipSpaces(std::string_view text, size_t at);
size_t SkipSpacesBack(std::string_view text, size_t at);

}  // namespace tiercel::text
