#include "text/template/operators.h"

#include <algorithm>
#include <compare>
#include <numeric>
#include <utility>

#include "text/template/builtins.h"
#include "text/template/numbers.h"
#include "text/template/printing.h"
#include "text/template/scope.h"
#include "text/template/strings.h"

namespace tiercel::text::jinja {
namespace {

bool IsListOrTuple(const Value& value) { return value.is(Kind::kList) || value.is(Kind::kTuple); }

std::partial_ordering Order(Context& context, const Value& a, const Value& b) {
  const Context::Nested nested(context);
  if (a.is_integer() && b.is_integer()) return a.integer <=> b.integer;
  if (a.is_number() && b.is_number()) return a.number() <=> b.number();
  if (a.is(Kind::kText) && b.is(Kind::kText)) {
    context.Scan(std::min(a.size, b.size));
    return a.text() <=> b.text();
  }
  if (a.kind == b.kind && IsListOrTuple(a)) {
    for (size_t i = 0; i < std::min(a.size, b.size) && context.ok(); ++i) {
      if (!Equal(context, a[i], b[i])) return Order(context, a[i], b[i]);
    }
    return a.size <=> b.size;
  }
  context.Fail("%s and %s have no order", a.type_name(), b.type_name());
  return std::partial_ordering::unordered;
}

bool Contains(Context& context, const Value& container, const Value& item) {
  if (container.is(Kind::kText)) {
    return context.Require(item, Kind::kText) &&
           Find(context, container.text(), item.text()) != std::string_view::npos;
  }
  if (container.is(Kind::kMap)) return Lookup(context, container, item) != nullptr;
  const Value items = Items(context, container);
  for (size_t i = 0; i < items.size && context.ok(); ++i) {
    if (!Equal(context, items[i], item)) continue;
    if (container.is(Kind::kGenerator)) *container.remaining = items.Part(i + 1, items.size);
    return true;
  }
  return false;
}

// Both are text, lists or tuples.
Value Concatenate(Context& context, Value a, const Value& b) {
  if (a.is(Kind::kText)) {
    context.Append(a, b);
  } else {
    for (size_t i = 0; i < b.size && context.ok(); ++i) context.Push(a, b[i]);
  }
  return a;
}

Value Repeat(Context& context, const Value& sequence, int64_t count) {
  Value result = sequence.Part(0, 0);
  for (; count > 0 && sequence.size != 0 && context.ok(); --count) {
    result = Concatenate(context, result, sequence);
  }
  return result;
}

// Null if it has no such item.
const Value* Field(Context& context, const Value& value, const Value& key) {
  if (value.is(Kind::kMap)) return Lookup(context, value, key);
  const bool is_public = key.is(Kind::kText) && !key.text().starts_with('_');
  return value.is(Kind::kNamespace) && is_public ? value.scope->Find(context, key.text()) : nullptr;
}

}  // namespace

bool Equal(Context& context, const Value& a, const Value& b) {
  const Context::Nested nested(context);
  if (!context.ok()) return false;
  if (a.is_number() && b.is_number()) return Order(context, a, b) == 0;
  if (a.kind != b.kind) return false;
  if (a.kind <= Kind::kNone) return true;
  if (a.is(Kind::kNamespace)) return a.scope == b.scope;
  if (a.kind > Kind::kMap) return context.Unsupported("comparing", a.type_name()).truth();
  if (a.size != b.size) return false;
  if (a.is(Kind::kText)) return context.Scan(a.size / 8) && a.text() == b.text();
  for (size_t i = 0; i < a.size; ++i) {
    if (a.is(Kind::kMap)) {
      const Value* other = Lookup(context, b, a[i++]);
      if (other == nullptr || !Equal(context, a[i], *other)) return false;
    } else if (!Equal(context, a[i], b[i])) {
      return false;
    }
  }
  return true;
}

bool Compare(Context& context, std::string_view operation, const Value& a, const Value& b) {
  if (operation.ends_with("in")) return Contains(context, b, a) == (operation == "in");
  if (operation == "==" || operation == "!=") return Equal(context, a, b) == (operation == "==");
  const std::partial_ordering order = Order(context, a, b);
  return order == 0 ? operation.ends_with('=') : operation[0] == '<' ? order < 0 : order > 0;
}

Value Combine(Context& context, std::string_view operation, const Value& a, const Value& b) {
  const auto is_sequence = [](const Value& v) { return v.is(Kind::kText) || IsListOrTuple(v); };
  if (operation == "~") {
    Value text = ToText(context, a);
    text.markup = false;
    Print(context, text, b);
    return text;
  }
  if (operation == "+" && is_sequence(a)) {
    if (!context.Require(b, a.kind)) return a;
    if (!a.markup && !b.markup) return Concatenate(context, a, b);
    return Concatenate(context, Escape(context, a), Escape(context, b));
  }
  if (operation == "*" && is_sequence(a) && b.is_integer()) return Repeat(context, a, b.integer);
  if (operation == "*" && a.is_integer() && is_sequence(b)) return Repeat(context, b, a.integer);
  if (operation == "%" && a.is(Kind::kText)) return Interpolate(context, a, b);
  return Calculate(context, operation, a, b);
}

Value Items(Context& context, const Value& iterable) {
  const Value nothing = Value::Of(Kind::kList);
  if (iterable.is(Kind::kRange)) return iterable;
  if (IsListOrTuple(iterable) || iterable.is(Kind::kView)) return iterable.As(Kind::kList);
  if (iterable.is(Kind::kText)) return Characters(context, iterable);
  if (iterable.is(Kind::kMap)) return MapColumn(context, iterable, 0);
  if (iterable.is(Kind::kGenerator)) return std::exchange(*iterable.remaining, nothing);
  if (!iterable.is(Kind::kUndefined)) context.Expected("something to iterate over", iterable);
  return nothing;
}

Value Length(Context& context, const Value& value) {
  if (value.is(Kind::kUndefined)) return Value::Integer(0);
  if (value.is(Kind::kText)) {
    return Value::Integer(static_cast<int64_t>(CountCharacters(context, value.text())));
  }
  if (value.is(Kind::kMap)) return Value::Integer(value.size / 2);
  if (value.is_array() || value.is(Kind::kView)) return Value::Integer(value.size);
  return context.Expected("something with a length", value);
}

Value Reversed(Context& context, const Value& items) {
  Value reversed = Value::Of(Kind::kList);
  for (size_t i = items.size; i > 0 && context.ok(); --i) context.Push(reversed, items[i - 1]);
  return reversed;
}

Value Sorted(Context& context, const Value& items, const Value& keys, bool reverse) {
  Value sorted = Value::Of(Kind::kList);
  auto* order = static_cast<uint32_t*>(context.Allocate(items.size * sizeof(uint32_t)));
  if (order == nullptr) return sorted;
  std::iota(order, order + items.size, 0);
  const auto precedes = [&](uint32_t a, uint32_t b) {
    if (!context.ok()) return false;
    const std::partial_ordering found = Order(context, keys[a], keys[b]);
    return found == 0 ? a < b : (found < 0) != reverse;
  };
  // Unlike std::sort, a heap stays in bounds when the keys have no order.
  std::make_heap(order, order + items.size, precedes);
  std::sort_heap(order, order + items.size, precedes);
  for (size_t i = 0; i < items.size; ++i) context.Push(sorted, items[order[i]]);
  return sorted;
}

const Value* Lookup(Context& context, const Value& map, const Value& key) {
  for (size_t i = map.size / 2; i > 0 && context.ok(); --i) {
    if (Equal(context, map[2 * i - 2], key)) return &map.items[2 * i - 1];
  }
  return nullptr;
}

void Insert(Context& context, Value& map, const Value& key, const Value& value) {
  if (const Value* present = Lookup(context, map, key)) {
    *const_cast<Value*>(present) = value;
    return;
  }
  Value grown = map;
  context.Push(grown, key);
  context.Push(grown, value);
  if (context.ok()) map = grown;
}

Value MapColumn(Context& context, const Value& map, int column) {
  Value list = Value::Of(Kind::kList);
  for (size_t i = column; i < map.size && context.ok(); i += 2) context.Push(list, map[i]);
  return list;
}

Value MapPairs(Context& context, const Value& map) {
  Value list = Value::Of(Kind::kList);
  for (size_t i = 0; i + 1 < map.size && context.ok(); i += 2) {
    context.Push(list, map.As(Kind::kTuple).Part(i, i + 2));
  }
  return list;
}

Value Attribute(Context& context, const Value& value, std::string_view name) {
  if (value.is(Kind::kUndefined)) return context.Expected("something to look into", value);
  if (value.is(Kind::kLoop)) return context.Unsupported("this use of 'loop'");
  if (HasMethod(value, name)) return Value::Of(Kind::kMethod);
  const Value* field = ChangesMap(value, name) ? nullptr : Field(context, value, Value::Text(name));
  return field != nullptr ? *field : Value::Undefined(name);
}

Value Item(Context& context, const Value& value, const Value& key) {
  if (const Value* field = Field(context, value, key)) return *field;
  if (key.is_integer() && (value.is_array() || value.is(Kind::kText))) {
    const int64_t length = Length(context, value).integer;
    const int64_t index = key.integer < 0 ? key.integer + length : key.integer;
    if (index < 0 || index >= length) return Value::Undefined("");
    if (value.is_array()) return value[index];
    const size_t at = SkipCharacters(value.text(), 0, index);
    return value.Part(at, SkipCharacters(value.text(), at, 1));
  }
  if (value.is(Kind::kUndefined) || key.is(Kind::kText)) {
    return Attribute(context, value, key.is(Kind::kText) ? key.text() : "");
  }
  return Value::Undefined("");
}

Value Slice(Context& context, const Value& value, const Value& start, const Value& stop,
            const Value& step) {
  if (!value.is_array() && !value.is(Kind::kText)) {
    return context.Expected("something to slice", value);
  }
  for (const Value* bound : {&start, &stop, &step}) {
    if (bound->is_given() && !context.Require(*bound, Kind::kInteger)) return value;
  }
  const int64_t length = Length(context, value).integer;
  const int64_t stride = step.is_given() ? std::clamp(step.integer, -length - 1, length + 1) : 1;
  if (stride == 0) return context.Fail("a slice's step is zero");
  const int64_t low = stride > 0 ? 0 : -1;
  const int64_t high = low + length;
  const auto resolve = [&](const Value& bound, int64_t otherwise) {
    if (!bound.is_given()) return otherwise;
    return std::clamp(bound.integer < 0 ? bound.integer + length : bound.integer, low, high);
  };
  const int64_t first = resolve(start, stride > 0 ? low : high);
  const int64_t end = resolve(stop, stride > 0 ? high : low);

  if (value.is(Kind::kRange)) {
    Value range = value;
    range.integer = value[first].integer;
    range.stride = static_cast<int64_t>(static_cast<uint64_t>(value.stride) * stride);
    range.size = std::max<int64_t>((end - first + stride + (stride > 0 ? -1 : 1)) / stride, 0);
    return range;
  }
  if (stride == 1 && IsListOrTuple(value)) return value.Part(first, std::max(first, end));
  if (stride == 1 && value.is(Kind::kText)) {
    const size_t at = SkipCharacters(value.text(), 0, first);
    return value.Part(at, SkipCharacters(value.text(), at, std::max(first, end) - first));
  }
  const Value items = Items(context, value);
  Value picked = Value::Of(value.is(Kind::kTuple) ? Kind::kTuple : Kind::kList);
  for (int64_t i = first; (stride > 0 ? i < end : i > end) && context.ok(); i += stride) {
    context.Push(picked, items[i]);
  }
  if (!value.is(Kind::kText)) return picked;
  Value text = Join(context, Value::Text(), picked);
  text.markup = value.markup;
  return text;
}

}  // namespace tiercel::text::jinja
