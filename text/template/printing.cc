#include "text/template/printing.h"

#include <charconv>
#include <cmath>
#include <cstdio>

#include "text/template/numbers.h"
#include "text/template/operators.h"
#include "text/unicode/characters.h"

namespace tiercel::text::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// Room for a pair of surrogates. It is empty if the character stands for itself.
using Escaped = char[16];

template <class Escaper>
void AppendQuoted(Context& context, Value& out, const Value& text, char quote,
                  const Escaper& escape) {
  context.AppendCharacter(out, quote, false);
  if (!context.Scan(4 * size_t{text.size})) return;
  size_t done = 0;
  for (size_t at = 0; at < text.size;) {
    const size_t begin = at;
    const char32_t c = NextCharacter(text.text(), at);
    Escaped escaped = {};
    const size_t letter = std::u32string_view(U"\\\n\r\t").find(c);
    if (letter != kNowhere || c == static_cast<char32_t>(quote)) {
      escaped[0] = '\\';
      escaped[1] = letter != kNowhere ? "\\nrt"[letter] : quote;
    } else if (c < ' ' || c >= 0x7f) {
      escape(static_cast<unsigned>(c), escaped);
    }
    if (escaped[0] == '\0') continue;
    context.Append(out, text.Part(done, begin));
    context.Append(out, escaped, text.IsGuarded(begin));
    if (!context.ok()) return;
    done = at;
  }
  context.Append(out, text.Part(done, text.size));
  context.AppendCharacter(out, quote, false);
}

void EscapeForPython(unsigned c, Escaped& escaped) {
  if (IsBetween(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO)) return;
  std::snprintf(escaped, sizeof(escaped),
                c < 0x100     ? "\\x%02x"
                : c < 0x10000 ? "\\u%04x"
                              : "\\U%08x",
                c);
}

void EscapeForJson(unsigned c, Escaped& escaped) {
  if (c == '\b' || c == '\f') {
    std::snprintf(escaped, sizeof(escaped), "\\%c", c == '\b' ? 'b' : 'f');
  } else if (c < 0x10000) {
    std::snprintf(escaped, sizeof(escaped), "\\u%04x", c);
  } else {
    std::snprintf(escaped, sizeof(escaped), "\\u%04x\\u%04x",
                  0xd800 + ((c - 0x10000) >> 10 & 0x3ff), 0xdc00 + (c & 0x3ff));
  }
}

// Python's repr().
void Represent(Context& context, Value& out, const Value& value) {
  const Context::Nested nested(context);
  if (!context.ok()) return;
  if (value.is(Kind::kUndefined)) return context.Append(out, "Undefined");
  if (value.is(Kind::kNone)) return context.Append(out, "None");
  if (value.is(Kind::kBool)) return context.Append(out, value.truth() ? "True" : "False");
  if (value.is_number()) return AppendNumber(context, out, value);
  if (value.is(Kind::kText)) {
    const bool is_double =
        value.text().find('\'') != kNowhere && value.text().find('"') == kNowhere;
    if (value.markup) context.Append(out, "Markup(");
    AppendQuoted(context, out, value, is_double ? '"' : '\'', EscapeForPython);
    if (value.markup) context.Append(out, ")");
    return;
  }
  const bool is_map = value.is(Kind::kMap);
  const bool is_list = value.is(Kind::kList);
  if (!is_map && !is_list && !value.is(Kind::kTuple)) {
    context.Unsupported("printing", value.type_name());
    return;
  }
  context.Append(out, is_map ? "{" : is_list ? "[" : "(");
  for (size_t i = 0; i < value.size && context.ok(); ++i) {
    if (i > 0) context.Append(out, is_map && i % 2 == 1 ? ": " : ", ");
    Represent(context, out, value[i]);
  }
  context.Append(out, is_map ? "}" : is_list ? "]" : value.size == 1 ? ",)" : ")");
}

class JsonWriter {
 public:
  JsonWriter(Context& context, const JsonStyle& style) : context_(context), style_(style) {}

  const Value& text() const { return out_; }

  void Write(const Value& value) {
    const Context::Nested nested(context_);
    if (!context_.ok()) return;
    if (value.is(Kind::kText)) {
      AppendQuoted(context_, out_, value, '"', [&](unsigned c, Escaped& escaped) {
        if (c < ' ' || style_.ascii) EscapeForJson(c, escaped);
      });
    } else if (value.is(Kind::kList) || value.is(Kind::kTuple)) {
      WriteItems(value, false);
    } else if (value.is(Kind::kMap)) {
      const Value pairs = MapPairs(context_, value);
      WriteItems(
          style_.sort_keys ? Sorted(context_, pairs, MapColumn(context_, value, 0), false) : pairs,
          true);
    } else {
      WriteScalar(value);
    }
  }

 private:
  void WriteScalar(const Value& value) {
    if (value.is(Kind::kNone)) {
      context_.Append(out_, "null");
    } else if (value.is(Kind::kBool)) {
      context_.Append(out_, value.truth() ? "true" : "false");
    } else if (!value.is_number()) {
      context_.Expected("what JSON can hold", value);
    } else if (std::isfinite(value.number())) {
      AppendNumber(context_, out_, value);
    } else {
      context_.Append(out_, value.real > 0 ? "Infinity" : value.real < 0 ? "-Infinity" : "NaN");
    }
  }

  void NewLine() {
    if (!style_.indent.is_given()) return;
    context_.Append(out_, "\n");
    for (int i = 0; i < level_ && context_.Step(); ++i) context_.Append(out_, style_.indent);
  }

  void WriteKey(const Value& key) {
    if (key.is(Kind::kText)) {
      Write(key);
    } else {
      context_.Append(out_, "\"");
      WriteScalar(key);
      context_.Append(out_, "\"");
    }
    context_.Append(out_, style_.colon);
  }

  void WriteItems(const Value& items, bool are_pairs) {
    context_.Append(out_, are_pairs ? "{" : "[");
    ++level_;
    for (size_t i = 0; i < items.size && context_.ok(); ++i) {
      if (i > 0) context_.Append(out_, style_.comma);
      NewLine();
      if (are_pairs) WriteKey(items[i][0]);
      Write(are_pairs ? items[i][1] : items[i]);
    }
    --level_;
    if (items.size != 0) NewLine();
    context_.Append(out_, are_pairs ? "}" : "]");
  }

  Context& context_;
  const JsonStyle& style_;
  Value out_ = Value::Text();
  int level_ = 0;
};

// The argument that `field` names. `automatic` counts the fields that name none.
Value FieldValue(Context& context, std::string_view field, Arguments arguments, size_t& automatic) {
  size_t index = field.empty() ? automatic++ : SIZE_MAX;
  const char* end = field.data() + field.size();
  if (std::from_chars(field.data(), end, index).ptr != end) index = SIZE_MAX;
  for (size_t i = 0; i < arguments.size() && context.ok(); ++i) {
    const Argument& argument = arguments[i];
    if (argument.Fills(context, i, field, index)) return argument.value;
  }
  return context.Unsupported("a format with an unknown field or a specification", field);
}

}  // namespace

void Print(Context& context, Value& text, const Value& value) {
  if (value.is(Kind::kText)) {
    context.Append(text, value);
  } else if (!value.is(Kind::kUndefined)) {
    Represent(context, text, value);
  }
}

Value ToText(Context& context, const Value& value) {
  if (value.is(Kind::kText)) return value;
  Value text = Value::Text();
  Print(context, text, value);
  return text;
}

Value ToJson(Context& context, const Value& value, const JsonStyle& style) {
  JsonWriter writer(context, style);
  writer.Write(value);
  return writer.text();
}

Value Interpolate(Context& context, const Value& format, const Value& values) {
  if (format.markup) return context.Unsupported("formatting markup");
  const bool is_tuple = values.is(Kind::kTuple);
  const size_t count = is_tuple ? values.size : 1;
  Value out = Value::Text();
  size_t used = 0;
  size_t done = 0;
  for (size_t at = format.text().find('%'); at != kNowhere && context.Step();
       at = format.text().find('%', done)) {
    const char letter = at + 1 < format.size ? format.bytes[at + 1] : '\0';
    context.Append(out, format.Part(done, letter == '%' ? at + 1 : at));
    done = at + 2;
    if (letter == '%') continue;
    if (letter != 's' && letter != 'd') return context.Unsupported("a format other than %s or %d");
    if (used == count) return context.Fail("a format has too few arguments");
    const Value value = is_tuple ? values[used] : values;
    ++used;
    if (letter == 'd' && !value.is_number()) return context.Expected("a number", value);
    Print(context, out, letter == 'd' ? ToInteger(context, value) : value);
  }
  if (used != count) return context.Fail("a format has too many arguments");
  context.Append(out, format.Part(done, format.size));
  return out;
}

Value Format(Context& context, const Value& format, Arguments arguments) {
  const std::string_view text = format.text();
  Value out = Value::Text();
  size_t automatic = 0;
  size_t done = 0;
  context.Scan(4 * text.size());
  for (size_t at = text.find_first_of("{}"); at != kNowhere && context.Step();
       at = text.find_first_of("{}", done)) {
    const bool is_doubled = at + 1 < text.size() && text[at + 1] == text[at];
    context.Append(out, format.Part(done, is_doubled ? at + 1 : at));
    done = at + 2;
    if (is_doubled) continue;
    const size_t end = text.find('}', at + 1);
    if (text[at] == '}' || end == kNowhere) return context.Fail("a format has a lone brace");
    Print(context, out,
          FieldValue(context, text.substr(at + 1, end - at - 1), arguments, automatic));
    done = end + 1;
  }
  context.Append(out, format.Part(done, format.size));
  return out;
}

}  // namespace tiercel::text::jinja
