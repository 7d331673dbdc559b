#include "text/tokenizer/pattern.h"

#include "text/tokenizer/vocabulary.h"
#include "text/unicode/characters.h"

namespace tiercel::text {
namespace {

using schema::PatternKind;

PCRE2_SPTR Bytes(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

Status RegexError(StatusCode code, std::string_view regex, int error) {
  char message[160] = {};
  pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR*>(message), sizeof(message));
  return Error(code, "the tokenizer's regex '%.*s': %s", static_cast<int>(regex.size()),
               regex.data(), message);
}

}  // namespace

Status Pattern::Compile(PatternKind kind, std::string_view text) {
  kind_ = kind;
  text_ = text;
  if (kind > PatternKind::MAX || !IsUtf8(text)) return MalformedTables("patterns");
  if (kind != PatternKind::kRegex) return {};
  int error = 0;
  size_t offset = 0;
  regex_ = pcre2_compile(
      Bytes(text), text.size(),
      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C | PCRE2_ALT_EXTENDED_CLASS,
      &error, &offset, nullptr);
  if (regex_ == nullptr) return RegexError(StatusCode::kInvalidModel, text, error);
  size_t native_bytes = 0;
  pcre2_jit_compile(regex_, PCRE2_JIT_COMPLETE);
  pcre2_pattern_info(regex_, PCRE2_INFO_JITSIZE, &native_bytes);
  is_native_ = native_bytes != 0;
  return {};
}

Pattern::Match Pattern::FindPlain(std::string_view text, size_t from) const {
  const auto find = [&](const auto& is_in_class) -> Match {
    for (size_t end = from; end < text.size();) {
      const size_t begin = end;
      if (is_in_class(NextCharacter(text, end))) return {begin, end};
    }
    return {};
  };
  if (kind_ == PatternKind::kSpace) return find([](char32_t c) { return IsSpace(c); });
  if (kind_ == PatternKind::kPunctuation) return find([](char32_t c) { return IsPunctuation(c); });
  if (kind_ == PatternKind::kNumber) return find([](char32_t c) { return IsNumber(c); });
  const size_t begin = text.find(text_, from);
  return {begin, begin + text_.size()};
}

Status Pattern::FindRegex(std::string_view text, size_t from, MatchScratch& scratch,
                          Match& match) const {
  if (scratch.data_ == nullptr) scratch.data_ = pcre2_match_data_create(1, nullptr);
  if (scratch.data_ == nullptr) return Error(StatusCode::kOutOfMemory, "out of host memory");
  int result = PCRE2_ERROR_JIT_STACKLIMIT;
  if (is_native_)
    result = pcre2_jit_match(regex_, Bytes(text), text.size(), from, 0, scratch.data_, nullptr);
  // The interpreter backtracks on the heap.
  if (result == PCRE2_ERROR_JIT_STACKLIMIT) {
    result = pcre2_match(regex_, Bytes(text), text.size(), from, PCRE2_NO_UTF_CHECK | PCRE2_NO_JIT,
                         scratch.data_, nullptr);
  }
  if (result == PCRE2_ERROR_NOMATCH) return {};
  if (result < 0) return RegexError(StatusCode::kInvalidArgument, text_, result);
  const size_t* found = pcre2_get_ovector_pointer(scratch.data_);
  if (found[0] < from || found[1] < found[0]) return MalformedTables("patterns");
  match = {found[0], found[1]};
  return {};
}

Status Pattern::Partition(std::string_view text, MatchScratch& scratch, Visit visit) const {
  size_t done = 0;
  for (size_t from = 0; from <= text.size() && !text.empty();) {
    Match match;
    if (regex_ != nullptr) {
      TIERCEL_TRY(FindRegex(text, from, scratch, match));
    } else {
      match = FindPlain(text, from);
    }
    if (match.begin == std::string_view::npos) break;
    const bool is_empty = match.begin == match.end;
    // An empty match where the last one ended does not count.
    if (!is_empty || from == 0 || match.begin != done) {
      if (match.begin > done) TIERCEL_TRY(visit({&text[done], match.begin - done}, false));
      TIERCEL_TRY(visit({text.data() + match.begin, match.end - match.begin}, true));
      done = match.end;
    }
    from = match.end;
    if (is_empty && from == text.size()) break;
    if (is_empty) NextCharacter(text, from);
  }
  return done < text.size() ? visit({&text[done], text.size() - done}, false) : Status();
}

}  // namespace tiercel::text
