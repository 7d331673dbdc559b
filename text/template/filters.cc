// Jinja's filters, with transformers' tojson.

#include <algorithm>
#include <cmath>

#include "dnn/core/function_ref.h"
#include "text/template/builtins.h"
#include "text/template/numbers.h"
#include "text/template/operators.h"
#include "text/template/printing.h"
#include "text/template/strings.h"

namespace tiercel::text::jinja {
namespace {

Value TextOf(const Call& call) { return ToText(call.context, call.self); }

Value Generator(Context& context, const Value& list) {
  Value* remaining = context.New(list);
  return remaining != nullptr ? Value{.kind = Kind::kGenerator, .remaining = remaining} : list;
}

// `path` is an index, or keys and indices with dots between them, or is not given.
Value Follow(Context& context, Value item, const Value& path, const Value& fallback = {}) {
  if (!path.is_given()) return item;
  const auto look_up = [&](const Value& key) {
    item = Item(context, item, key);
    if (item.is(Kind::kUndefined) && fallback.is_given()) item = fallback;
  };
  if (!path.is(Kind::kText)) {
    look_up(path);
    return item;
  }
  for (size_t at = 0; at <= path.size && context.Scan(path.size);) {
    const size_t end = std::min<size_t>(path.text().find('.', at), path.size);
    const Value key = path.Part(at, end);
    const bool is_index =
        key.size != 0 && key.text().find_first_not_of("0123456789") == std::string_view::npos;
    look_up(is_index ? ParseNumber(context, key.text()) : key);
    at = end + 1;
  }
  return item;
}

// What `items` are compared by.
Value Keys(Context& context, const Value& items, const Value& case_sensitive, const Value& path) {
  if (path.is(Kind::kText) && Find(context, path.text(), ",") != std::string_view::npos) {
    context.Unsupported("comparing by several attributes");
  }
  Value keys = Value::Of(Kind::kList);
  for (size_t i = 0; i < items.size && context.ok(); ++i) {
    const Value key = Follow(context, items[i], path);
    const bool lowers = key.is(Kind::kText) && !case_sensitive.truth();
    context.Push(keys, lowers ? ChangeCase(context, key, Case::kLower) : key);
  }
  return keys;
}

Value Sort(const Call& call) {
  const Value items = Items(call.context, call.self);
  const Value keys = Keys(call.context, items, call[1], call[2]);
  // Jinja compares lists of keys, so equal ones need no order.
  Value lists = Value::Of(Kind::kList);
  for (size_t i = 0; i < keys.size; ++i) call.context.Push(lists, keys.Part(i, i + 1));
  return Sorted(call.context, items, lists, call[0].truth());
}

Value SortMap(const Call& call) {
  if (!call.context.Require(call.self, Kind::kMap)) return Value::None();
  const bool by_value = !call[1].is(Kind::kAbsent) && call.Text(1).text() != "key";
  if (by_value && call.Text(1).text() != "value") return call.context.Fail("sort by key or value");
  const Value pairs = MapPairs(call.context, call.self);
  const Value keys = Keys(call.context, pairs, call[0], Value::Integer(by_value ? 1 : 0));
  return Sorted(call.context, pairs, keys, call[2].truth());
}

Value Unique(const Call& call) {
  const Value items = Items(call.context, call.self);
  const Value keys = Keys(call.context, items, call[0], call[1]);
  Value seen = Value::Of(Kind::kMap);
  for (size_t i = 0; i < keys.size && call.context.ok(); ++i) {
    if (Lookup(call.context, seen, keys[i]) == nullptr)
      Insert(call.context, seen, keys[i], items[i]);
  }
  return Generator(call.context, MapColumn(call.context, seen, 1));
}

template <bool kLargest>
Value Extreme(const Call& call) {
  const Value items = Items(call.context, call.self);
  const Value keys = Keys(call.context, items, call[0], call[1]);
  size_t best = 0;
  for (size_t i = 1; i < keys.size && call.context.ok(); ++i) {
    if (Compare(call.context, kLargest ? ">" : "<", keys[i], keys[best])) best = i;
  }
  return items.size != 0 ? items[best] : Value::Undefined("");
}

Value Sum(const Call& call) {
  const Value items = Items(call.context, call.self);
  Value sum = call.Or(1, Value::Integer(0));
  for (size_t i = 0; i < items.size && call.context.Step(); ++i) {
    sum = Combine(call.context, "+", sum, Follow(call.context, items[i], call[0]));
  }
  return sum;
}

// `map` and the selecting filters take anything false for an empty list.
Value ItemsIfTrue(const Call& call) {
  return call.self.truth() ? Items(call.context, call.self) : Value::Of(Kind::kList);
}

Value Mapped(const Call& call, FunctionRef<Value(const Value&)> change) {
  const Value items = ItemsIfTrue(call);
  Value results = Value::Of(Kind::kList);
  for (size_t i = 0; i < items.size && call.context.ok(); ++i) {
    call.context.Push(results, change(items[i]));
  }
  return Generator(call.context, results);
}

constexpr Builtin kMapAttribute = {
    "map", "attribute default?", [](const Call& c) {
      return Mapped(c, [&](const Value& item) { return Follow(c.context, item, c[0], c[1]); });
    }};

Value Map(const Call& call) {
  if (call.arguments.empty() || call.arguments[0].has_keyword()) {
    return CallBuiltin(call.context, kMapAttribute, call.self, call.arguments);
  }
  const Value& name = call.arguments[0].value;
  if (!call.context.Require(name, Kind::kText)) return Value::None();
  return Mapped(call, [&](const Value& item) {
    return ApplyFilter(call.context, name.text(), item, call.arguments.subspan(1));
  });
}

template <bool kKeep, bool kByAttribute>
Value Select(const Call& call) {
  Context& context = call.context;
  if (kByAttribute && call.arguments.empty()) return context.Fail("expected an attribute's name");
  const Value path = kByAttribute ? call.arguments[0].value : Value::None();
  const Arguments test = call.arguments.subspan(kByAttribute ? 1 : 0);
  if (!test.empty() && !context.Require(test[0].value, Kind::kText)) return Value::None();
  const Value items = ItemsIfTrue(call);
  Value kept = Value::Of(Kind::kList);
  for (size_t i = 0; i < items.size && context.Step(); ++i) {
    const Value tested = Follow(context, items[i], path);
    const bool passes = test.empty()
                            ? tested.truth()
                            : ApplyTest(context, test[0].value.text(), tested, test.subspan(1));
    if (passes == kKeep) context.Push(kept, items[i]);
  }
  return Generator(context, kept);
}

Value List(const Call& call) {
  const Value items = Items(call.context, call.self);
  if (items.is(Kind::kList)) return items;
  Value list = Value::Of(Kind::kList);
  for (size_t i = 0; i < items.size && call.context.ok(); ++i) call.context.Push(list, items[i]);
  return list;
}

Value Pairs(const Call& call) {
  const bool has_items =
      !call.self.is(Kind::kUndefined) && call.context.Require(call.self, Kind::kMap);
  return Generator(call.context,
                   has_items ? MapPairs(call.context, call.self) : Value::Of(Kind::kList));
}

Value First(const Call& call) {
  if (call.self.is(Kind::kText) && !call.self.markup) {
    return Item(call.context, call.self, Value::Integer(0));
  }
  const Value items = Items(call.context, call.self);
  if (items.size == 0) return Value::Undefined("");
  if (call.self.is(Kind::kGenerator)) *call.self.remaining = items.Part(1, items.size);
  return items[0];
}

Value Last(const Call& call) {
  if (call.self.is(Kind::kGenerator)) return call.context.Expected("a list", call.self);
  const Value items = call.self.is(Kind::kText) ? call.self : Items(call.context, call.self);
  return Item(call.context, items, Value::Integer(-1));
}

Value Reverse(const Call& call) {
  if (call.self.is(Kind::kText)) return Slice(call.context, call.self, {}, {}, Value::Integer(-1));
  const Value reversed = Reversed(call.context, Items(call.context, call.self));
  return call.self.is(Kind::kGenerator) ? reversed : Generator(call.context, reversed);
}

Value JoinItems(const Call& call) {
  const Value items = Items(call.context, call.self);
  Value texts = Value::Of(Kind::kList);
  for (size_t i = 0; i < items.size && call.context.ok(); ++i) {
    call.context.Push(texts, ToText(call.context, Follow(call.context, items[i], call[1])));
  }
  return Join(call.context, ToText(call.context, call.Or(0, Value::Text())), texts);
}

Value Default(const Call& call) {
  const bool is_missing = call.self.is(Kind::kUndefined) || (call[1].truth() && !call.self.truth());
  return is_missing ? call.Or(0, Value::Text()) : call.self;
}

template <Case kCase>
Value InCase(const Call& call) {
  return ChangeCase(call.context, TextOf(call), kCase);
}

Value ReplaceText(const Call& call) {
  return Replace(call.context, TextOf(call), ToText(call.context, call[0]),
                 ToText(call.context, call[1]), call.Integer(2, -1));
}

// Text, or a number of spaces.
Value Indentation(Context& context, const Value& width) {
  return width.is(Kind::kText) ? width : Combine(context, "*", Value::Text(" "), width);
}

Value Indent(const Call& call) {
  Context& context = call.context;
  const Value indentation = Indentation(context, call.Or(0, Value::Integer(4)));
  if (!context.Require(call.self, Kind::kText)) return Value::None();
  if (call.self.markup || indentation.markup) return context.Unsupported("indenting markup");
  const Value lines =
      SplitLines(context, Combine(context, "+", call.self, Value::Text("\n")), false);
  Value out = Value::Text();
  for (size_t i = 0; i < lines.size && context.ok(); ++i) {
    // The line's own ending was the caller's, or may have been.
    if (i > 0) context.Append(out, "\n", true);
    if (i == 0 ? call[1].truth() : lines[i].size != 0 || call[2].truth()) {
      context.Append(out, indentation);
    }
    context.Append(out, lines[i]);
  }
  return out;
}

Value Json(const Call& call) {
  JsonStyle style = {.ascii = call[0].truth(), .sort_keys = call[3].truth()};
  if (call[1].is_given()) {
    style.indent = Indentation(call.context, call[1]);
    style.comma = Value::Text(",");
  }
  if (call[2].is_given()) {
    const Value separators = Items(call.context, call[2]);
    if (separators.size != 2 || !separators[0].is(Kind::kText) || !separators[1].is(Kind::kText)) {
      return call.context.Expected("two separators", call[2]);
    }
    style.comma = separators[0];
    style.colon = separators[1];
  }
  return ToJson(call.context, call.self, style);
}

Value Safe(const Call& call) {
  Value text = TextOf(call);
  text.markup = true;
  return text;
}

// Not a number if it cannot be read as one.
Value NumberOf(const Call& call) {
  if (call.self.is(Kind::kUndefined)) return call.context.Expected("a number", call.self);
  if (!call.self.is(Kind::kText)) return call.self;
  return ParseNumber(call.context, Strip(call.context, call.self, {}, kBoth).text());
}

Value Int(const Call& call) {
  const Value number = NumberOf(call);
  return number.is_number() && !std::isnan(number.number()) ? ToInteger(call.context, number)
                                                            : call.Or(0, Value::Integer(0));
}

Value Float(const Call& call) {
  const Value number = NumberOf(call);
  return number.is_number() ? Value::Real(number.number()) : call.Or(0, Value::Real(0));
}

Value Abs(const Call& call) {
  const bool is_negative = call.self.is_number() && std::signbit(call.self.number());
  return Calculate(call.context, "*", call.self, Value::Integer(is_negative ? -1 : 1));
}

Value FormatText(const Call& call) {
  Value values = Value::Of(Kind::kTuple);
  for (const Argument& argument : call.arguments) {
    if (argument.has_keyword()) return call.context.Unsupported("a format with keywords");
    call.context.Push(values, argument.value);
  }
  return Interpolate(call.context, TextOf(call), values);
}

Value LengthOf(const Call& call) { return Length(call.context, call.self); }
Value EscapeText(const Call& call) { return Escape(call.context, TextOf(call)); }

constexpr Builtin kFilters[] = {
    {"length", "", LengthOf},
    {"count", "", LengthOf},
    {"trim", "chars?", [](const Call& c) { return Strip(c.context, TextOf(c), c[0], kBoth); }},
    {"tojson", "ensure_ascii? indent? separators? sort_keys?", Json},
    {"default", "default_value? boolean?", Default},
    {"d", "default_value? boolean?", Default},
    {"string", "", TextOf},
    {"safe", "", Safe},
    {"escape", "", EscapeText},
    {"e", "", EscapeText},
    {"lower", "", InCase<Case::kLower>},
    {"upper", "", InCase<Case::kUpper>},
    {"capitalize", "", InCase<Case::kCapitalized>},
    {"title", "", InCase<Case::kTitleWords>},
    {"replace", "old new count?", ReplaceText},
    {"indent", "width? first? blank?", Indent},
    {"format", "*", FormatText},
    {"join", "d? attribute?", JoinItems},
    {"list", "", List},
    {"items", "", Pairs},
    {"first", "", First},
    {"last", "", Last},
    {"reverse", "", Reverse},
    {"map", "*", Map},
    {"select", "*", Select<true, false>},
    {"reject", "*", Select<false, false>},
    {"selectattr", "*", Select<true, true>},
    {"rejectattr", "*", Select<false, true>},
    {"sort", "reverse? case_sensitive? attribute?", Sort},
    {"dictsort", "case_sensitive? by? reverse?", SortMap},
    {"unique", "case_sensitive? attribute?", Unique},
    {"min", "case_sensitive? attribute?", Extreme<false>},
    {"max", "case_sensitive? attribute?", Extreme<true>},
    {"sum", "attribute? start?", Sum},
    {"int", "default?", Int},
    {"float", "default?", Float},
    {"abs", "", Abs},
};

}  // namespace

Value ApplyFilter(Context& context, std::string_view name, const Value& self, Arguments arguments) {
  return CallBuiltin(context, kFilters, "the filter", name, self, arguments);
}

}  // namespace tiercel::text::jinja
