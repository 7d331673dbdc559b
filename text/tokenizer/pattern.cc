#include "text/tokenizer/pattern.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "text/tokenizer/vocabulary.h"
#include "text/unicode/characters.h"

namespace tiercel::text {
namespace {

using schema::PatternKind;

// PCRE2's own limit holds for each place where a match may begin, and does not count the characters
// that a repeat runs over. So machine code sees only a window of the text, with few steps for each
// place. That settles nearly every word. The rest go to the interpreter, and all its work counts.
constexpr size_t kWindowBytes = 256;
constexpr uint32_t kNativeSteps = 128;
constexpr uint32_t kCountedSteps = 10'000'000;  // PCRE2's default. It bounds the memory too.
// In characters that are run over, of which trying an item of the regex costs as much as 16.
constexpr int64_t kBudgetPerByte = 16384;
constexpr int64_t kItemCost = 16;

struct Meter {
  static int Charge(pcre2_callout_block* block, void* data) {
    Meter& meter = *static_cast<Meter*>(data);
    const size_t last = std::exchange(meter.position, block->current_position);
    const size_t run = meter.position - std::min(last, meter.position) + meter.HiddenRun(*block);
    meter.budget -= kItemCost + static_cast<int64_t>(run);
    return meter.budget < 0 ? PCRE2_ERROR_CALLOUT : 0;
  }

  // How far the next item may run before it fails, which no later callout would show.
  size_t HiddenRun(const pcre2_callout_block& block) const {
    const std::string_view item = regex.substr(block.pattern_position, block.next_item_length);
    size_t run = 0;
    if (const size_t brace = item.rfind('{'); brace != item.npos)
      std::from_chars(item.data() + brace + 1, item.data() + item.size(), run);
    return std::min(run, block.subject_length - block.current_position);
  }

  std::string_view regex;
  int64_t& budget;
  size_t position;
};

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
  const auto compile = [&](uint32_t more) {
    size_t offset = 0;
    return pcre2_compile(Bytes(text), text.size(),
                         PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C |
                             PCRE2_ALT_EXTENDED_CLASS | more,
                         &error, &offset, nullptr);
  };
  counted_ = compile(PCRE2_AUTO_CALLOUT | PCRE2_NO_START_OPTIMIZE);
  if (counted_ == nullptr) return RegexError(StatusCode::kInvalidModel, text, error);
  // The converter refuses these, and their work could not be counted.
  uint32_t references = 0;
  pcre2_pattern_info(counted_, PCRE2_INFO_BACKREFMAX, &references);
  if (references != 0) return MalformedTables("patterns");
  native_ = compile(0);
  size_t native_bytes = 0;
  if (pcre2_jit_compile(native_, PCRE2_JIT_COMPLETE | PCRE2_JIT_PARTIAL_HARD) == 0)
    pcre2_pattern_info(native_, PCRE2_INFO_JITSIZE, &native_bytes);
  if (native_bytes == 0) pcre2_code_free(std::exchange(native_, nullptr));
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

int Pattern::MatchInWindows(std::string_view text, size_t& from, uint32_t options,
                            MatchScratch& scratch) const {
  pcre2_set_match_limit(scratch.context_, kNativeSteps);
  const auto match = [&](size_t end, uint32_t flags) {
    return pcre2_jit_match(native_, Bytes(text), end, from, flags, scratch.data_, scratch.context_);
  };
  const size_t* found = pcre2_get_ovector_pointer(scratch.data_);
  while (text.size() - from > kWindowBytes) {
    // After a subject's last line end `^` fails, without asking for more.
    size_t end = from + kWindowBytes;
    while (end > from && (IsContinuation(text[end]) || text[end - 1] == '\n')) --end;
    if (end == from) return PCRE2_ERROR_PARTIAL;
    const int result = match(end, PCRE2_PARTIAL_HARD);
    if (result == PCRE2_ERROR_NOMATCH) {
      from = end;
    } else if (result == PCRE2_ERROR_PARTIAL && found[0] > from) {
      from = found[0];
    } else {
      return result >= 0 && found[1] == end ? PCRE2_ERROR_PARTIAL : result;
    }
  }
  return match(text.size(), options);
}

int Pattern::MatchCounting(std::string_view text, size_t from, uint32_t options,
                           MatchScratch& scratch, int64_t& budget) const {
  Meter meter = {text_, budget, from};
  pcre2_set_match_limit(scratch.context_, kCountedSteps);
  pcre2_set_callout(scratch.context_, Meter::Charge, &meter);
  const int result = pcre2_match(counted_, Bytes(text), text.size(), from,
                                 PCRE2_NO_UTF_CHECK | options, scratch.data_, scratch.context_);
  pcre2_set_callout(scratch.context_, nullptr, nullptr);
  return result;
}

Status Pattern::FindRegex(std::string_view text, size_t from, bool is_open, MatchScratch& scratch,
                          int64_t& budget, Match& match) const {
  if (scratch.data_ == nullptr) scratch.data_ = pcre2_match_data_create(1, nullptr);
  if (scratch.context_ == nullptr) scratch.context_ = pcre2_match_context_create(nullptr);
  if (scratch.data_ == nullptr || scratch.context_ == nullptr)
    return Error(StatusCode::kOutOfMemory, "out of host memory");
  const uint32_t options = is_open ? PCRE2_PARTIAL_HARD : 0;
  int result =
      native_ != nullptr ? MatchInWindows(text, from, options, scratch) : PCRE2_ERROR_PARTIAL;
  if (result < 0 && result != PCRE2_ERROR_NOMATCH)
    result = MatchCounting(text, from, options, scratch, budget);
  if (result == PCRE2_ERROR_CALLOUT) {
    return Error(StatusCode::kInvalidArgument,
                 "the tokenizer's regex '%.*s' takes too many steps on a text of %zu bytes",
                 static_cast<int>(text_.size()), text_.data(), text.size());
  }
  if (result == PCRE2_ERROR_NOMATCH) return {};
  if (result < 0 && result != PCRE2_ERROR_PARTIAL)
    return RegexError(StatusCode::kInvalidArgument, text_, result);
  const size_t* found = pcre2_get_ovector_pointer(scratch.data_);
  if (found[0] < from || found[1] < found[0]) return MalformedTables("patterns");
  match = {found[0], found[1]};
  return {};
}

Status Pattern::Partition(std::string_view text, MatchScratch& scratch, Visit visit,
                          bool is_open) const {
  const bool awaits_regex = is_open && counted_ != nullptr;
  while (awaits_regex && text.ends_with('\n')) text.remove_suffix(1);  // As for a window.
  size_t end = text.size();                                            // Of the last part.
  if (is_open && kind_ == PatternKind::kLiteral) end = WithoutLast(text, text_.size()).size();
  size_t done = 0;
  // Each item of the regex may be tried once more at each place.
  int64_t budget = (kBudgetPerByte + kItemCost * std::ssize(text_)) * std::ssize(text);
  for (size_t from = 0; from <= text.size() && !text.empty();) {
    Match match;
    if (counted_ != nullptr) {
      TIERCEL_TRY(FindRegex(text, from, is_open, scratch, budget, match));
    } else {
      match = FindPlain(text, from);
    }
    if (match.begin == std::string_view::npos) break;
    if (awaits_regex && match.end == text.size()) {
      end = match.begin;
      break;
    }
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
  return done < end ? visit({&text[done], end - done}, false) : Status();
}

}  // namespace tiercel::text
