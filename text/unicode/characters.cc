#include "text/unicode/characters.h"

namespace tiercel::text {

size_t ValidPrefix(std::string_view bytes) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  size_t at = 0;
  while (at < bytes.size()) {
    int32_t character = 0;
    const ptrdiff_t size =
        data[at] < 0x80 ? 1 : utf8proc_iterate(data + at, bytes.size() - at, &character);
    if (size <= 0) break;
    at += size;
  }
  return at;
}

Status RequireUtf8(std::string_view bytes) {
  const size_t valid = ValidPrefix(bytes);
  if (valid == bytes.size()) return {};
  return Error(StatusCode::kInvalidArgument, "expected UTF-8, found the byte 0x%02x at offset %zu",
               static_cast<uint8_t>(bytes[valid]), valid);
}

size_t SkipSpaces(std::string_view text, size_t at) {
  for (size_t next = at; next < text.size() && IsSpace(NextCharacter(text, next));) at = next;
  return at;
}

size_t SkipSpacesBack(std::string_view text, size_t at) {
  for (size_t next = at; next > 0 && IsSpace(PreviousCharacter(text, next));) at = next;
  return at;
}

}  // namespace tiercel::text
