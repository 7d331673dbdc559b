#include "serialization/onnx/regex_syntax.h"

#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <string>

#include "serialization/lowering/failure.h"

namespace tiercel::onnx::regex {
namespace {

using Kind = Pattern::Kind;

constexpr int32_t kLastCharacter = 0x10ffff;
constexpr int kMaxRepeat = 1000;  // RE2's.
constexpr int kMaxDepth = 100;
// A category or a change of case takes a pass over Unicode, which is some milliseconds.
constexpr int64_t kMaxLookups = int64_t{100} * kLastCharacter;

struct NamedClass {
  std::string_view name;
  std::string_view ranges;  // Pairs of first and last.
};
using namespace std::string_view_literals;
constexpr NamedClass kNamedClasses[] = {
    {"d", "09"},           {"s", "\t\n\f\r  "},  {"w", "09AZ__az"},
    {"alnum", "09AZaz"},   {"alpha", "AZaz"},    {"ascii", "\0\x7f"sv},
    {"blank", "\t\t  "},   {"digit", "09"},      {"cntrl", "\0\x1f\x7f\x7f"sv},
    {"graph", "!~"},       {"lower", "az"},      {"print", " ~"},
    {"punct", "!/:@[`{~"}, {"space", "\t\r  "},  {"upper", "AZ"},
    {"word", "09AZ__az"},  {"xdigit", "09AFaf"},
};

Characters Named(std::string_view name) {
  Characters characters;
  for (const auto& [known, ranges] : kNamedClasses) {
    for (size_t i = 0; known == name && i < ranges.size(); i += 2)
      characters.emplace_back(ranges[i], ranges[i + 1]);
  }
  return characters;
}

Characters Complement(Characters characters) {
  std::ranges::sort(characters);
  Characters rest;
  int32_t next = 0;
  for (const auto& [first, last] : characters) {
    if (first > next) rest.emplace_back(next, first - 1);
    next = std::max(next, last + 1);
  }
  if (next <= kLastCharacter) rest.emplace_back(next, kLastCharacter);
  return rest;
}

void Append(Characters& characters, int32_t c) {
  if (characters.empty() || characters.back().second != c - 1) characters.emplace_back(c, c);
  characters.back().second = c;
}

// What all the cases of a letter have in common. Turkish's dotted and dotless i stand alone.
int32_t Folded(int32_t c) {
  return c == 0x130 || c == 0x131 ? c : utf8proc_tolower(utf8proc_toupper(c));
}

// The letters that Folded changes.
const std::vector<int32_t>& UnfoldedLetters() {
  static const std::vector<int32_t> all = [] {
    std::vector<int32_t> letters;
    for (int32_t c = 0; c <= kLastCharacter; ++c) {
      if (Folded(c) != c) letters.push_back(c);
    }
    return letters;
  }();
  return all;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text), rest_(text) {}

  Pattern ParseAll() {
    Pattern pattern = Choice(0);
    if (!rest_.empty()) Expected("'(' before ')'");
    return pattern;
  }

 private:
  struct Flags {
    bool any_case = false;
    bool dot_takes_newline = false;
  };

  [[noreturn]] void Expected(const char* what) const {
    lowering::Unsupported("expected %s at byte %zu of the regular expression '%.80s'", what,
                          text_.size() - rest_.size(), std::string(text_).c_str());
  }

  bool Skip(std::string_view prefix) {
    const bool found = rest_.starts_with(prefix);
    if (found) rest_.remove_prefix(prefix.size());
    return found;
  }

  std::string_view Until(std::string_view end) {
    const std::string_view before = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(before.size());
    if (!Skip(end)) Expected("a closing bracket");
    return before;
  }

  int32_t Next() {
    int32_t c = 0;
    const auto read =
        utf8proc_iterate(reinterpret_cast<const uint8_t*>(rest_.data()), std::ssize(rest_), &c);
    if (read <= 0) Expected("a character of UTF-8");
    rest_.remove_prefix(read);
    return c;
  }

  std::optional<int> Number(int base, size_t most_digits) {
    const std::string_view digits = rest_.substr(0, most_digits);
    unsigned value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
    if (error != std::errc()) return std::nullopt;
    rest_.remove_prefix(end - digits.begin());
    return static_cast<int>(std::min<unsigned>(value, kLastCharacter + 1));
  }

  void CountLookups(int64_t count) {
    lookups_ += count;
    if (lookups_ > kMaxLookups) Expected("fewer classes");
  }

  Pattern Choice(int depth) {
    if (depth > kMaxDepth) Expected("fewer nested groups");
    Pattern choice = {Kind::kChoice};
    do {
      Pattern& sequence = choice.parts.emplace_back();
      while (!rest_.empty() && rest_[0] != '|' && rest_[0] != ')')
        sequence.parts.push_back(Repeated(Atom(depth)));
    } while (Skip("|"));
    return choice;
  }

  // Nothing where a brace is only a character.
  std::optional<std::pair<int, int>> Counts() {
    constexpr size_t kDigits = 8;
    if (Skip("*")) return {{0, Pattern::kUnbounded}};
    if (Skip("+")) return {{1, Pattern::kUnbounded}};
    if (Skip("?")) return {{0, 1}};
    const std::string_view before = rest_;
    if (const std::optional<int> least = Skip("{") ? Number(10, kDigits) : std::nullopt) {
      const int most = Skip(",") ? Number(10, kDigits).value_or(Pattern::kUnbounded) : *least;
      if (Skip("}")) {
        if (std::max(*least, most) > kMaxRepeat || (most != Pattern::kUnbounded && most < *least))
          Expected("rising counts of at most 1000");
        return {{*least, most}};
      }
    }
    rest_ = before;
    return std::nullopt;
  }

  Pattern Repeated(Pattern atom) {
    const auto counts = Counts();
    if (!counts) return atom;
    Skip("?");  // The longest match counts, however lazily it is asked for.
    Pattern repeat = {.kind = Kind::kRepeat, .least = counts->first, .most = counts->second};
    repeat.parts.push_back(std::move(atom));
    return repeat;
  }

  Pattern Atom(int depth) {
    if (Counts()) Expected("something to repeat");
    if (Skip("(")) return Group(depth);
    if (Skip("^") || Skip("\\A")) return {Kind::kStart};
    if (Skip("$") || Skip("\\z")) return {Kind::kEnd};
    if (Skip("\\b")) return {Kind::kBoundary};
    if (Skip("\\B")) return {Kind::kNoBoundary};
    if (Skip("\\C")) return {Kind::kByte};
    if (Skip("[")) return {Kind::kCharacter, Bracket()};
    if (Skip(".")) {
      const Characters left_out =
          flags_.dot_takes_newline ? Characters() : Characters{{'\n', '\n'}};
      return {Kind::kCharacter, Complement(left_out)};
    }
    if (std::optional<Characters> named = Class()) return {Kind::kCharacter, std::move(*named)};
    const int32_t c = Character();
    return {Kind::kCharacter, InAnyCase({{c, c}})};
  }

  Pattern Group(int depth) {
    const Flags outer = flags_;
    if (Skip("?P<")) {
      Until(">");
    } else if (Skip("?")) {
      for (bool on = true; !Skip(":");) {
        if (Skip(")")) return {};  // The flags hold to the end of the enclosing group.
        if (Skip("i")) {
          flags_.any_case = on;
        } else if (Skip("s")) {
          flags_.dot_takes_newline = on;
        } else if (!std::exchange(on, false) || !Skip("-")) {
          Expected("the flag 'i' or 's'");
        }
      }
    }
    Pattern inner = Choice(depth + 1);
    if (!Skip(")")) Expected("')'");
    flags_ = outer;
    return inner;
  }

  Characters Bracket() {
    const bool negated = Skip("^");
    Characters all;
    do {
      std::optional<Characters> item = Class();
      if (!item && Skip("[:")) {
        const bool others = Skip("^");
        item = Signed(Named(Until(":]")), others);
      }
      if (!item) {
        const int32_t first = Character();
        const int32_t last = !rest_.starts_with("-]") && Skip("-") ? Character() : first;
        if (last < first) Expected("a rising range");
        item = InAnyCase({{first, last}});
      }
      CountLookups(std::ssize(*item));
      all.insert(all.end(), item->begin(), item->end());
    } while (!Skip("]"));
    return negated ? Complement(all) : all;
  }

  // \d, \s, \w, \p and their opposites.
  std::optional<Characters> Class() {
    for (const std::string_view names : {"\\d\\D", "\\s\\S", "\\w\\W"}) {
      const bool others = Skip(names.substr(2));
      if (others || Skip(names.substr(0, 2))) return Signed(Named(names.substr(1, 1)), others);
    }
    const bool others = Skip("\\P");
    if (!others && !Skip("\\p")) return std::nullopt;
    const bool braced = Skip("{");
    const bool negated = braced && Skip("^");
    const std::string_view name = braced ? Until("}") : rest_.substr(0, 1);
    if (!braced) Next();
    CountLookups(kLastCharacter);
    Characters category;
    for (int32_t c = 0; c <= kLastCharacter && !name.empty(); ++c) {
      const std::string_view own = utf8proc_category_string(c);
      if (own.starts_with(name) && own != "Cn") Append(category, c);
    }
    return Signed(std::move(category), others != negated);
  }

  Characters Signed(Characters named, bool others) {
    if (named.empty()) Expected("a class of POSIX or a general category of Unicode");
    named = InAnyCase(std::move(named));
    return others ? Complement(named) : named;
  }

  Characters InAnyCase(Characters characters) {
    if (!flags_.any_case) return characters;
    // Once toward the folded letters, and once back from them.
    for (const bool back : {false, true}) {
      CountLookups(std::ssize(UnfoldedLetters()) * std::ssize(characters));
      Characters more = characters;
      for (const int32_t letter : UnfoldedLetters()) {
        const int32_t from = back ? Folded(letter) : letter;
        const auto holds = [&](const auto& range) {
          return range.first <= from && from <= range.second;
        };
        if (std::ranges::any_of(characters, holds)) Append(more, back ? letter : Folded(letter));
      }
      characters = Complement(Complement(more));
    }
    return characters;
  }

  int32_t Character() {
    if (!Skip("\\")) return Next();
    if (Skip("x")) {
      const bool braced = Skip("{");
      const std::optional<int> c = Number(16, braced ? 8 : 2);
      if (!c || *c > kLastCharacter || (braced && !Skip("}"))) Expected("a code point");
      return *c;
    }
    if (rest_.starts_with('0')) return Number(8, 3).value_or(0);
    const int32_t c = Next();
    if (c < 0x80) {
      if (const size_t at = "afnrtv"sv.find(static_cast<char>(c)); at != std::string_view::npos)
        return "\a\f\n\r\t\v"[at];
      if (std::isalnum(c) == 0) return c;
    }
    Expected("a known escape");
  }

  std::string_view text_;
  std::string_view rest_;
  Flags flags_;
  int64_t lookups_ = 0;
};

}  // namespace

Pattern Parse(std::string_view text) { return Parser(text).ParseAll(); }

Pattern Whole(Pattern pattern) {
  return {.parts = {{Kind::kStart}, std::move(pattern), {Kind::kEnd}}};
}

}  // namespace tiercel::onnx::regex
