// The methods of Python's strings, maps and lists.

#include <algorithm>
#include <optional>

#include "text/template/builtins.h"
#include "text/template/operators.h"
#include "text/template/printing.h"
#include "text/template/strings.h"

namespace tiercel::text::jinja {
namespace {

template <Side kSide>
Value StripSide(const Call& call) {
  return Strip(call.context, call.self, call[0], kSide);
}

template <Side kSide>
Value SplitFrom(const Call& call) {
  return Split(call.context, call.self, call[0], call.Integer(1, -1), kSide);
}

template <Case kCase>
Value InCase(const Call& call) {
  return ChangeCase(call.context, call.self, kCase);
}

// The part of a text that a search's second and third arguments leave.
struct Window {
  Value text;
  int64_t start;  // In characters.
};

// None if it starts after its end, where not even an empty text is found.
std::optional<Window> WindowOf(const Call& call) {
  if (!call[1].is_given() && !call[2].is_given()) return Window{call.self, 0};
  const int64_t length = Length(call.context, call.self).integer;
  const auto resolve = [&](int64_t at) { return at < 0 ? std::max<int64_t>(at + length, 0) : at; };
  const int64_t start = resolve(call.Integer(1, 0));
  const int64_t end = std::min(resolve(call.Integer(2, length)), length);
  if (start > end) return std::nullopt;
  return Window{Slice(call.context, call.self, Value::Integer(start), Value::Integer(end), {}),
                start};
}

template <Side kSide>
bool HasAffix(Context& context, const Value& text, const Value& affix) {
  if (!context.Require(affix, Kind::kText) || !context.Scan(affix.size)) return false;
  return kSide == kLeft ? text.text().starts_with(affix.text())
                        : text.text().ends_with(affix.text());
}

template <Side kSide>
Value HasAnyAffix(const Call& call) {
  const std::optional<Window> window = WindowOf(call);
  if (!window) return Value::Bool(false);
  const auto has = [&](const Value& affix) {
    return HasAffix<kSide>(call.context, window->text, affix);
  };
  if (!call[0].is(Kind::kTuple)) return Value::Bool(has(call[0]));
  for (size_t i = 0; i < call[0].size && call.context.ok(); ++i) {
    if (has(call[0][i])) return Value::Bool(true);
  }
  return Value::Bool(false);
}

template <Side kSide>
Value RemoveAffix(const Call& call) {
  const size_t size = HasAffix<kSide>(call.context, call.self, call[0]) ? call[0].size : 0;
  return kSide == kLeft ? call.self.Part(size, call.self.size)
                        : call.self.Part(0, call.self.size - size);
}

template <Side kSide>
Value FindFrom(const Call& call) {
  const std::string_view part = call.Text(0).text();
  const std::optional<Window> window = WindowOf(call);
  if (!window) return Value::Integer(-1);
  const std::string_view text = window->text.text();
  const size_t at =
      kSide == kLeft ? Find(call.context, text, part) : FindLast(call.context, text, part);
  if (at == std::string_view::npos) return Value::Integer(-1);
  return Value::Integer(window->start + Length(call.context, window->text.Part(0, at)).integer);
}

Value CountParts(const Call& call) {
  const Value part = call.Text(0);
  const std::optional<Window> window = WindowOf(call);
  if (!window) return Value::Integer(0);
  if (part.size == 0) return Value::Integer(Length(call.context, window->text).integer + 1);
  return Value::Integer(int64_t{Split(call.context, window->text, part, -1, kLeft).size} - 1);
}

constexpr Builtin kTextMethods[] = {
    {"strip", "chars?", StripSide<kBoth>},
    {"lstrip", "chars?", StripSide<kLeft>},
    {"rstrip", "chars?", StripSide<kRight>},
    {"split", "sep? maxsplit?", SplitFrom<kLeft>},
    {"rsplit", "sep? maxsplit?", SplitFrom<kRight>},
    {"splitlines", "keepends?",
     [](const Call& c) { return SplitLines(c.context, c.self, c[0].truth()); }},
    {"startswith", "prefix start? end?", HasAnyAffix<kLeft>},
    {"endswith", "suffix start? end?", HasAnyAffix<kRight>},
    {"removeprefix", "prefix", RemoveAffix<kLeft>},
    {"removesuffix", "suffix", RemoveAffix<kRight>},
    {"find", "sub start? end?", FindFrom<kLeft>},
    {"rfind", "sub start? end?", FindFrom<kRight>},
    {"count", "sub start? end?", CountParts},
    {"replace", "old new count?",
     [](const Call& c) {
       return Replace(c.context, c.self, c.Text(0), c.Text(1), c.Integer(2, -1));
     }},
    {"join", "iterable",
     [](const Call& c) { return Join(c.context, c.self, Items(c.context, c[0])); }},
    {"format", "*", [](const Call& c) { return Format(c.context, c.self, c.arguments); }},
    {"lower", "", InCase<Case::kLower>},
    {"upper", "", InCase<Case::kUpper>},
    {"capitalize", "", InCase<Case::kCapitalized>},
    {"title", "", InCase<Case::kTitle>},
};

constexpr std::string_view kOtherTextMethods[] = {
    "casefold",    "center",  "encode",     "expandtabs", "format_map",   "index",     "isalnum",
    "isalpha",     "isascii", "isdecimal",  "isdigit",    "isidentifier", "islower",   "isnumeric",
    "isprintable", "isspace", "istitle",    "isupper",    "ljust",        "maketrans", "partition",
    "rindex",      "rjust",   "rpartition", "swapcase",   "translate",    "zfill"};

Value Get(const Call& call) {
  const Value* found = Lookup(call.context, call.self, call[0]);
  return found != nullptr ? *found : call.Or(1, Value::None());
}

// Nothing can change either, but `sameas` tells them apart.
Value Copy(const Call& call) {
  Value copy = Value::Of(call.self.kind);
  for (size_t i = 0; i < call.self.size && call.context.ok(); ++i)
    call.context.Push(copy, call.self[i]);
  return call.context.ok() ? copy : call.self;
}

constexpr Builtin kMapMethods[] = {
    {"get", "key default?", Get},
    {"items", "", [](const Call& c) { return MapPairs(c.context, c.self).As(Kind::kView); }},
    {"keys", "", [](const Call& c) { return MapColumn(c.context, c.self, 0).As(Kind::kView); }},
    {"values", "", [](const Call& c) { return MapColumn(c.context, c.self, 1).As(Kind::kView); }},
    {"copy", "", Copy},
};

Value IndexOf(const Call& call) {
  for (uint32_t i = 0; i < call.self.size && call.context.ok(); ++i) {
    if (Equal(call.context, call.self[i], call[0])) return Value::Integer(i);
  }
  return call.context.Fail("the list lacks the item");
}

Value CountItems(const Call& call) {
  int64_t count = 0;
  for (size_t i = 0; i < call.self.size && call.context.ok(); ++i) {
    if (Equal(call.context, call.self[i], call[0])) ++count;
  }
  return Value::Integer(count);
}

// Tuples and ranges have the first two.
constexpr Builtin kListMethods[] = {
    {"index", "value", IndexOf}, {"count", "value", CountItems}, {"copy", "", Copy}};

std::span<const Builtin> MethodsOf(const Value& self) {
  if (self.is(Kind::kText)) return kTextMethods;
  if (self.is(Kind::kMap)) return kMapMethods;
  if (self.is(Kind::kList)) return kListMethods;
  if (self.is_array()) return std::span(kListMethods).first(2);
  return {};
}

}  // namespace

bool HasMethod(const Value& self, std::string_view name) {
  return FindBuiltin(MethodsOf(self), name) != nullptr ||
         (self.is(Kind::kText) && std::ranges::count(kOtherTextMethods, name) != 0);
}

bool ChangesMap(const Value& self, std::string_view name) {
  constexpr std::string_view kNames[] = {"clear", "pop", "popitem", "setdefault", "update"};
  return self.is(Kind::kMap) && std::ranges::count(kNames, name) != 0;
}

Value CallMethod(Context& context, std::string_view name, const Value& self, Arguments arguments) {
  if (self.markup) return context.Unsupported("markup's method", name);
  return CallBuiltin(context, MethodsOf(self), "the method", name, self, arguments);
}

}  // namespace tiercel::text::jinja
