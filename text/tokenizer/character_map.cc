#include "text/tokenizer/character_map.h"

#include "text/tokenizer/vocabulary.h"
#include "text/unicode/characters.h"

namespace tiercel::text {
namespace {

// `tokenizers` looks up a longer grapheme by its characters.
constexpr size_t kLongestGrapheme = 5;

size_t OffsetOf(uint32_t unit) { return size_t{unit >> 10} << ((unit & 0x200) >> 6); }

size_t GraphemeEnd(std::string_view text, size_t at) {
  char32_t last = NextCharacter(text, at);
  int32_t state = 0;
  for (size_t next = at; next < text.size(); at = next) {
    const char32_t c = NextCharacter(text, next);
    const bool is_plain = (last | c) < 0x80 && last != '\r';
    if (is_plain || utf8proc_grapheme_break_stateful(last, c, &state)) break;
    last = c;
  }
  return at;
}

}  // namespace

Status CharacterMap::Load(std::span<const uint8_t> bytes) {
  units_ = bytes;
  const size_t size = Unit(0);
  if (bytes.size() < 4 || size > bytes.size() - 4) return MalformedTables("precompiled rules");
  units_ = bytes.subspan(4, size);
  replacements_ = {reinterpret_cast<const char*>(bytes.data()) + 4 + size, bytes.size() - 4 - size};
  return IsUtf8(replacements_) ? Status() : MalformedTables("precompiled rules");
}

uint32_t CharacterMap::Unit(size_t index) const {
  uint32_t unit = 0;
  if (index < units_.size() / 4) std::memcpy(&unit, &units_[4 * index], 4);
  return unit;
}

std::optional<std::string_view> CharacterMap::Replacement(std::string_view text) const {
  size_t node = OffsetOf(Unit(0));
  for (const uint8_t byte : text) {
    node ^= byte;
    const uint32_t unit = Unit(node);
    if (byte == 0 || (unit & 0x800000ff) != byte) break;
    node ^= OffsetOf(unit);
    if ((unit & 0x100) == 0) continue;
    const size_t begin = Unit(node) & 0x7fffffff;
    if (begin >= replacements_.size() || IsContinuation(replacements_[begin])) break;
    return replacements_.substr(begin, replacements_.find('\0', begin) - begin);
  }
  return std::nullopt;
}

void CharacterMap::Apply(std::string_view text, TextBuffer& result, bool is_open) const {
  for (size_t at = 0; at < text.size();) {
    const size_t end = GraphemeEnd(text, at);
    if (is_open && end == text.size()) return;  // It may go on.
    if (const auto whole =
            end - at <= kLongestGrapheme ? Replacement({&text[at], end - at}) : std::nullopt) {
      result.Append(*whole);
      at = end;
    }
    while (at < end) {
      const size_t begin = at;
      NextCharacter(text, at);
      const std::string_view character(&text[begin], at - begin);
      result.Append(Replacement(character).value_or(character));
    }
  }
}

}  // namespace tiercel::text
