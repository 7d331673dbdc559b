#include "text/tokenizer/added_tokens.h"

#include <algorithm>

#include "text/unicode/characters.h"

namespace tiercel::text {
namespace {

bool IsWholeWord(std::string_view text, size_t begin, size_t end) {
  return (begin == 0 || !IsWordCharacter(PreviousCharacter(text, begin))) &&
         (end == text.size() || !IsWordCharacter(NextCharacter(text, end)));
}

}  // namespace

Status AddedTokens::Load(const schema::Tables& tables, Vocabulary& vocabulary,
                         std::span<const Step> normalizers, BumpAllocator& pool) {
  tokens_ = tables.added();
  vocabulary_ = &vocabulary;
  Rewriter rewriter(pool.allocator());
  for (const Set set : {kRaw, kNormalized, kRawAndControl}) {
    Vector<Trie::Entry> entries(pool.allocator());
    for (uint32_t i = 0; i < tokens_->size(); ++i) {
      const schema::AddedToken& token = *tokens_->Get(i);
      const bool is_both = token.normalized() && vocabulary.may_control(token.id());
      has_normalized_controls_ |= is_both;
      if (token.normalized() != (set == kNormalized) && !(is_both && set == kRawAndControl))
        continue;
      std::string_view key = vocabulary.token(token.id());
      if (set == kNormalized) {
        bool is_first = true;
        TIERCEL_ASSIGN(key, rewriter.Normalize(normalizers, key, is_first));
        TIERCEL_ASSIGN(const std::span<char> kept, pool.Copy(std::span(key)));
        key = {kept.data(), kept.size()};
        TIERCEL_TRY(vocabulary.SetSpelling(token.id(), key, pool));
      }
      longest_ = std::max(longest_, key.size());
      TIERCEL_TRY(entries.Append({key, static_cast<int32_t>(i)}));
    }
    TIERCEL_TRY(tries_[set].Build({entries.data(), entries.size()}, pool));
  }
  return {};
}

Status AddedTokens::Partition(Set set, std::string_view text, bool is_open,
                              const Visitor& visit) const {
  const Trie& trie = tries_[set];
  // A token that begins before this is there in full, and so is the character after it.
  size_t end = is_open && !trie.empty() ? WithoutLast(text, longest_).size() : text.size();
  size_t done = 0;
  size_t spaces_end = 0;  // So that a long run of spaces is read once.
  for (size_t at = 0; at < end && !trie.empty();) {
    const size_t begin = at++;
    int32_t index = -1;
    trie.Prefixes(Trie::kRoot, {&text[begin], text.size() - begin},
                  [&](size_t size, int32_t found) {
                    at = begin + size;
                    index = found;
                  });
    if (index < 0) continue;
    const schema::AddedToken& token = *tokens_->Get(index);
    if (token.single_word() && !IsWholeWord(text, begin, at)) continue;
    if (vocabulary_->may_control(token.id()) && !visit.allows(token.id(), begin, at)) continue;
    std::string_view before = text.substr(done, std::max(begin, done) - done);
    if (token.strip_left()) before = before.substr(0, SkipSpacesBack(before, before.size()));
    if (!before.empty()) TIERCEL_TRY(visit.text(before, false));
    TIERCEL_TRY(visit.token(token.id()));
    done = at;
    if (token.strip_right()) done = spaces_end = SkipSpaces(text, std::max(at, spaces_end));
  }
  if (is_open) end = SkipSpacesBack(text, end);  // The next token may strip them.
  return done < end ? visit.text(text.substr(done, end - done), is_open) : Status();
}

}  // namespace tiercel::text
