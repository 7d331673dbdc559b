#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace tiercel::onnx {

class Node;

struct Operator {
  const char* name;  // With its domain in front, unless that is the default: "com.microsoft.Gelu".
  void (*lower)(Node& node);
  const char* limits = "";  // What the specification allows and the lowering refuses.
};

using Operators = std::span<const Operator>;

// Every operator that the importer lowers, sorted by name.
const std::vector<Operator>& AllOperators();
// Null if there is none.
const Operator* FindOperator(std::string_view domain, std::string_view name);
// For an operator that is not lowered, the end of a message: where it comes from and the way out.
// Empty if neither is known.
const char* AdviceOn(std::string_view domain, std::string_view name);

}  // namespace tiercel::onnx
