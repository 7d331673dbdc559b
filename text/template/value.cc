#include "text/template/value.h"

namespace tiercel::text::jinja {

bool Value::truth() const {
  if (is_number()) return number() != 0;
  if (kind <= Kind::kNone) return false;
  return kind > Kind::kView || size != 0;
}

const char* Value::type_name() const {
  static constexpr const char* kNames[] = {
      "undefined",   "no argument", "none",    "a boolean", "an integer", "a float",
      "a string",    "a list",      "a tuple", "a range",   "a mapping",  "a mapping's view",
      "a generator", "a namespace", "a loop",  "a macro",   "a function", "a method"};
  return kNames[static_cast<int>(kind)];
}

}  // namespace tiercel::text::jinja
