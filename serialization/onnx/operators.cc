#include "serialization/onnx/operators.h"

#include <algorithm>
#include <string>

#include "serialization/onnx/lowerings/families.h"

namespace tiercel::onnx {
namespace {

std::string_view NameOfOperator(const Operator& op) { return op.name; }

}  // namespace

const std::vector<Operator>& AllOperators() {
  static const std::vector<Operator> all = [] {
    std::vector<Operator> operators;
    for (const auto family : kFamilies) std::ranges::copy(family(), std::back_inserter(operators));
    std::ranges::sort(operators, {}, NameOfOperator);
    return operators;
  }();
  return all;
}

const Operator* FindOperator(std::string_view domain, std::string_view name) {
  const std::string key = std::string(domain).append(domain.empty() ? "" : ".").append(name);
  const auto found = std::ranges::lower_bound(AllOperators(), key, {}, NameOfOperator);
  return found != AllOperators().end() && found->name == key ? &*found : nullptr;
}

}  // namespace tiercel::onnx
