#pragma once

#include "text/template/builtins.h"

namespace tiercel::text::jinja {

// Python's str(). The second gives text as it is.
void Print(Context& context, Value& text, const Value& value);
Value ToText(Context& context, const Value& value);

struct JsonStyle {
  bool ascii = false;
  bool sort_keys = false;
  Value indent = Value::None();  // Or the text of one level.
  Value comma = Value::Text(", ");
  Value colon = Value::Text(": ");
};
// Python's json.dumps().
Value ToJson(Context& context, const Value& value, const JsonStyle& style);

// `format % values` with %s and %d, and `format.format(...)` with plain fields.
Value Interpolate(Context& context, const Value& format, const Value& values);
Value Format(Context& context, const Value& format, Arguments arguments);

}  // namespace tiercel::text::jinja
