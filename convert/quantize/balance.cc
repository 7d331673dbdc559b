#include "convert/quantize/balance.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>
#include <string_view>

#include "dnn/core/allocator.h"
#include "graph/passes/match.h"

namespace tiercel::quantize {
namespace {

using graph::Node;
using graph::Value;

constexpr int kRuns = 4;
// Tokenizers number their common tokens first.
constexpr int64_t kCommonShare = 5;
// Is added to each importance, since real text wakes channels that random tokens do not.
constexpr float kFloor = 0.1f;
// Keeps the activations well within float16's range.
constexpr double kMostScale = 8;

// `count` tokens of one sequence, which fit its first page, with logits for all.
std::optional<std::vector<int32_t>> IndicesFor(std::string_view input, int32_t count) {
  if (input == "query_offsets") return std::vector{0, count};
  if (input == "lengths") return std::vector{count};
  if (input != "input_ids" && input != "positions" && input != "logit_rows") return std::nullopt;
  std::vector<int32_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

// Each token counts alike, or the few with huge activations would decide all.
void AddShares(const tiercel_tensor* rows, Importance& to) {
  const int64_t count = ShapeOf(rows)[0];
  const int64_t width = ShapeOf(rows)[1];
  to.resize(width);
  const auto* x = static_cast<const float*>(tiercel_tensor_data(rows));
  for (int64_t row = 0; row < count; ++row, x += width) {
    const double total = std::inner_product(x, x + width, x, 0.0);
    const double factor = total == 0 ? 0 : width / total / count / kRuns;
    for (int64_t k = 0; k < width; ++k) to[k] += static_cast<float>(x[k] * factor * x[k]);
  }
}

// Input `index` of `node` is a float32 constant, and channel k is proportional to its column
// `first + k`.
struct Origin {
  Node* node;
  int index;
  int64_t first;
};

std::optional<Origin> OriginOf(const Value* x) {
  if (graph::OnlyUse(x) == nullptr || x->rank() != 2) return std::nullopt;
  const auto is_own = [](const Value* c) {
    return c->is_constant() && c->type() == DType::kFloat32 && c->uses().size() == 1;
  };
  if (Node* norm = graph::MadeBy<NormOp>(x)) {
    if (norm->input_count() != 2 || norm->input(1)->rank() != 1 || !is_own(norm->input(1)) ||
        norm->input(1)->shape()[0] != x->shape()[1]) {
      return std::nullopt;
    }
    return Origin{norm, 1, 0};
  }
  // A gated layer: one half of a product, times a function of the other.
  const Node* gate = graph::Primitive(x, Opcode::kMul);
  for (int side = 0; gate != nullptr && side < 2; ++side) {
    const Node* slice = graph::MadeBy<SliceOp>(gate->input(side));
    if (slice == nullptr || graph::OnlyUse(slice->output()) == nullptr) continue;
    const Value* both = slice->input(0);
    Node* product = graph::MadeBy<MatMulOp>(both);
    if (product == nullptr || product->input_count() != 2 || !is_own(product->input(1))) continue;
    const int64_t half = x->shape()[1].offset();
    const auto takes = [&](const Node* part, int64_t first) {
      const auto is = [&](int input, int64_t value) {
        return part->input(input)->integers() == std::vector{value};
      };
      return part->As<SliceOp>() != nullptr && is(1, first) && (is(3, 1) || is(3, -1)) &&
             is(4, 1) && part->output()->shape() == x->shape();
    };
    const auto is_apart = [&](const graph::Use& use) {
      return use.node == slice || takes(use.node, 0);
    };
    if (takes(slice, half) && std::ranges::all_of(both->uses(), is_apart))
      return Origin{product, 1, half};
  }
  return std::nullopt;
}

// Calls change(row, index) on each row of a copy of that input, which then takes its place.
void ChangeRows(graph::Graph& graph, Node& node, int index, const auto& change) {
  Value* old = node.input(index);
  const Dims shape = *old->fixed_shape();
  std::vector<float> unused;
  const std::span<const float> values = FloatsOf(*old, unused);
  std::vector<float> copy(values.begin(), values.end());
  for (int64_t row = 0; row * shape.back() < std::ssize(copy); ++row)
    change(std::span(copy).subspan(row * shape.back(), shape.back()), row);
  node.SetInput(index, graph.Constant(DType::kFloat32, shape, graph::AdoptBytes(std::move(copy))));
  graph::Graph::ReleaseIfUnused(old);
}

// A block's errors grow with its largest weights, and those of row k cost importance / scale^2.
// This scale minimizes the product of the two sums.
std::vector<float> ScalesFor(const Value& weights, const Importance& importance) {
  std::vector<float> unused;
  const float* row = FloatsOf(weights, unused).data();
  const int64_t columns = weights.shape()[1].offset();
  std::vector<double> logs;
  for (const float each : importance) {
    const double squares = std::inner_product(row, row + columns, row, 0.0);
    logs.push_back(std::log(each / std::clamp(squares, 1e-30, 1e30)) / 4);
    row += columns;
  }
  std::vector<double> sorted = logs;
  const auto median = sorted.begin() + std::ssize(sorted) / 2;
  std::ranges::nth_element(sorted, median);
  std::vector<float> scales;
  for (const double log : logs)
    scales.push_back(
        static_cast<float>(std::clamp(std::exp(log - *median), 1 / kMostScale, kMostScale)));
  return scales;
}

}  // namespace

bool IsLanguageModel(const graph::Graph& graph) {
  return std::ranges::any_of(
             graph.main().nodes(),
             [](const Node* node) { return node->As<PagedAttentionOp>() != nullptr; }) &&
         std::ranges::any_of(graph.metadata,
                             [](const auto& entry) { return entry.first == "kv_page_size"; });
}

std::vector<std::string> AddImportanceProbes(graph::Graph& graph,
                                             const std::vector<Layer>& layers) {
  std::vector<std::string> probes(layers.size());
  for (size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    if (!layer.IsWanted() || layer.node->As<MatMulOp>() == nullptr ||
        layer.weights()->uses().size() != 1)
      continue;
    Value* x = layer.node->input(0);
    if (x->rank() != 2 || x->type() != DType::kFloat32) continue;
    probes[i] = "probe" + std::to_string(i);
    graph.AddOutput(probes[i], x);
  }
  return probes;
}

std::vector<Importance> MeasureImportance(SampleRunner& model,
                                          const std::vector<std::string>& probes) {
  auto inputs = model.SyntheticInputs(0);
  const auto is_pool = [](const auto& input) {
    return std::string_view(input.first).starts_with("kv_pages.");
  };
  const auto count =
      static_cast<int32_t>(ShapeOf(std::ranges::find_if(inputs, is_pool)->second.get())[3]);
  std::vector<const char*> names;
  std::vector<const tiercel_tensor*> tensors;
  std::span<int32_t> ids;
  for (auto& [name, tensor] : inputs) {
    if (const auto indices = IndicesFor(name, count)) {
      const int64_t size = std::ssize(*indices);
      tiercel_tensor* made = nullptr;
      Check(tiercel_tensor_create(TIERCEL_INT32, 1, &size, &made));
      tensor.reset(made);
      const std::span data(static_cast<int32_t*>(tiercel_tensor_data(made)), size);
      std::ranges::copy(*indices, data.begin());
      if (std::string_view(name) == "input_ids") ids = data;
    }
    names.push_back(name);
    tensors.push_back(tensor.get());
  }
  const Sample sample = {names.data(), tensors.data(), names.size()};
  std::ranges::fill(ids, 0);
  const int64_t vocabulary = ShapeOf(model.Run(sample, {"logits"})[0].get()).back();

  std::vector<std::string> wanted = probes;
  std::erase(wanted, "");
  std::vector<Importance> importances(probes.size());
  std::mt19937 random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): it must repeat.
  for (int run = 0; run < kRuns && !wanted.empty(); ++run) {
    for (int32_t& id : ids) id = static_cast<int32_t>(random() % CeilDiv(vocabulary, kCommonShare));
    const std::vector<OwnedTensor> found = model.Run(sample, wanted);
    for (size_t i = 0, next = 0; i < probes.size(); ++i) {
      if (!probes[i].empty()) AddShares(found[next++].get(), importances[i]);
    }
  }
  for (Importance& importance : importances) {
    for (float& each : importance) each += kFloor;
    if (!std::isfinite(std::accumulate(importance.begin(), importance.end(), 0.0)))
      importance.clear();
  }
  return importances;
}

void Balance(graph::Graph& graph, const std::vector<Importance>& importances,
             std::vector<Layer>& layers) {
  for (size_t i = 0; i < importances.size(); ++i) {
    Layer& layer = layers[i];
    if (!layer.IsWanted() || importances[i].empty()) continue;
    layer.importance = importances[i];
    const std::optional<Origin> origin = OriginOf(layer.node->input(0));
    if (!origin) continue;
    const std::vector<float> scales = ScalesFor(*layer.weights(), layer.importance);
    ChangeRows(graph, *layer.node, 1, [&](std::span<float> row, int64_t k) {
      for (float& weight : row) weight *= scales[k];
      layer.importance[k] /= scales[k] * scales[k];
    });
    ChangeRows(graph, *origin->node, origin->index, [&](std::span<float> row, int64_t /*index*/) {
      for (size_t k = 0; k < scales.size(); ++k) row[origin->first + k] /= scales[k];
    });
  }
}

}  // namespace tiercel::quantize
