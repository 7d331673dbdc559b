// Jinja's tests, as in `x is defined`.

#include "text/template/builtins.h"
#include "text/template/operators.h"

namespace tiercel::text::jinja {
namespace {

template <Kind... kKinds>
Value Is(const Call& call) {
  return Value::Bool((call.self.is(kKinds) || ...));
}

template <char... kOperation>
Value Holds(const Call& call) {
  constexpr char kSpelling[] = {kOperation..., '\0'};
  return Value::Bool(Compare(call.context, kSpelling, call.self, call[0]));
}

Value HasRemainder(const Call& call, const Value& divisor, int remainder) {
  return Value::Bool(Equal(call.context, Combine(call.context, "%", call.self, divisor),
                           Value::Integer(remainder)));
}

// Python has one none, one true and one false. Whether other values are one object is its affair.
Value IsSame(const Call& call, const Value& other) {
  if (call.self.kind != other.kind) return Value::Bool(false);
  if (other.is(Kind::kNone) || other.is(Kind::kBool) || other.is(Kind::kNamespace)) {
    return Value::Bool(Equal(call.context, call.self, other));
  }
  // No two maps share their items.
  if (other.is(Kind::kMap) && other.size != 0) {
    return Value::Bool(call.self.size == other.size && call.self.items == other.items);
  }
  return call.context.Unsupported("'sameas' on", other.type_name());
}

using enum Kind;

constexpr Builtin kTests[] = {
    {"defined", "", [](const Call& c) { return Value::Bool(!c.self.is(kUndefined)); }},
    {"undefined", "", Is<kUndefined>},
    {"none", "", Is<kNone>},
    {"string", "", Is<kText>},
    {"mapping", "", Is<kMap>},
    {"iterable", "", Is<kUndefined, kText, kList, kTuple, kRange, kMap, kView, kGenerator, kLoop>},
    {"sequence", "", Is<kUndefined, kText, kList, kTuple, kRange, kMap>},
    {"callable", "", Is<kUndefined, kLoop, kMacro, kFunction, kMethod>},
    {"boolean", "", Is<kBool>},
    {"integer", "", Is<kInteger>},
    {"float", "", Is<kReal>},
    {"number", "", Is<kBool, kInteger, kReal>},
    {"true", "", [](const Call& c) { return IsSame(c, Value::Bool(true)); }},
    {"false", "", [](const Call& c) { return IsSame(c, Value::Bool(false)); }},
    {"sameas", "other", [](const Call& c) { return IsSame(c, c[0]); }},
    {"odd", "", [](const Call& c) { return HasRemainder(c, Value::Integer(2), 1); }},
    {"even", "", [](const Call& c) { return HasRemainder(c, Value::Integer(2), 0); }},
    {"divisibleby", "num", [](const Call& c) { return HasRemainder(c, c[0], 0); }},
    {"in", "seq", Holds<'i', 'n'>},
    {"==", "b", Holds<'=', '='>},
    {"eq", "b", Holds<'=', '='>},
    {"equalto", "b", Holds<'=', '='>},
    {"!=", "b", Holds<'!', '='>},
    {"ne", "b", Holds<'!', '='>},
    {"<", "b", Holds<'<'>},
    {"lt", "b", Holds<'<'>},
    {"lessthan", "b", Holds<'<'>},
    {"<=", "b", Holds<'<', '='>},
    {"le", "b", Holds<'<', '='>},
    {">", "b", Holds<'>'>},
    {"gt", "b", Holds<'>'>},
    {"greaterthan", "b", Holds<'>'>},
    {">=", "b", Holds<'>', '='>},
    {"ge", "b", Holds<'>', '='>},
};

}  // namespace

bool ApplyTest(Context& context, std::string_view name, const Value& self, Arguments arguments) {
  return CallBuiltin(context, kTests, "the test", name, self, arguments).truth();
}

}  // namespace tiercel::text::jinja
