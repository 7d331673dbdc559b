#include "text/template/strings.h"

#include <algorithm>

#include "text/template/operators.h"
#include "text/unicode/characters.h"

namespace tiercel::text::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool IsBlank(char32_t c) { return IsSpace(c) || (c >= 0x1c && c <= 0x1f); }
bool EndsLine(char32_t c) {
  return (c >= '\n' && c <= '\r') || (c >= 0x1c && c <= 0x1e) || c == 0x85 || c == 0x2028 ||
         c == 0x2029;
}

// Where the run of characters that pass `test` ends, which starts at `at` on the side `from`.
template <class Test>
size_t SkipWhile(std::string_view text, size_t at, Side from, const Test& test) {
  if (from == kLeft) {
    for (size_t next = at; next < text.size() && test(NextCharacter(text, next));) at = next;
  } else {
    for (size_t next = at; next > 0 && test(PreviousCharacter(text, next));) at = next;
  }
  return at;
}

// Takes such a run off one side of `text`, and gives it.
template <class Test>
Value TakeWhile(Context& context, Value& text, Side from, const Test& test) {
  const size_t at = SkipWhile(text.text(), from == kLeft ? 0 : text.size, from, test);
  const Value left = text.Part(0, at);
  const Value right = text.Part(at, text.size);
  context.Step(from == kLeft ? left.size : right.size);
  text = from == kLeft ? right : left;
  return from == kLeft ? left : right;
}

Value SplitWords(Context& context, Value rest, int64_t limit, Side from) {
  Value words = Value::Of(Kind::kList);
  while (context.ok()) {
    TakeWhile(context, rest, from, IsBlank);
    if (rest.size == 0) break;
    const bool is_last = words.size == limit;
    context.Push(
        words, TakeWhile(context, rest, from, [&](char32_t c) { return is_last || !IsBlank(c); }));
  }
  return words;
}

Value SplitAt(Context& context, Value rest, std::string_view separator, int64_t limit, Side from) {
  if (separator.empty()) context.Fail("the separator is empty");
  Value parts = Value::Of(Kind::kList);
  while (context.ok() && parts.size != limit) {
    const size_t at = from == kLeft ? Find(context, rest.text(), separator)
                                    : FindLast(context, rest.text(), separator);
    if (at == kNowhere) break;
    const Value left = rest.Part(0, at);
    const Value right = rest.Part(at + separator.size(), rest.size);
    context.Push(parts, from == kLeft ? left : right);
    rest = from == kLeft ? right : left;
  }
  context.Push(parts, rest);
  return parts;
}

bool IsCased(char32_t c) {
  const auto code = static_cast<int32_t>(c);
  return IsBetween(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LT) ||
         utf8proc_tolower(code) != code || utf8proc_toupper(code) != code;
}
bool IsCaseIgnorable(char32_t c) {
  const utf8proc_category_t category = CategoryOf(c);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
         category == UTF8PROC_CATEGORY_SK ||
         std::u32string_view(U"'.:\u00b7\u0387\u2018\u2019").find(c) != kNowhere;
}
// Whether the letter in [begin, end) is the last of several.
bool EndsWord(std::string_view text, size_t begin, size_t end) {
  begin = SkipWhile(text, begin, kRight, IsCaseIgnorable);
  end = SkipWhile(text, end, kLeft, IsCaseIgnorable);
  return begin > 0 && IsCased(PreviousCharacter(text, begin)) &&
         (end == text.size() || !IsCased(NextCharacter(text, end)));
}

// Unicode has letters, such as the sharp s, whose other case is several. Folding finds them.
void AppendInCase(Context& context, Value& text, char32_t c, Case to, bool guarded) {
  const auto code = static_cast<int32_t>(c);
  int32_t folded[4] = {};
  int boundary = 0;
  const ptrdiff_t count =
      c < 0x80 ? 1 : utf8proc_decompose_char(code, folded, 4, UTF8PROC_CASEFOLD, &boundary);
  const bool is_capital = CategoryOf(c) == UTF8PROC_CATEGORY_LU;
  if (count <= 1 || (to == Case::kLower ? c != 0x130 : is_capital)) {
    const auto change = to == Case::kLower   ? utf8proc_tolower
                        : to == Case::kUpper ? utf8proc_toupper
                                             : utf8proc_totitle;
    return context.AppendCharacter(text, change(code), guarded);
  }
  if (to == Case::kTitle && (c == 0x149 || folded[count - 1] == 0x3b9)) {
    context.Unsupported("the title case of this letter");
  }
  for (ptrdiff_t i = 0; i < count; ++i) {
    const bool raise = to == Case::kUpper || (to == Case::kTitle && i == 0);
    context.AppendCharacter(text, raise ? utf8proc_toupper(folded[i]) : folded[i], guarded);
  }
}

}  // namespace

size_t SkipBlanks(std::string_view text, size_t at) { return SkipWhile(text, at, kLeft, IsBlank); }
size_t SkipBlanksBack(std::string_view text, size_t at) {
  return SkipWhile(text, at, kRight, IsBlank);
}

size_t CountCharacters(Context& context, std::string_view text) {
  context.Scan(text.size());
  return text.size() - std::count_if(text.begin(), text.end(), IsContinuation);
}

size_t SkipCharacters(std::string_view text, size_t at, size_t count) {
  for (; count > 0 && at < text.size(); --count) NextCharacter(text, at);
  return at;
}

Value Characters(Context& context, const Value& text) {
  Value characters = Value::Of(Kind::kList);
  for (size_t at = 0; at < text.size && context.ok();) {
    const size_t begin = at;
    NextCharacter(text.text(), at);
    Value character = text.Part(begin, at);
    character.markup = false;
    context.Push(characters, character);
  }
  return characters;
}

size_t Find(Context& context, std::string_view text, std::string_view part, size_t at) {
  if (part.empty()) return at;
  while (text.size() - at >= part.size()) {
    const size_t found = text.find(part[0], at);
    // Skipping to a byte is several times as fast as a scan.
    if (!context.Scan((std::min(found, text.size()) - at) / 8 + part.size())) break;
    if (found == kNowhere || text.substr(found).starts_with(part)) return found;
    at = found + 1;
  }
  return kNowhere;
}

size_t FindLast(Context& context, std::string_view text, std::string_view part) {
  if (part.empty()) return text.size();
  for (size_t end = text.size(); end > 0;) {
    const size_t found = text.rfind(part[0], end - 1);
    if (!context.Scan(end - (found + 1) + part.size())) break;
    if (found == kNowhere || text.substr(found).starts_with(part)) return found;
    end = found;
  }
  return kNowhere;
}

Value Strip(Context& context, const Value& text, const Value& characters, Side side) {
  if (characters.is_given() && !context.Require(characters, Kind::kText)) return text;
  const auto is_stripped = [&](char32_t c) {
    if (!characters.is_given()) return IsBlank(c);
    const auto differs = [&](char32_t other) { return other != c; };
    return context.Scan(4 * size_t{characters.size}) &&
           SkipWhile(characters.text(), 0, kLeft, differs) != characters.size;
  };
  Value rest = text;
  if (side != kRight) TakeWhile(context, rest, kLeft, is_stripped);
  if (side != kLeft) TakeWhile(context, rest, kRight, is_stripped);
  return rest;
}

Value Split(Context& context, const Value& text, const Value& separator, int64_t limit, Side from) {
  if (separator.is_given() && !context.Require(separator, Kind::kText)) {
    return Value::Of(Kind::kList);
  }
  const Value parts = separator.is_given() ? SplitAt(context, text, separator.text(), limit, from)
                                           : SplitWords(context, text, limit, from);
  return from == kLeft ? parts : Reversed(context, parts);
}

Value Replace(Context& context, const Value& text, const Value& old, const Value& with,
              int64_t limit) {
  Value result = Value::Text();
  size_t done = 0;
  for (size_t from = 0; limit != 0 && context.Step(); limit -= limit > 0 ? 1 : 0) {
    const size_t at = Find(context, text.text(), old.text(), from);
    if (at == kNowhere) break;
    context.Append(result, text.Part(done, at));
    context.Append(result, with);
    done = at + old.size;
    if (at == text.size) break;
    from = old.size != 0 ? done : SkipCharacters(text.text(), at, 1);
  }
  if (result.size == 0) {
    result = text.Part(done, text.size);
    result.markup = false;
  } else {
    context.Append(result, text.Part(done, text.size));
  }
  return result;
}

Value SplitLines(Context& context, const Value& text, bool keep_ends) {
  Value lines = Value::Of(Kind::kList);
  context.Scan(4 * size_t{text.size});
  for (size_t at = 0; at < text.size && context.ok();) {
    const size_t end = SkipWhile(text.text(), at, kLeft, [](char32_t c) { return !EndsLine(c); });
    const size_t next =
        SkipCharacters(text.text(), end, text.text().substr(end).starts_with("\r\n") ? 2 : 1);
    context.Push(lines, text.Part(at, keep_ends ? next : end));
    at = next;
  }
  return lines;
}

Value Join(Context& context, const Value& separator, const Value& items) {
  Value text = Value::Text();
  for (size_t i = 0; i < items.size && context.Step(); ++i) {
    if (i > 0) context.Append(text, separator);
    if (context.Require(items[i], Kind::kText)) context.Append(text, items[i]);
  }
  return text;
}

Value ChangeCase(Context& context, const Value& text, Case to) {
  Value result = Value::Text();
  bool starts_word = true;
  size_t lowered_from = 0;  // The filter lowers the rest of each word as a text of its own.
  for (size_t at = 0; at < text.size && context.ok();) {
    const size_t begin = at;
    char32_t c = NextCharacter(text.text(), at);
    Case letter_case = to;
    if (to >= Case::kCapitalized) {
      const Case first = to == Case::kTitleWords ? Case::kUpper : Case::kTitle;
      letter_case = starts_word ? first : Case::kLower;
    }
    if (to == Case::kTitleWords) {
      if (starts_word) lowered_from = at;
      starts_word = IsBlank(c) || std::u32string_view(U"-({[<").find(c) != kNowhere;
    } else {
      starts_word = to == Case::kTitle && !IsCased(c);
    }
    // A sigma has another small form at the end of a word.
    if (c == 0x3a3 && letter_case == Case::kLower &&
        EndsWord(text.text().substr(lowered_from), begin - lowered_from, at - lowered_from)) {
      c = 0x3c2;
    }
    AppendInCase(context, result, c, letter_case, text.IsGuarded(begin));
  }
  result.markup = text.markup && to != Case::kTitleWords;
  return result;
}

Value Escape(Context& context, const Value& text) {
  if (text.markup) return text;
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  Value result = Value::Text();
  for (size_t at = 0; at < text.size && context.ok(); ++at) {
    const size_t index = std::string_view("&<>'\"").find(text.bytes[at]);
    context.Append(result, index != kNowhere ? kEntities[index] : text.text().substr(at, 1),
                   text.IsGuarded(at));
  }
  result.markup = true;
  return context.ok() ? result : Value::Text();
}

}  // namespace tiercel::text::jinja
