#include "convert/quantize/layers.h"

#include <algorithm>
#include <cmath>

#include "dnn/core/elements.h"
#include "dnn/platform/file_system.h"
#include "serialization/lowering/failure.h"

namespace tiercel::quantize {
namespace {

using graph::Node;
using graph::Value;

// Up to this K, the products of two bytes cannot overflow an int32 accumulator.
constexpr int64_t kMaxK = INT32_MAX / (255 * 255);
// Below these there is little time to gain, and few terms over which errors could cancel.
constexpr int64_t kMinK = 16;
constexpr int64_t kMinChannels = 8;
// Smaller tables hold positions and angles, and take little space.
constexpr int64_t kMinTableElements = 1 << 20;
constexpr int64_t kMinTableWidth = 256;

bool IsEmbedding(const Node& node) {
  const auto* gather = node.As<GatherOp>();
  if (gather == nullptr || gather->mode != GatherMode::kSlices || gather->axis != 0) return false;
  const Value& table = *node.input(0);
  if (!table.is_constant() || table.rank() != 2 || !AccumulatesInFloat32(table.type()))
    return false;
  const Dims shape = *table.fixed_shape();
  return ElementCount(shape) >= kMinTableElements && shape[1] >= kMinTableWidth;
}

const char* WhyNotExperts(const Node& node, Method method) {
  const Value& weights = *node.input(1);
  if (node.As<ExpertMatMulOp>()->has_blocks()) return "it was quantized already";
  if (!weights.is_constant() || weights.byte_size() == 0) return "it has no constant weights";
  return method == Method::kInt4 ? "" : "only int4 quantizes experts";
}

// Whether experts are chosen by its result, by way of a softmax. It is small, and a slight error
// there changes a token's whole path.
bool IsRouter(const Node& node) {
  const auto some_user = [](const Value* value, const auto& holds) {
    return std::ranges::any_of(value->uses(),
                               [&](const graph::Use& use) { return holds(*use.node); });
  };
  const auto is_experts = [](const Node& user) { return user.As<ExpertMatMulOp>() != nullptr; };
  const auto chooses = [&](const Node& user) {
    return user.As<TopKOp>() != nullptr && some_user(user.output(1), is_experts);
  };
  return some_user(node.output(), [&](const Node& user) {
    return user.As<SoftmaxOp>() != nullptr && some_user(user.output(), chooses);
  });
}

const char* WhyNotGemm(const Node& node, Method method) {
  if (node.As<ExpertMatMulOp>() != nullptr) return WhyNotExperts(node, method);
  if (IsRouter(node)) return "it chooses experts";
  const auto* conv = node.As<ConvOp>();
  const Value& weights = *node.input(1);
  if (node.As<BlockMatMulOp>() != nullptr || SizeOf(weights.type()) == 1)
    return "it was quantized already";
  if (!weights.is_constant()) return "it has no constant weights";
  if (conv == nullptr && node.As<MatMulOp>() == nullptr) return "no integer kernel does this";
  if (!AccumulatesInFloat32(weights.type())) return "only 16-bit and 32-bit floats are quantized";
  if (conv != nullptr && method != Method::kStaticInt8)
    return "only static-int8 quantizes convolutions";
  if (!node.input(0)->has_rank()) return "the rank of its input is unknown";
  if (conv == nullptr && weights.rank() != 2) return "its weights are not one matrix";
  const Dims shape = *weights.fixed_shape();
  if (ElementCount(shape) == 0) return "it has no constant weights";
  const int64_t k_size = conv != nullptr ? ElementCount(shape) / shape[0] : shape[0];
  if (conv != nullptr ? shape.back() * conv->groups < kMinChannels : k_size < kMinK)
    return "it has few input channels";
  if (method != Method::kInt4 && k_size > kMaxK) return "its accumulators could overflow 32 bits";
  if (method == Method::kStaticInt8 && node.region()->scope() != graph::kMainScope)
    return "calibration does not reach inside If and Loop";
  return "";
}

const char* TypeOf(const Layer& layer) {
  const auto* blocks = layer.node->As<BlockMatMulOp>();
  if (blocks == nullptr) return NameOf(layer.weights()->type());
  return blocks->bits == 2 ? "int2" : blocks->bits == 4 ? "int4" : "int8";
}

bool IsFinite(const Value& constant) {
  std::vector<float> storage;
  return std::ranges::all_of(FloatsOf(constant, storage), [](float x) { return std::isfinite(x); });
}

void Collect(const graph::Region& region, Method method, std::vector<Layer>& layers) {
  for (Node* node : region.nodes()) {
    for (const graph::Region* nested : node->regions()) Collect(*nested, method, layers);
    const bool multiplies = EpilogueOf(node->op()) != nullptr ||
                            node->As<AttentionOp>() != nullptr ||
                            node->As<ExpertMatMulOp>() != nullptr;
    if (!multiplies && !IsEmbedding(*node)) continue;
    Layer layer = {node, {}};
    Outcome& outcome = layer.outcome;
    outcome = {std::string(node->sources.empty() ? "" : node->sources[0]), NameOf(node->op()),
               TypeOf(layer), multiplies ? WhyNotGemm(*node, method) : ""};
    const Value& weights = *layer.weights();
    if (weights.is_constant() && node->As<BlockMatMulOp>() == nullptr)
      outcome.weight_count = ElementCount(*weights.fixed_shape());
    if (layer.IsWanted() && !IsFinite(weights)) outcome.reason = "its weights are not finite";
    layers.push_back(std::move(layer));
  }
}

void KeepInFloat(const std::string& pattern, std::vector<Layer>& layers) {
  const auto matches = [&](std::string_view name) {
    return name == pattern || platform::MatchesPattern(pattern.c_str(), std::string(name).c_str());
  };
  const auto is_named = [&](const Node* node) {
    return std::ranges::any_of(node->sources, matches);
  };
  bool found = false;
  for (Layer& layer : layers) {
    if (!is_named(layer.node) && std::ranges::none_of(LookupsIn(*layer.weights()), is_named))
      continue;
    found = true;
    if (layer.IsWanted()) layer.outcome.reason = "it was asked to stay in float";
  }
  if (found) return;
  lowering::Throw(
      Error(StatusCode::kInvalidArgument,
            "expected a MatMul, a Conv or an embedding to keep in float, found none named '%s'",
            pattern.c_str()));
}

}  // namespace

std::vector<Node*> LookupsIn(const Value& matrix) {
  std::vector<Node*> lookups;
  for (const graph::Use& use : matrix.uses()) {
    const auto* gather = use.node->As<GatherOp>();
    if (gather != nullptr && use.index == 0 && matrix.rank() == 2 && gather->axis == 1 &&
        gather->mode == GatherMode::kSlices && use.node->output()->has_rank()) {
      lookups.push_back(use.node);
    }
  }
  return lookups;
}

std::vector<Layer> FindLayers(const graph::Graph& graph, const Options& options) {
  std::vector<Layer> layers;
  Collect(graph.main(), options.method, layers);
  for (const std::string& pattern : options.float_nodes) KeepInFloat(pattern, layers);
  return layers;
}

std::span<const float> FloatsOf(const Value& constant, std::vector<float>& storage) {
  const size_t count = constant.byte_size() / SizeOf(constant.type());
  if (constant.type() == DType::kFloat32)
    return {reinterpret_cast<const float*>(constant.data()), count};
  storage.resize(count);
  ConvertElements(constant.data(), constant.type(), storage.data(), DType::kFloat32,
                  std::ssize(storage));
  return storage;
}

}  // namespace tiercel::quantize
