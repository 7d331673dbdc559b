#pragma once

#include <string_view>

#include "text/template/context.h"

// Python's operations on strings. A byte that is made from a guarded one is guarded.
namespace tiercel::text::jinja {

// Where the whitespace that begins at `at` ends, and where that which ends there begins.
size_t SkipBlanks(std::string_view text, size_t at);
size_t SkipBlanksBack(std::string_view text, size_t at);

size_t CountCharacters(Context& context, std::string_view text);
// The offset that lies `count` characters after `at`, or the end.
size_t SkipCharacters(std::string_view text, size_t at, size_t count);
// A list of them.
Value Characters(Context& context, const Value& text);

// The offset of the first `part` from `at` on, or of the last one; npos if there is none.
size_t Find(Context& context, std::string_view text, std::string_view part, size_t at = 0);
size_t FindLast(Context& context, std::string_view text, std::string_view part);

enum Side : uint8_t { kLeft = 1, kRight = 2, kBoth = 3 };

// A `characters` or a `separator` that is not given means whitespace; a negative `limit` is none.
Value Strip(Context& context, const Value& text, const Value& characters, Side side);
Value Split(Context& context, const Value& text, const Value& separator, int64_t limit, Side from);
Value Replace(Context& context, const Value& text, const Value& old, const Value& with,
              int64_t limit = -1);
Value SplitLines(Context& context, const Value& text, bool keep_ends);
// The text of each item of a list, with `separator` between.
Value Join(Context& context, const Value& separator, const Value& items);

enum class Case : uint8_t {
  kLower,
  kUpper,
  kCapitalized,
  kTitle,       // As the method: a word is a run of cased letters.
  kTitleWords,  // As the filter: a word follows whitespace, a hyphen or an opening bracket.
};
Value ChangeCase(Context& context, const Value& text, Case to);

// For HTML. It gives markup, and leaves that alone.
Value Escape(Context& context, const Value& text);

}  // namespace tiercel::text::jinja
