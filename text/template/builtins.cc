#include "text/template/builtins.h"

#include <algorithm>

namespace tiercel::text::jinja {
namespace {

// Says whether the arguments fit.
bool Bind(std::string_view parameters, Call& call) {
  size_t used = 0;
  for (size_t index = 0; !parameters.empty(); ++index) {
    std::string_view name = parameters.substr(0, parameters.find(' '));
    parameters.remove_prefix(std::min(parameters.size(), name.size() + 1));
    const bool is_optional = name.ends_with('?');
    if (is_optional) name.remove_suffix(1);
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      const Argument& argument = call.arguments[i];
      if (!argument.Fills(call.context, i, name, index)) continue;
      call.bound[index] = argument.value;
      ++used;
      break;
    }
    if (!is_optional && call[index].is(Kind::kAbsent)) return false;
  }
  return used == call.arguments.size();
}

}  // namespace

int64_t Call::Integer(size_t index, int64_t otherwise) const {
  const Value& value = bound[index];
  return value.is_given() && context.Require(value, Kind::kInteger) ? value.integer : otherwise;
}

Value Call::Text(size_t index) const {
  return context.Require(bound[index], Kind::kText) ? bound[index] : Value::Text();
}

const Builtin* FindBuiltin(std::span<const Builtin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Builtin::name);
  return found != table.end() ? &*found : nullptr;
}

Value CallBuiltin(Context& context, const Builtin& builtin, const Value& self,
                  Arguments arguments) {
  const Context::Nested nested(context);
  if (!context.ok()) return Value::None();
  const Value absent = Value::Of(Kind::kAbsent);
  Call call = {context, self, arguments, {absent, absent, absent, absent}};
  if (builtin.parameters != "*" && !Bind(builtin.parameters, call)) {
    return context.Fail("the arguments do not fit %s(%s)", builtin.name.data(),
                        builtin.parameters.data());
  }
  return builtin.run(call);
}

Value CallBuiltin(Context& context, std::span<const Builtin> table, const char* what,
                  std::string_view name, const Value& self, Arguments arguments) {
  const Builtin* builtin = FindBuiltin(table, name);
  return builtin != nullptr ? CallBuiltin(context, *builtin, self, arguments)
                            : context.Unsupported(what, name);
}

}  // namespace tiercel::text::jinja
