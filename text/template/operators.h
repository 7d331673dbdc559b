#pragma once

#include <string_view>

#include "text/template/context.h"

// Python's operators, with Jinja's rules for undefined values and for look-ups.
namespace tiercel::text::jinja {

bool Equal(Context& context, const Value& a, const Value& b);
// `operation` is spelled as in a template: "<=" or "not in", say, and "+" or "~".
bool Compare(Context& context, std::string_view operation, const Value& a, const Value& b);
Value Combine(Context& context, std::string_view operation, const Value& a, const Value& b);

// What a loop would go through, as a list or a range. It uses up a generator.
Value Items(Context& context, const Value& iterable);
Value Length(Context& context, const Value& value);
// These two take what Items gives. The second orders `items` by `keys`, keeping the order of ties.
Value Reversed(Context& context, const Value& items);
Value Sorted(Context& context, const Value& items, const Value& keys, bool reverse);

// Null if the map lacks the key.
const Value* Lookup(Context& context, const Value& map, const Value& key);
// Only for a map that is being built, of which there is no copy.
void Insert(Context& context, Value& map, const Value& key, const Value& value);
// A list of the keys (0), the values (1), or pairs of both.
Value MapColumn(Context& context, const Value& map, int column);
Value MapPairs(Context& context, const Value& map);

// `value.name` and `value[key]`, each of which falls back on the other.
Value Attribute(Context& context, const Value& value, std::string_view name);
Value Item(Context& context, const Value& value, const Value& key);
Value Slice(Context& context, const Value& value, const Value& start, const Value& stop,
            const Value& step);

}  // namespace tiercel::text::jinja
