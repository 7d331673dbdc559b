#pragma once

#include <span>
#include <string_view>

#include "text/template/context.h"

// The filters, tests, methods and functions that a template can call.
namespace tiercel::text::jinja {

struct Argument {
  // Whether it is for the parameter of that name and place, if it is itself at `position`.
  bool Fills(Context& context, size_t position, std::string_view name, size_t place) const {
    if (!has_keyword()) return context.Step() && position == place;
    return context.Scan(keyword.size) && keyword.text() == name;
  }
  bool has_keyword() const { return keyword.is(Kind::kText); }

  Value keyword = {};  // None for the positional ones, which come first.
  Value value = {};
};
using Arguments = std::span<const Argument>;

// What a builtin is given.
struct Call {
  // The argument for a parameter. It is of Kind::kAbsent if it was left out.
  const Value& operator[](size_t index) const { return bound[index]; }
  Value Or(size_t index, const Value& otherwise) const {
    return bound[index].is(Kind::kAbsent) ? otherwise : bound[index];
  }
  // These fail for an argument of another kind.
  int64_t Integer(size_t index, int64_t otherwise) const;
  Value Text(size_t index) const;

  Context& context;
  Value self;  // What is filtered or tested, or whose method it is.
  Arguments arguments;
  Value bound[4];
};

struct Builtin {
  std::string_view name;
  // Their names, with a space after each but the last; a "?" follows those that may be left out.
  // "*" takes any, which are then only in Call::arguments.
  std::string_view parameters;
  Value (*run)(const Call& call);
};

// Null if the table has no such name.
const Builtin* FindBuiltin(std::span<const Builtin> table, std::string_view name);
Value CallBuiltin(Context& context, const Builtin& builtin, const Value& self, Arguments arguments);
// The same for the one of that name. `what` says what it is, if the table lacks it.
Value CallBuiltin(Context& context, std::span<const Builtin> table, const char* what,
                  std::string_view name, const Value& self, Arguments arguments);

Value ApplyFilter(Context& context, std::string_view name, const Value& self, Arguments arguments);
bool ApplyTest(Context& context, std::string_view name, const Value& self, Arguments arguments);
// Null if there is no global function of that name.
const Builtin* FindFunction(std::string_view name);

// Whether Python's type has such a method that the sandbox allows, even if CallMethod refuses it.
bool HasMethod(const Value& self, std::string_view name);
// Whether it names a method of a map that the sandbox hides, along with any item of that name.
bool ChangesMap(const Value& self, std::string_view name);
Value CallMethod(Context& context, std::string_view name, const Value& self, Arguments arguments);

}  // namespace tiercel::text::jinja
