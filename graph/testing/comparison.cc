#include "graph/testing/comparison.h"

#include <algorithm>
#include <cmath>

#include "dnn/core/elements.h"
#include "dnn/core/views.h"

namespace tiercel::graph {
namespace {

using reference::HostTensor;

std::string Difference(const HostTensor& expected, const HostTensor& found, double tolerance) {
  if (expected.type != found.type || expected.shape != found.shape) {
    return std::string("expected ") + NameOf(expected.type) + DimsText(expected.shape).c_str() +
           ", found " + NameOf(found.type) + DimsText(found.shape).c_str();
  }
  const auto at = [](const HostTensor& t, int64_t i) {
    return LoadScalar(t.bytes.data(), t.type, i);
  };
  const int64_t count = ElementCount(expected.shape);
  double scale = 1;
  for (int64_t i = 0; i < count; ++i) {
    if (std::isfinite(at(expected, i).real))
      scale = std::max(scale, std::abs(at(expected, i).real));
  }
  for (int64_t i = 0; i < count; ++i) {
    const Scalar a = at(expected, i);
    const Scalar b = at(found, i);
    const bool close = a.real == b.real || std::abs(a.real - b.real) <= tolerance * scale ||
                       (std::isnan(a.real) && std::isnan(b.real));
    if (close && a.integer == b.integer) continue;
    const auto text = [&](Scalar x) {
      return IsFloat(found.type) ? std::to_string(x.real) : std::to_string(x.integer);
    };
    return "element " + std::to_string(i) + ": expected " + text(a) + ", found " + text(b);
  }
  return {};
}

}  // namespace

HostTensor RandomTensor(DType type, const Dims& shape, std::mt19937& random) {
  const int64_t count = ElementCount(shape);
  HostTensor tensor = {type, shape, std::vector<std::byte>(count * SizeOf(type))};
  for (int64_t i = 0; i < count; ++i) {
    const auto bits = static_cast<int64_t>(random());
    StoreScalar(tensor.bytes.data(), type, i,
                IsFloat(type) ? Scalar{.real = static_cast<double>(bits) * 0x1p-31 - 1}
                              : Scalar{.integer = bits % 2});
  }
  return tensor;
}

Tensors RandomInputs(const Graph& graph, const std::map<std::string, int64_t>& sizes,
                     uint32_t seed) {
  std::mt19937 random(seed);
  Tensors inputs;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Value* input = graph.main().parameters()[i];
    Dims shape;
    for (int axis = 0; axis < input->rank(); ++axis) {
      const std::optional<int64_t> fixed = input->shape()[axis].number();
      shape.push_back(fixed ? *fixed : sizes.at(graph.inputs()[i].dim_names[axis]));
    }
    inputs.push_back(RandomTensor(input->type(), shape, random));
  }
  return inputs;
}

std::string DescribeDifference(const Tensors& expected, const Tensors& found, double tolerance) {
  if (expected.size() != found.size()) return "the number of outputs differs";
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string difference = Difference(expected[i], found[i], tolerance);
    if (!difference.empty()) return "output " + std::to_string(i) + ": " + difference;
  }
  return {};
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
