#include "text/tokenizer/vocabulary.h"

#include <charconv>

#include "text/unicode/characters.h"

namespace tiercel::text {
namespace {

bool IsTag(std::string_view token) {
  bool has_letter = false;
  bool has_sign = false;
  for (size_t at = 0; at < token.size();) {
    const char32_t c = NextCharacter(token, at);
    has_letter |= IsWordCharacter(c);
    has_sign |= !IsWordCharacter(c) && !IsSpace(c);
  }
  return has_letter && has_sign;
}

}  // namespace

Status MalformedTables(const char* part) {
  return Error(StatusCode::kInvalidModel, "the tokenizer is damaged: its %s are malformed", part);
}

Status Vocabulary::Load(const schema::Tables& tables, BumpAllocator& pool) {
  const std::string_view letters = tables.letters()->string_view();
  letters_ = letters.data();
  ends_ = {tables.ends()->data(), tables.ends()->size()};
  if (!IsUtf8(letters) || tables.model_size() > ends_.size()) return MalformedTables("tokens");
  uint32_t begin = 0;
  for (const uint32_t end : ends_) {
    // A FlatBuffer's string ends with a zero.
    if (end < begin || end > letters.size() || IsContinuation(letters_[end]))
      return MalformedTables("tokens");
    begin = end;
  }
  TIERCEL_ASSIGN(roles_, pool.NewArray<Role>(ends_.size()));
  for (const schema::AddedToken* added : *tables.added()) {
    if (!has(added->id())) return MalformedTables("added tokens");
    const Role plain = IsTag(token(added->id())) ? Role::kTag : Role::kText;
    roles_[added->id()] = added->special() ? Role::kSpecial : plain;
  }
  return {};
}

int32_t Vocabulary::Find(std::string_view text) const {
  for (int32_t id = size() - 1; id >= 0 && !text.empty(); --id) {
    if (token(id) == text || spelling(id) == text) return id;
  }
  return -1;
}

Status Vocabulary::SetSpelling(int32_t id, std::string_view text, BumpAllocator& pool) {
  if (text == token(id)) return {};
  if (spellings_.empty()) {
    TIERCEL_ASSIGN(spellings_, pool.NewArray<std::string_view>(ends_.size()));
  }
  spellings_[id] = text;
  return {};
}

int ByteOfToken(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || token[5] != '>') return -1;
  uint8_t byte = 0;
  return std::from_chars(&token[3], &token[5], byte, 16).ptr == &token[5] ? byte : -1;
}

}  // namespace tiercel::text
