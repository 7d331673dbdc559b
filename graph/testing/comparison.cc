#include "graph/testing/comparison.h"

#include <algorithm>
#include <cmath>

#include "dnn/core/elements.h"
#include "dnn/core/views.h"

namespace tiercel::graph {
namespace {

using reference::HostTensor;

std::string TypeText(const HostTensor& tensor) {
  return std::string(NameOf(tensor.type)) + DimsText(tensor.shape).c_str();
}

double ErrorOf(Scalar a, Scalar b) {
  if (a.integer != b.integer) return INFINITY;
  if (a.real == b.real || (std::isnan(a.real) && std::isnan(b.real))) return 0;
  if (!std::isfinite(a.real) || !std::isfinite(b.real)) return INFINITY;
  return std::abs(a.real - b.real) / std::max(1.0, std::abs(a.real));
}

Difference CompareTensors(const HostTensor& expected, const HostTensor& found) {
  if (expected.type != found.type || expected.shape != found.shape) {
    return {INFINITY, "expected " + TypeText(expected) + ", found " + TypeText(found)};
  }
  const auto text = [&](Scalar x) {
    return IsFloat(found.type) ? std::to_string(x.real) : std::to_string(x.integer);
  };
  Difference largest;
  for (int64_t i = 0; i < ElementCount(expected.shape); ++i) {
    const Scalar a = LoadScalar(expected.bytes.data(), found.type, i);
    const Scalar b = LoadScalar(found.bytes.data(), found.type, i);
    if (ErrorOf(a, b) <= largest.size) continue;
    largest = {ErrorOf(a, b),
               "element " + std::to_string(i) + ": expected " + text(a) + ", found " + text(b)};
  }
  return largest;
}

}  // namespace

Difference Compare(const Tensors& expected, const Tensors& found) {
  if (expected.size() != found.size()) return {INFINITY, "the number of outputs differs"};
  Difference largest;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Difference difference = CompareTensors(expected[i], found[i]);
    if (difference.size <= largest.size) continue;
    largest = {difference.size, "output " + std::to_string(i) + ": " + difference.where};
  }
  return largest;
}

std::string Launches(const Region& region) {
  std::string text;
  for (const Node* node : region.nodes()) {
    if (IsView(node->op()) || node->As<ShapeExprOp>() != nullptr) continue;
    text.append(text.empty() ? "" : " ").append(NameOf(node->op()));
    for (const Region* nested : node->regions()) {
      text.append(nested == node->regions()[0] ? "(" : " | ").append(Launches(*nested));
    }
    if (!node->regions().empty()) text += ")";
  }
  return text;
}

}  // namespace tiercel::graph
