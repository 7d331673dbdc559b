#include "text/template/lexer.h"

#include <algorithm>
#include <charconv>

#include "text/template/numbers.h"
#include "text/template/strings.h"

namespace tiercel::text::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsNamePart(char c) {
  return IsDigit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

// Every kind of line ending becomes "\n", and a last one is dropped.
std::string_view PlainNewlines(Context& context, std::string_view source) {
  if (source.find('\r') != kNowhere) {
    const Value lines =
        Replace(context, Value::Text(source), Value::Text("\r\n"), Value::Text("\n"));
    source = Replace(context, lines, Value::Text("\r"), Value::Text("\n")).text();
  }
  if (source.ends_with('\n')) source.remove_suffix(1);
  return source;
}

class Lexer {
 public:
  Lexer(Context& context, std::string_view source, Vector<Token>& tokens)
      : context_(context), source_(source), tokens_(tokens) {}

  void Run() {
    while (context_.ok() && at_ < source_.size()) {
      size_t open = source_.find('{', at_);
      while (open != kNowhere && !IsOneOf(open + 1, "{%#")) open = source_.find('{', open + 1);
      if (open == kNowhere) {
        AddData(source_.substr(at_));
        break;
      }
      const char opener = source_[open + 1];
      DataUpToTag(open);
      if (opener == '#') {
        Comment();
      } else if (const size_t end = EndOfWord(at_, "raw"); opener == '%' && end != kNowhere) {
        Raw(end);
      } else {
        Tag(opener == '%');
      }
    }
    Add(Token::kEnd, "the end");
  }

 private:
  char At(size_t at) const { return at < source_.size() ? source_[at] : '\0'; }
  bool IsOneOf(size_t at, std::string_view set) const { return set.find(At(at)) != kNowhere; }
  bool Has(size_t at, std::string_view text) const { return source_.substr(at).starts_with(text); }

  void MoveTo(size_t at) {
    line_ += std::count(source_.begin() + at_, source_.begin() + at, '\n');
    context_.set_line(line_);
    at_ = at;
  }

  void Add(Token::Type type, std::string_view spelling, Value value = {}) {
    if (Status added = tokens_.Append({type, line_, spelling, value}); !added.ok()) {
      context_.Fail(std::move(added));
    }
  }
  void AddData(std::string_view data) {
    if (!data.empty()) Add(Token::kData, "text", Value::Text(data));
  }
  void Take(Token::Type type, size_t end, Value value = {}) {
    Add(type, source_.substr(at_, end - at_), value);
    MoveTo(end);
  }

  // Also passes the tag's opener and sign.
  void DataUpToTag(size_t open) {
    std::string_view data = source_.substr(at_, open - at_);
    if (At(open + 2) == '-') {
      data = data.substr(0, SkipBlanksBack(data, data.size()));
    } else if (At(open + 2) != '+' && At(open + 1) != '{') {
      const size_t line_start = data.rfind('\n') + 1;
      const bool starts_line = line_start > 0 || at_ == 0 || source_[at_ - 1] == '\n';
      if (starts_line && SkipBlanks(data, line_start) == data.size()) {
        data = data.substr(0, line_start);
      }
    }
    AddData(data);
    MoveTo(open + (IsOneOf(open + 2, "+-") ? 3 : 2));
  }

  // Passes `closer` with its sign and the whitespace that goes with it, if that comes next.
  bool Close(std::string_view closer) {
    const bool is_print = closer == "}}";
    if (At(at_) == '-' && Has(at_ + 1, closer)) {
      MoveTo(SkipBlanks(source_, at_ + 3));
    } else if (!is_print && At(at_) == '+' && Has(at_ + 1, closer)) {
      MoveTo(at_ + 3);
    } else if (Has(at_, closer)) {
      MoveTo(at_ + (!is_print && At(at_ + 2) == '\n' ? 3 : 2));
    } else {
      return false;
    }
    return true;
  }

  void Comment() {
    const size_t end = source_.find("#}", at_);
    if (end == kNowhere) {
      context_.Fail("a comment has no end");
      return;
    }
    MoveTo(end > at_ && IsOneOf(end - 1, "+-") ? end - 1 : end);
    Close("#}");
  }

  // Where the closer is, if only `word` lies between `at` and it.
  size_t EndOfWord(size_t at, std::string_view word) const {
    at = SkipBlanks(source_, at);
    if (!Has(at, word)) return kNowhere;
    at = SkipBlanks(source_, at + word.size());
    return Has(IsOneOf(at, "+-") ? at + 1 : at, "%}") ? at : kNowhere;
  }

  void Raw(size_t closer) {
    MoveTo(closer);
    // Jinja keeps the newline after this one tag.
    if (Has(at_, "%}")) {
      MoveTo(at_ + 2);
    } else if (At(at_) == '+') {
      context_.Fail("'raw' cannot end with a plus sign");
    } else {
      Close("%}");
    }
    for (size_t open = source_.find("{%", at_); open != kNowhere;
         open = source_.find("{%", open + 1)) {
      const size_t end = EndOfWord(open + (IsOneOf(open + 2, "+-") ? 3 : 2), "endraw");
      if (end == kNowhere) continue;
      DataUpToTag(open);
      MoveTo(end);
      Close("%}");
      return;
    }
    context_.Fail("'raw' has no 'endraw'");
  }

  void Tag(bool is_statement) {
    Add(is_statement ? Token::kOpenTag : Token::kOpenPrint, is_statement ? "{%" : "{{");
    const std::string_view closer = is_statement ? "%}" : "}}";
    int braces = 0;
    while (context_.ok()) {
      MoveTo(SkipBlanks(source_, at_));
      if (braces == 0 && Close(closer)) return Add(Token::kClose, closer);
      if (IsDigit(At(at_))) {
        Number();
      } else if (IsNamePart(At(at_))) {
        size_t end = at_;
        while (IsNamePart(At(end))) ++end;
        Take(Token::kName, end);
      } else if (IsOneOf(at_, "'\"")) {
        String();
      } else if (Has(at_, "//") || Has(at_, "**") || (IsOneOf(at_, "=!<>") && At(at_ + 1) == '=')) {
        Take(Token::kSymbol, at_ + 2);
      } else if (IsOneOf(at_, "+-*/%~[](){}<>=.:|,")) {
        braces += At(at_) == '{' ? 1 : At(at_) == '}' ? -1 : 0;
        Take(Token::kSymbol, at_ + 1);
      } else if (at_ == source_.size()) {
        context_.Fail("a tag has no end");
      } else {
        context_.Fail("unexpected byte 0x%02x in a tag", static_cast<uint8_t>(At(at_)));
      }
    }
  }

  size_t SkipDigits(size_t at) const {
    while (IsDigit(At(at)) || (At(at) == '_' && IsDigit(At(at + 1)))) ++at;
    return at;
  }

  void Number() {
    size_t end = SkipDigits(at_);
    // In `a.0.1` both are indices.
    if (source_[at_ - 1] != '.') {
      if (At(end) == '.' && IsDigit(At(end + 1))) end = SkipDigits(end + 1);
      const size_t exponent = end + (IsOneOf(end + 1, "+-") ? 2 : 1);
      if (IsOneOf(end, "eE") && IsDigit(At(exponent))) end = SkipDigits(exponent);
    }
    Take(Token::kLiteral, end, ParseNumber(context_, source_.substr(at_, end - at_)));
  }

  void String() {
    const char quote = At(at_);
    size_t end = at_ + 1;
    while (end < source_.size() && source_[end] != quote) end += source_[end] == '\\' ? 2 : 1;
    if (end >= source_.size()) {
      context_.Fail("a string has no end");
      return;
    }
    Take(Token::kLiteral, end + 1, Unescape(source_.substr(at_ + 1, end - at_ - 1)));
  }

  Value Unescape(std::string_view rest) {
    if (rest.find('\\') == kNowhere) return Value::Text(rest);
    Value text = Value::Text();
    for (size_t slash = rest.find('\\'); slash != kNowhere && context_.ok();
         slash = rest.find('\\')) {
      context_.Append(text, rest.substr(0, slash));
      rest.remove_prefix(slash + 1);
      rest.remove_prefix(Escape(rest, text));
    }
    context_.Append(text, rest);
    return text;
  }

  // Says how much it read of `rest`, which follows a backslash.
  size_t Escape(std::string_view rest, Value& text) {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    const char letter = rest[0];
    if (letter == '\n') return 1;
    if (const size_t index = kLetters.find(letter); index != kNowhere) {
      context_.Append(text, kMeanings.substr(index, 1));
      return 1;
    }
    const size_t hex_digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
    if (hex_digits == 0 && (letter < '0' || letter > '7')) {
      if (letter == 'N' || (letter & 0x80) != 0) context_.Unsupported("this escape in a string");
      context_.Append(text, "\\");
      return 0;
    }
    const std::string_view digits =
        hex_digits != 0 ? rest.substr(1, hex_digits) : rest.substr(0, 3);
    uint32_t character = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), character,
                                      hex_digits != 0 ? 16 : 8)
                          .ptr;
    if (end < digits.data() + hex_digits || character > 0x10ffff || character >> 11 == 0x1b) {
      context_.Fail("an escape in a string names no character");
    }
    context_.AppendCharacter(text, character, false);
    return end - rest.data();
  }

  Context& context_;
  std::string_view source_;
  Vector<Token>& tokens_;
  size_t at_ = 0;
  uint32_t line_ = 1;
};

}  // namespace

void Tokenize(Context& context, std::string_view source, Vector<Token>& tokens) {
  Lexer(context, PlainNewlines(context, source), tokens).Run();
}

}  // namespace tiercel::text::jinja
