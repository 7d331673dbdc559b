#include "convert/quantize/drift.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <string_view>

#include "convert/quantize/sample_runner.h"
#include "dnn/core/elements.h"

namespace tiercel::quantize {
namespace {

using graph::Node;
using graph::Value;

// A dense output, or an item of one. Null stands for one that the other model lacks.
struct Elements {
  explicit Elements(const tiercel_tensor* tensor) {
    if (tensor == nullptr) return;
    items = tiercel_tensor_item_count(tensor);
    if (tiercel_tensor_kind(tensor) != TIERCEL_TENSOR) return;
    type = static_cast<DType>(tiercel_tensor_type(tensor));
    data = tiercel_tensor_data(tensor);
    count = static_cast<int64_t>(tiercel_tensor_element_count(tensor));
    shape = ShapeOf(tensor);
  }
  // A string stands as its hash.
  Scalar At(int64_t i) const {
    if (type != DType::kString) return LoadScalar(data, type, i);
    const std::string_view text = static_cast<const char* const*>(data)[i];
    return {.integer = static_cast<int64_t>(std::hash<std::string_view>()(text))};
  }

  // With that axis first, or as they are.
  std::vector<Scalar> Along(std::optional<size_t> axis) const {
    std::vector<Scalar> elements(count);
    if (count == 0) return elements;
    const int64_t length = axis ? shape[*axis] : 1;
    int64_t inner = 1;
    for (size_t i = axis.value_or(0) + 1; i < shape.size(); ++i) inner *= shape[i];
    for (int64_t i = 0; i < count; ++i) {
      const int64_t within = i / inner / length * inner + i % inner;
      elements[i / inner % length * (count / length) + within] = At(i);
    }
    return elements;
  }

  size_t items = 0;
  DType type = DType::kUndefined;
  const void* data = nullptr;
  int64_t count = 0;
  std::span<const int64_t> shape;
};

// The only axis on which the shapes differ.
std::optional<size_t> DifferingAxis(std::span<const int64_t> a, std::span<const int64_t> b) {
  std::optional<size_t> axis;
  for (size_t i = 0; a.size() == b.size() && i < a.size(); ++i) {
    if (a[i] == b[i]) continue;
    if (axis) return std::nullopt;
    axis = i;
  }
  return axis;
}

// With no axis, each element is an item.
Difference Align(const Elements& exact, const Elements& found, std::optional<size_t> axis,
                 bool is_float) {
  const Elements& larger = exact.count > found.count ? exact : found;
  if (larger.count == 0) return {};
  const int64_t width = axis ? larger.count / larger.shape[*axis] : 1;
  return AlignItems(exact.Along(axis), found.Along(axis), width, is_float);
}

Difference Compare(const Elements& exact, const Elements& found, const Drift& drift) {
  if (exact.count != found.count || !std::ranges::equal(exact.shape, found.shape))
    return Align(exact, found, DifferingAxis(exact.shape, found.shape), drift.is_float);
  Difference best;
  for (int64_t i = 0; i < exact.count; ++i) {
    drift.is_float ? best.AddFloats(exact.At(i).real, found.At(i).real)
                   : best.AddIntegers(exact.At(i).integer, found.At(i).integer);
  }
  // One item gained and another lost leave the shape as it was.
  for (const size_t axis : drift.selected_axes) {
    if (axis >= exact.shape.size() || exact.shape[axis] < 2) continue;
    const Difference aligned = Align(exact, found, axis, drift.is_float);
    if (aligned.Relative() < best.Relative()) best = aligned;
  }
  return best;
}

// Returns whether the two have one shape.
bool AddElements(const tiercel_tensor* exact_tensor, const tiercel_tensor* found_tensor,
                 Drift& drift) {
  const Elements exact(exact_tensor);
  const Elements found(found_tensor);
  bool alike = exact.items == found.items && std::ranges::equal(exact.shape, found.shape);
  for (size_t i = 0; i < std::max(exact.items, found.items); ++i) {
    alike &= AddElements(i < exact.items ? tiercel_tensor_item(exact_tensor, i) : nullptr,
                         i < found.items ? tiercel_tensor_item(found_tensor, i) : nullptr, drift);
  }
  // A map's keys.
  if (drift.is_float && !IsFloat(exact.type) && !IsFloat(found.type)) return alike;
  drift.difference += Compare(exact, found, drift);
  return alike;
}

bool HoldsFloats(const Value* value) { return IsFloat(InnermostType(value->type())); }

// Adds the nodes that `output` depends on. With `through_floats`, only those whose errors reach it
// as errors of floats, and not by way of a shape or an index.
void AddSources(const Value* output, bool through_floats, std::set<const Node*>& sources) {
  for (std::vector<const Value*> pending = {output}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    const Node* node = value->producer();
    if (node == nullptr || (through_floats && !HoldsFloats(value))) continue;
    // What enters an If or a Loop may leave it only as integers.
    if (through_floats && !node->regions().empty() &&
        !std::ranges::all_of(node->outputs(), HoldsFloats)) {
      continue;
    }
    if (!sources.insert(node).second) continue;
    pending.insert(pending.end(), node->inputs().begin(), node->inputs().end());
    for (const graph::Region* region : node->regions())
      pending.insert(pending.end(), region->results().begin(), region->results().end());
  }
}

// Those whose size is neither fixed nor an input's, if a node selects by value.
std::vector<size_t> SelectedAxes(const graph::Graph& graph, const Value& output,
                                 const std::set<const Node*>& sources) {
  std::vector<size_t> axes;
  const auto selects = [](const Node* node) {
    return node->As<NonZeroOp>() != nullptr || node->As<NmsOp>() != nullptr;
  };
  if (std::ranges::none_of(sources, selects) || output.fixed_shape()) return axes;
  for (int axis = 0; axis < output.rank(); ++axis) {
    const auto has_size = [&](const Value* input) {
      return std::ranges::count(input->shape(), output.shape()[axis]) != 0;
    };
    if (!output.shape()[axis].number() && std::ranges::none_of(graph.main().parameters(), has_size))
      axes.push_back(axis);
  }
  return axes;
}

}  // namespace

void Drift::Add(const tiercel_tensor* exact, const tiercel_tensor* found) {
  if (AddElements(exact, found, *this)) ++alike_samples;
}

std::vector<Drift> DriftsOf(const graph::Graph& graph, std::span<const Layer> layers) {
  const std::vector<Value*>& results = graph.main().results();
  std::set<const Node*> shown;
  for (const Value* result : results) AddSources(result, /*through_floats=*/true, shown);
  const bool has_floats = std::ranges::any_of(results, HoldsFloats);
  const auto is_shown = [&](size_t layer) { return shown.contains(layers[layer].node); };
  std::vector<Drift> drifts;
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const DType type = InnermostType(results[i]->type());
    if (!IsFloat(type) && !IsInteger(type) && type != DType::kBool && type != DType::kString)
      continue;
    std::set<const Node*> sources;
    AddSources(results[i], /*through_floats=*/false, sources);
    Drift drift = {graph.outputs()[i].name, IsFloat(type),
                   SelectedAxes(graph, *results[i], sources)};
    for (size_t k = 0; k < layers.size(); ++k) {
      if (layers[k].IsWanted() && sources.contains(layers[k].node)) drift.layers.push_back(k);
    }
    if (drift.is_float || !has_floats || !std::ranges::all_of(drift.layers, is_shown))
      drifts.push_back(std::move(drift));
  }
  return drifts;
}

double WorstOf(const std::vector<Drift>& drifts) {
  double worst = 0;
  for (const Drift& drift : drifts) {
    if (drift.difference.count > 0) worst = std::max(worst, drift.Relative());
  }
  return worst;
}

const Drift* FindUnmeasured(const std::vector<Drift>& drifts) {
  std::set<size_t> measured;
  for (const Drift& drift : drifts) {
    if (drift.difference.exact_count > 0) measured.insert(drift.layers.begin(), drift.layers.end());
  }
  const auto found = std::ranges::find_if(
      drifts, [&](const Drift& drift) { return !std::ranges::includes(measured, drift.layers); });
  return found != drifts.end() ? &*found : nullptr;
}

}  // namespace tiercel::quantize
