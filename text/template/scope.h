#pragma once

#include <string_view>

#include "text/template/context.h"

namespace tiercel::text::jinja {

struct Variable {
  std::string_view name;
  Value value;
  Variable* next = nullptr;
};

// The variables of a template, of one turn of a loop, of a macro's call, or of a namespace.
struct Scope {
  // It does not look in `outer`. Null if there is no such variable.
  Value* Find(Context& context, std::string_view name) const {
    for (Variable* variable = first; variable != nullptr; variable = variable->next) {
      if (!context.Scan(variable->name.size() == name.size() ? name.size() : 0)) break;
      if (variable->name == name) return &variable->value;
    }
    return nullptr;
  }

  void Set(Context& context, std::string_view name, const Value& value) {
    if (Value* present = Find(context, name)) {
      *present = value;
      return;
    }
    Variable* variable = spare != nullptr ? spare : context.New(Variable{});
    if (variable == nullptr) return;
    spare = variable->next;
    *variable = {name, value, first};
    first = variable;
  }

  // Keeps the variables' memory for the next ones.
  void Clear() {
    while (first != nullptr) {
      Variable* variable = first;
      first = variable->next;
      variable->next = spare;
      spare = variable;
    }
  }

  Scope* outer = nullptr;
  Variable* first = nullptr;
  Variable* spare = nullptr;
  bool is_captured = false;  // By a macro, which may outlive it.
};

}  // namespace tiercel::text::jinja
