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

const char* AdviceOn(std::string_view domain, std::string_view name) {
  if (domain == "com.microsoft.nchwc" || domain == "com.ms.internal.nhwc") {
    return ". ONNX Runtime saved this file optimized for one processor: use the original model, or "
           "save it again at ORT_ENABLE_EXTENDED or below";
  }
  if (domain != "com.microsoft") return "";
  if (name.ends_with("BeamSearch") || name == "GreedySearch" || name == "Sampling") {
    return ". It holds a whole generation loop: export the decoder, and any encoder, as models of "
           "their own, and run the search in your program";
  }
  if (name == "EPContext")
    return ". It holds code that was compiled for another engine: use the original model";
  return "";
}

}  // namespace tiercel::onnx
