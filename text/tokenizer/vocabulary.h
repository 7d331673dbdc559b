#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "dnn/core/bump_allocator.h"
#include "text/tokenizer/tables_generated.h"

namespace tiercel::text {

// For tables that the converter cannot have written.
Status MalformedTables(const char* part);

// The tokens by id. It borrows the tables and the pool.
class Vocabulary {
 public:
  Status Load(const schema::Tables& tables, BumpAllocator& pool);

  int32_t size() const { return static_cast<int32_t>(ends_.size()); }
  bool has(int32_t id) const { return id >= 0 && id < size(); }
  // These need `has`. A token is valid UTF-8.
  std::string_view token(int32_t id) const {
    const uint32_t begin = id == 0 ? 0 : ends_[id - 1];
    return {letters_ + begin, ends_[id] - begin};
  }
  // As it is decoded: for an added token that is looked for in normalized text, normalized too.
  std::string_view spelling(int32_t id) const {
    return spellings_.empty() || spellings_[id].empty() ? token(id) : spellings_[id];
  }
  bool is_special(int32_t id) const { return roles_[id] == Role::kSpecial; }
  // It is special, or an added token with both letters and other signs, as a template's markers
  // are.
  bool may_control(int32_t id) const { return roles_[id] != Role::kText; }
  // By either form, or -1. It looks at every token.
  int32_t Find(std::string_view text) const;

  // Borrows `text`.
  Status SetSpelling(int32_t id, std::string_view text, BumpAllocator& pool);

 private:
  enum class Role : uint8_t { kText, kTag, kSpecial };

  const char* letters_ = nullptr;
  std::span<const uint32_t> ends_;
  std::span<Role> roles_;
  std::span<std::string_view> spellings_;  // Empty if none differs.
};

// The byte that a token such as "<0x0A>" stands for, or -1.
int ByteOfToken(std::string_view token);

}  // namespace tiercel::text
