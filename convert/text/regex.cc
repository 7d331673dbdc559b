#include "convert/text/regex.h"

#include <cctype>

#include "serialization/lowering/failure.h"

namespace tiercel::text {
namespace {

constexpr std::string_view kWord = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";

// PCRE2 takes a bare script's name to include the characters that it shares with others.
std::string TranslateProperty(std::string_view name) {
  constexpr std::string_view kSame[][2] = {
      {"Letter", "L"},      {"Mark", "M"},           {"Number", "N"},
      {"Punctuation", "P"}, {"Symbol", "S"},         {"Separator", "Z"},
      {"Emoji", "Emoji"},   {"Alpha", "Alphabetic"}, {"Alphabetic", "Alphabetic"},
      {"Yi", "sc=Yi"},      {"Any", "Any"},          {"White_Space", "White_Space"}};
  for (const auto& [from, to] : kSame) {
    if (name == from) return std::string(to);
  }
  return (name.size() <= 2 ? "" : "sc=") + std::string(name);
}

class Translator {
 public:
  Translator(std::string_view regex, RegexSyntax syntax)
      : rest_(regex), is_rust_(syntax == RegexSyntax::kRust) {}

  std::string Run() {
    while (!rest_.empty()) {
      if (Take("\\")) {
        Escape();
      } else if (rest_.starts_with("[")) {
        OpenClass();
      } else if (depth_ > 0) {
        InClass();
      } else {
        Outside();
      }
    }
    return std::move(made_);
  }

 private:
  [[noreturn]] static void Refuse(std::string_view part) {
    lowering::Unsupported("'%.*s' in a regex is not supported", static_cast<int>(part.size()),
                          part.data());
  }

  bool Take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  std::string_view TakeBytes(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view TakeToBrace() {
    const std::string_view inside = TakeBytes(rest_.find('}'));
    if (!Take("}")) lowering::Invalid("expected a '}' in the regex, found its end");
    return inside;
  }

  void Escape() {
    if (rest_.empty()) lowering::Invalid("expected more after the regex's last backslash");
    const char c = TakeBytes(1)[0];
    // Outside a class, Oniguruma counts Latin-1's superscripts and fractions.
    const char* more = is_rust_      ? "\\p{Join_Control}"
                       : depth_ == 0 ? "\u00b2\u00b3\u00b9\u00bc-\u00be"
                                     : "";
    const std::string letters = std::string(kWord) + more;
    const std::string word = "[" + letters + "]";
    if ((c == 'p' || c == 'P') && Take("{")) {
      made_ += Take("^") == (c == 'p') ? "\\P{" : "\\p{";
      made_ += TranslateProperty(TakeToBrace()) + "}";
    } else if (c == 'x' && Take("{")) {
      made_.append("\\x{").append(TakeToBrace()).append("}");
    } else if (c == 'u' || (c == 'x' && !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '7')) {
      made_.append("\\x{").append(TakeBytes(c == 'u' ? 4 : 2)).append("}");
    } else if (c == 's' || c == 'S') {
      // PCRE2's own has U+180E too.
      made_ += c == 's' ? "\\p{White_Space}" : "\\P{White_Space}";
    } else if (c == 'w' || c == 'W') {
      made_.append(c == 'w' ? "[" : "[^").append(letters).append("]");
    } else if (c == 'b' && depth_ == 0) {
      made_ += "(?:(?<=" + word + ")(?!" + word + ")|(?<!" + word + ")(?=" + word + "))";
    } else if (c == 'v') {
      made_ += "\\x{b}";
    } else if (std::isalnum(static_cast<unsigned char>(c)) != 0 &&
               std::string_view("dDtnrfaAz").find(c) == std::string_view::npos) {
      Refuse(std::string{'\\', c});
    } else if (is_rust_ && depth_ == 0 && (c == '<' || c == '>')) {
      Refuse(std::string{'\\', c});
    } else {
      made_ += {'\\', c};
    }
  }

  void OpenClass() {
    if (rest_.starts_with("[:")) Refuse("[:");
    Take("[");
    made_ += Take("^") ? "[^" : "[";
    if (Take("]")) made_ += "\\]";
    ++depth_;
  }

  // Of the operators of extended classes, only "&&" is common to all.
  void InClass() {
    if (rest_.starts_with("--") || rest_.starts_with("~~")) Refuse(rest_.substr(0, 2));
    const char c = TakeBytes(1)[0];
    if (c == ']') --depth_;
    // After a class or a property, a hyphen makes no range.
    const bool is_plain_hyphen = c == '-' && made_.ends_with("]") && !made_.ends_with("\\]");
    if (c == '|' || c == '~' || is_plain_hyphen) made_ += '\\';
    made_ += c;
  }

  void Outside() {
    if (rest_.starts_with("(?") || rest_.starts_with("(*")) {
      for (const std::string_view start : {"(?:", "(?=", "(?!", "(?<=", "(?<!", "(?>", "(?i:"}) {
        if (Take(start)) return void(made_ += start);
      }
      // Elsewhere, the two differ on which alternatives it reaches.
      if (!made_.empty() || !Take("(?i)")) Refuse(rest_.substr(0, 3));
      made_ = "(?i)";
    } else if (rest_.starts_with("{")) {
      Interval();
    } else if (is_rust_ && (rest_[0] == '^' || rest_[0] == '$')) {
      made_ += TakeBytes(1) == "^" ? "\\A" : "\\z";
    } else {
      made_ += TakeBytes(1);
    }
  }

  // In Oniguruma "{1,3}+" and "{3}?" are repeats of repeats.
  void Interval() {
    const size_t end = rest_.find_first_not_of("0123456789,", 1);
    if (end == std::string_view::npos || rest_[end] != '}') {
      Take("{");
      made_ += "\\{";
      return;
    }
    if (rest_.starts_with("{,}")) Refuse("{,}");
    const bool is_exact = rest_.substr(0, end).find(',') == std::string_view::npos;
    const std::string_view next = rest_.substr(end + 1, 1);
    if (!is_rust_ && (next == "+" || (next == "?" && is_exact))) Refuse(rest_.substr(0, end + 2));
    made_ += TakeBytes(end + 1);
  }

  std::string_view rest_;
  bool is_rust_;
  std::string made_;
  size_t depth_ = 0;  // Of classes.
};

}  // namespace

std::string TranslateRegex(std::string_view regex, RegexSyntax syntax) {
  return Translator(regex, syntax).Run();
}

}  // namespace tiercel::text
