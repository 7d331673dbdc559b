#include "text/tokenizer/step.h"

#include <algorithm>

#include "text/settings/attachments.h"
#include "text/tokenizer/old_categories.h"
#include "text/tokenizer/vocabulary.h"
#include "text/unicode/characters.h"

namespace tiercel::text {
namespace {

using schema::Behavior;
using schema::StepKind;

// Calls change(character) for those that `applies` to, and copies the rest.
template <class Applies, class Change>
void ChangeCharacters(std::string_view text, TextBuffer& result, const Applies& applies,
                      const Change& change) {
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t begin = at;
    const char32_t c = NextCharacter(text, at);
    if (!applies(c)) continue;
    result.Append({&text[copied], begin - copied});
    change(c);
    copied = at;
  }
  result.Append({text.data() + copied, text.size() - copied});
}

bool IsIdeograph(char32_t c) {
  constexpr char32_t kBlocks[][2] = {{0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},
                                     {0x20000, 0x2a6df}, {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf},
                                     {0x2f800, 0x2fa1f}};
  return c >= kBlocks[0][0] &&
         std::ranges::any_of(kBlocks, [&](auto block) { return c >= block[0] && c <= block[1]; });
}

bool IsUnprintable(char32_t c) { return c < ' ' || c > '~'; }

void CleanAsBert(char32_t c, TextBuffer& result) {
  const bool is_control = c != '\t' && c != '\n' && c != '\r' && IsOldControl(c);
  if (!is_control && c != 0xfffd) result.AppendCharacter(IsSpace(c) ? ' ' : c);
}

void CleanAsNmt(char32_t c, TextBuffer& result) {
  constexpr std::u32string_view kSpaces =
      U"\t\n\f\r\u1680\x200b\x200c\x200d\x200e\x200f\u2028\u2029\u2581\ufeff\ufffd";
  if (kSpaces.find(c) != kSpaces.npos) return result.AppendByte(' ');
  if (c == 0 || (c >= ' ' && c != 0x7f && c != 0x8f && c != 0x9f)) result.AppendCharacter(c);
}

int CombiningClass(int32_t c) { return utf8proc_get_property(c)->combining_class; }

bool JoinsPrevious(Behavior behavior, bool is_match, bool follows_match) {
  if (behavior == Behavior::kMergedWithPrevious) return is_match && !follows_match;
  if (behavior == Behavior::kMergedWithNext) return !is_match && follows_match;
  return is_match == follows_match;
}

}  // namespace

Result<std::span<const Step>> LoadSteps(
    const flatbuffers::Vector<flatbuffers::Offset<schema::Step>>& stored, BumpAllocator& pool) {
  if (stored.size() > kMaxSteps) {
    return Error(StatusCode::kUnsupported, "expected at most %zu steps in a tokenizer, found %u",
                 kMaxSteps, stored.size());
  }
  TIERCEL_ASSIGN(const std::span<Step> steps, pool.NewArray<Step>(stored.size()));
  for (uint32_t i = 0; i < steps.size(); ++i) {
    const schema::Step& given = *stored[i];
    Step& step = steps[i];
    step = {given.kind(), given.behavior(), given.flag(), given.count(), TextOf(given.text())};
    if (step.kind > StepKind::MAX || step.behavior > Behavior::MAX)
      return Error(StatusCode::kUnsupported, "the tokenizer needs a newer Tiercel");
    if (!IsUtf8(step.text)) return MalformedTables("steps");
    TIERCEL_ASSIGN(Pattern * pattern, pool.New<Pattern>());
    TIERCEL_TRY(pattern->Compile(given.pattern_kind(), TextOf(given.pattern())));
    step.pattern = pattern;
    if (given.data() != nullptr)
      TIERCEL_TRY(step.map.Load({given.data()->data(), given.data()->size()}));
  }
  return steps;
}

Status Replace(const Step& step, std::string_view text, MatchScratch& scratch, TextBuffer& result,
               bool is_open) {
  const auto append = [&](std::string_view part, bool is_match) {
    result.Append(is_match ? step.text : part);
    return Status();
  };
  return step.pattern->Partition(text, scratch, append, is_open);
}

void AppendLowercase(std::string_view text, TextBuffer& result) {
  const auto may_change = [](char32_t c) { return c >= 0x80 || c - 'A' < 26; };
  ChangeCharacters(text, result, may_change, [&](char32_t c) {
    // The one character whose lowercase form is two.
    if (c == 0x130) return result.Append("i\u0307");
    result.AppendCharacter(utf8proc_tolower(static_cast<int32_t>(c)));
  });
}

// utf8proc's own ordering takes quadratic time on a long run of marks.
Status Rewriter::OrderMarks() {
  for (size_t begin = 0; begin < characters_.size(); begin += marks_.size() + 1) {
    marks_.clear();
    for (size_t i = begin; i < characters_.size(); ++i) {
      const uint64_t order = CombiningClass(characters_[i]);
      if (order == 0) break;
      TIERCEL_TRY(marks_.Append(order << 56 | i << 21 | characters_[i]));
    }
    std::sort(marks_.begin(), marks_.end());
    for (size_t i = 0; i < marks_.size(); ++i) characters_[begin + i] = marks_[i] & 0x1fffff;
  }
  return {};
}

// ASCII is in every form, but its last character may take the marks that follow.
Status Rewriter::ToNormalForm(StepKind form, std::string_view text, bool is_open,
                              TextBuffer& result) {
  const bool composes = form == StepKind::kNfc || form == StepKind::kNfkc;
  const auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | (composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
      (form >= StepKind::kNfkc ? UTF8PROC_COMPAT : 0));
  const auto is_wide = [&](size_t at) { return at < text.size() && (text[at] & 0x80) != 0; };
  for (size_t at = 0; at < text.size();) {
    const size_t begin = at;
    while (at < text.size() && !is_wide(at) && !is_wide(at + 1)) ++at;
    if (is_open && at == text.size()) text.remove_suffix(1);
    at = std::min(at, text.size());
    result.Append(text.substr(begin, at - begin));
    if (at == text.size()) break;
    characters_.clear();
    do {
      int32_t parts[32];  // U+FDFA has the most, 18.
      const ptrdiff_t count =
          utf8proc_decompose_char(NextCharacter(text, at), parts, 32, options, nullptr);
      for (ptrdiff_t i = 0; i < count; ++i) TIERCEL_TRY(characters_.Append(parts[i]));
    } while (is_wide(at));
    TIERCEL_TRY(OrderMarks());
    ptrdiff_t count = utf8proc_normalize_utf32(characters_.data(), characters_.size(), options);
    // What follows can change the last starter and its marks.
    while (is_open && at == text.size() && count > 0 && CombiningClass(characters_[--count]) != 0)
      continue;
    for (ptrdiff_t i = 0; i < count; ++i) result.AppendCharacter(characters_[i]);
  }
  return {};
}

Status Rewriter::Apply(const Step& step, std::string_view text, bool is_first, TextBuffer& result,
                       bool is_open) {
  const auto change = [&](const auto& applies, const auto& how) {
    ChangeCharacters(text, result, applies, how);
  };
  const auto drop = [](char32_t) {};
  const auto unprintable = [](char32_t c) { return IsUnprintable(c); };
  switch (step.kind) {
    case StepKind::kNfc:
    case StepKind::kNfd:
    case StepKind::kNfkc:
    case StepKind::kNfkd:
      TIERCEL_TRY(ToNormalForm(step.kind, text, is_open, result));
      break;
    case StepKind::kLowercase:
      AppendLowercase(text, result);
      break;
    case StepKind::kStripLeft:
      result.Append(text.substr(SkipSpaces(text, 0)));
      break;
    case StepKind::kStripRight:
      result.Append(text.substr(0, SkipSpacesBack(text, text.size())));
      break;
    case StepKind::kDropMarks:
      change([](char32_t c) { return c >= 0x80 && IsOldMark(c); }, drop);
      break;
    case StepKind::kDropNonspacingMarks:
      change([](char32_t c) { return c >= 0x80 && IsOldNonspacingMark(c); }, drop);
      break;
    case StepKind::kCleanBert:
      change(unprintable, [&](char32_t c) { CleanAsBert(c, result); });
      break;
    case StepKind::kCleanNmt:
      change(unprintable, [&](char32_t c) { CleanAsNmt(c, result); });
      break;
    case StepKind::kPadIdeographs:
      change([](char32_t c) { return IsIdeograph(c); },
             [&](char32_t c) {
               for (const char32_t each : {U' ', c, U' '}) result.AppendCharacter(each);
             });
      break;
    case StepKind::kReplace:
      TIERCEL_TRY(Replace(step, text, scratch_, result, is_open));
      break;
    case StepKind::kEnsurePrefix:
      if (is_open && step.text.starts_with(text)) break;
      if (!text.starts_with(step.text) && (is_first || !step.flag)) result.Append(step.text);
      result.Append(text);
      break;
    case StepKind::kPrepend:
      result.Append(step.text);
      result.Append(text);
      break;
    case StepKind::kBytesToLetters:
      for (const uint8_t byte : text) result.AppendCharacter(kByteLetters[byte]);
      break;
    case StepKind::kCharacterMap:
      step.map.Apply(text, result, is_open);
      break;
    default:
      return MalformedTables("steps");
  }
  return result.status();
}

Result<std::string_view> Rewriter::Normalize(std::span<const Step> steps, std::string_view text,
                                             bool& is_first, bool is_open) {
  const size_t limit = MaxRewrittenSize(text.size());
  for (size_t i = 0; i < steps.size() && !text.empty(); ++i) {
    TextBuffer& result = buffers_[i % 2];
    result.Reset(limit);
    TIERCEL_TRY(Apply(steps[i], text, is_first, result, is_open));
    if (steps[i].kind == StepKind::kStripLeft && result.size() != text.size()) is_first = false;
    text = result.view();
  }
  return text;
}

Status Split(const Step& step, std::string_view text, MatchScratch& scratch,
             FunctionRef<Status(std::string_view word)> visit, bool is_open) {
  if (step.kind == StepKind::kChunk) {
    for (size_t at = 0; at < text.size();) {
      const size_t begin = at;
      for (uint32_t i = 0; i < std::max(step.count, 1u) && at < text.size(); ++i)
        NextCharacter(text, at);
      TIERCEL_TRY(visit({&text[begin], at - begin}));
    }
    return {};
  }
  if (step.behavior <= Behavior::kIsolated) {
    const auto isolate = [&](std::string_view part, bool is_match) {
      const bool is_removed = step.behavior == Behavior::kRemoved && is_match != step.flag;
      return part.empty() || is_removed ? Status() : visit(part);
    };
    return step.pattern->Partition(text, scratch, isolate, is_open);
  }
  std::string_view word(text.data(), 0);
  bool follows_match = false;
  const auto join = [&](std::string_view part, bool is_match) {
    is_match = is_match != step.flag;
    if (JoinsPrevious(step.behavior, is_match, std::exchange(follows_match, is_match))) {
      word = {word.data(), word.size() + part.size()};
      return Status();
    }
    const std::string_view ended = std::exchange(word, part);
    return ended.empty() ? Status() : visit(ended);
  };
  TIERCEL_TRY(step.pattern->Partition(text, scratch, join, is_open));
  return word.empty() ? Status() : visit(word);
}

}  // namespace tiercel::text
