#include <cstring>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/microsoft_quantized.h"

// Mixtures of experts. Each expert has MatMuls of its own, so that its weights are packed once, and
// runs only on the tokens that chose it.

namespace tiercel::onnx {
namespace {

// Entry `index` of the first axis. A constant gives a constant, which shares its bytes.
Tensor OfExpert(Tensor stack, int64_t index) {
  const std::optional<Dims> shape = stack.value()->fixed_shape();
  if (!stack.value()->is_constant() || !shape || shape->empty() || index >= (*shape)[0])
    return stack.Gather(0, index);
  const size_t bytes = stack.value()->byte_size() / (*shape)[0];
  return stack.emit().Constant(stack.type(), ToDims({shape->begin() + 1, shape->end()}),
                               {stack.value()->bytes(), stack.value()->data() + index * bytes});
}

// Layer 0 or 2 comes before the activation, and layer 1 after it.
using ExpertLayer = std::function<Tensor(Tensor x, int layer, int64_t expert)>;

Tensor PlusExpertBias(Node& node, Tensor y, int input, int64_t expert) {
  const std::optional<Tensor> bias = node.OptionalInput(input);
  return bias ? y + OfExpert(*bias, expert) : y;
}

Tensor ExpertSwiglu(Node& node, Tensor gate, Tensor linear) {
  if (const auto* limit = node.Find<float>("swiglu_limit")) {
    gate = Min(gate, *limit);
    linear = Clamp(linear, -*limit, *limit);
  }
  return gate * Apply(kSigmoid, gate * node.Float("activation_alpha", 1)) *
         (linear + node.Float("activation_beta", 0));
}

// `second` is the result of layer 2, if there is one.
Tensor ExpertActivation(Node& node, Tensor first, const std::optional<Tensor>& second) {
  const std::string_view kind =
      node.Choice("activation_type", {"relu", "gelu", "silu", "identity", "swiglu"});
  const int64_t fusion = node.Int("swiglu_fusion", 0);
  if (kind != "swiglu") {
    node.Ignore({"activation_alpha", "activation_beta", "swiglu_limit"});
    const Tensor y = kind == "relu"       ? Max(first, 0)
                     : kind == "identity" ? first
                                          : Apply(kind == "gelu" ? kGeluTanh : kSilu, first);
    return second ? y * *second : y;
  }
  if (fusion < 0 || fusion > 2 || (fusion == 0) != second.has_value())
    Invalid("expected either a third layer or attribute 'swiglu_fusion' to be 1 or 2");
  if (second) return ExpertSwiglu(node, first, *second);
  if (fusion == 1)
    return ExpertSwiglu(node, first.Slice(1, 0, kEnd, 2), first.Slice(1, 1, kEnd, 2));
  const Tensor half = first.Dim(1) / 2;
  return ExpertSwiglu(node, first.Slice(1, 0, half), first.Slice(1, half, kEnd));
}

// The experts that each token chooses, [tokens, k], and its weight for each of them.
struct Routing {
  Tensor experts;
  Tensor weights;
};

Routing RouteTokens(Node& node, bool normalize, const std::optional<Tensor>& own_weights) {
  Emitter& emit = node.emit();
  const Tensor logits = Widened(node.Input(1));
  const Tensors top = emit.AddNode(TopKOp{1}, {logits, emit.List({PositiveInt(node, "k", 1)})});
  const auto chosen = [&](Tensor all) {
    return emit.Add(GatherOp{GatherMode::kElements, 1}, {all, top[1]});
  };
  if (own_weights) {
    const Tensor weights = chosen(Widened(*own_weights));
    const Tensor sum = weights.Reduce(ReduceKind::kSum, {1}, true);
    return {top[1], normalize ? Select(Equal(sum, 0), 0, weights / sum) : weights};
  }
  return {top[1],
          normalize ? emit.Add(SoftmaxOp{1}, {top[0]}) : chosen(emit.Add(SoftmaxOp{1}, {logits}))};
}

void OutputMixture(Node& node, const Routing& routing, bool gated, const ExpertLayer& layer) {
  constexpr int64_t kNodesPerExpert = 2;
  Emitter& emit = node.emit();
  for (const char* name : {"use_sparse_mixer", "swiglu_limit_after_activation"})
    RequireOff(node, name);
  const Tensor x = node.Input(0);
  node.Input(2).RequireShape("a matrix for each expert,", {-1, -1, -1});
  const int64_t experts = node.Input(2).FixedDim(0);
  node.Input(1).RequireShape("a score for each expert,", {-1, experts});
  emit.AllowNodes(std::min<int64_t>(experts, INT32_MAX) * kNodesPerExpert);
  const Tensor count = routing.experts.Dim(0);
  const Tensor width = x.Dim(-1);
  const Tensor tokens = x.Reshape({count, width});
  // [experts, tokens]
  const Tensor takes =
      Equal(routing.experts, emit.Iota(experts).Unsqueeze({1, 2})).Reduce(ReduceKind::kMax, {2});
  const Tensor is_used = takes.Reduce(ReduceKind::kMax, {1});
  Tensors results;
  for (int64_t e = 0; e < experts; ++e) {
    const auto run = [&](const Tensors&) -> Tensors {
      const Tensor own = tokens.Gather(0, NonZeroCoordinates(takes.Gather(0, e)).Squeeze({0}));
      const Tensor hidden = ExpertActivation(
          node, layer(own, 0, e), gated ? std::optional(layer(own, 2, e)) : std::nullopt);
      return {layer(hidden, 1, e)};
    };
    const auto skip = [&](const Tensors&) { return Tensors{tokens.Slice(0, 0, 0)}; };
    results.push_back(emit.If(is_used.Gather(0, e), run, skip)[0]);
  }
  // The results lie in the order of `takes`, so a running count of it finds each.
  const Tensor rows =
      emit.Add(ScanOp{false, true}, {takes.Cast(kInt64).Reshape({experts * count}), emit.List({0})})
          .Gather(0, routing.experts * count + Positions(routing.experts, 0));
  const Tensor weighted =
      Widened(Concat(0, results).Gather(0, rows)) * routing.weights.Unsqueeze({2});
  node.Output(weighted.Reduce(ReduceKind::kSum, {1}).Cast(x.type()).Reshape({x.Shape()}));
}

void MixtureOfExperts(Node& node) {
  const auto layer = [&](Tensor x, int index, int64_t expert) {
    const Tensor w = OfExpert(node.Input(2 + 2 * index), expert);
    return PlusExpertBias(node, MatMul(x, w.Transpose({1, 0})), 3 + 2 * index, expert);
  };
  OutputMixture(node, RouteTokens(node, node.Flag("normalize_routing_weights"), std::nullopt),
                node.OptionalInput(6).has_value(), layer);
}

// A constant list as [its length, times].
Tensor RepeatedScales(Tensor scales, int64_t times) {
  const int64_t count = scales.FixedDim(0);
  const size_t size = SizeOf(scales.type());
  std::vector<std::byte> bytes(count * times * size);
  for (int64_t i = 0; i < count * times; ++i)
    std::memcpy(&bytes[i * size], scales.value()->data() + i / times * size, size);
  return scales.emit().Constant(scales.type(), {count, times}, graph::AdoptBytes(std::move(bytes)));
}

PackedColumns ReadExpertColumns(Node& node, int layer, int64_t expert) {
  constexpr const char* kOwnBits[] = {"fc1_expert_weight_bits", "fc2_expert_weight_bits",
                                      "fc3_expert_weight_bits"};
  const int bits = ReadBits(node, kOwnBits[layer], node.Int("expert_weight_bits", 4));
  const Tensor codes = OfExpert(node.Input(2 + 3 * layer), expert);
  const Tensor scales = OfExpert(node.Input(3 + 3 * layer), expert);
  codes.RequireShape("an expert's weights", {-1, -1});
  const int64_t k_size = codes.FixedDim(1) * (8 / bits);
  PackedColumns w = {codes.FixedDim(0), k_size, k_size, bits, codes, scales, std::nullopt};
  if (const auto zeros = node.OptionalInput(11 + layer)) w.zero_points = OfExpert(*zeros, expert);
  const bool has_blocks = scales.rank() > 1;
  scales.RequireShape("an expert's scales", has_blocks ? Ints{w.columns, -1} : Ints{w.columns});
  const int64_t blocks = has_blocks ? scales.FixedDim(1) : 1;
  if (codes.type() != kUint8 || w.columns == 0 || k_size == 0 || blocks == 0 ||
      k_size % blocks != 0)
    Invalid("expected bytes that make whole blocks, found %s", codes.Describe().c_str());
  w.block = k_size / blocks;
  if (has_blocks) return w;
  constexpr int64_t kFastBlock = 32;
  if (w.zero_points) {
    // These are packed along the columns.
    w.zero_points = Unpacked(*w.zero_points, bits).Slice(0, 0, w.columns).Cast(kFloat32);
  } else if (k_size % kFastBlock == 0 && scales.value()->is_constant() &&
             codes.value()->is_constant()) {
    w.block = kFastBlock;
    w.scales = RepeatedScales(scales, k_size / kFastBlock);
  }
  return w;
}

void QuantizedMixtureOfExperts(Node& node) {
  node.Ignore({"block_size"});  // The scales' shape gives it.
  node.Choice("quant_type", {"int"});
  if (node.Int("weights_prepacked", -1) > 0)
    Unsupported("the weights are packed for another engine");
  const bool may_round_input = MayRoundInput(node);
  const auto layer = [&](Tensor x, int index, int64_t expert) {
    const PackedColumns w = ReadExpertColumns(node, index, expert);
    return PlusExpertBias(node, MultiplyColumns(x, w, may_round_input), 4 + 3 * index, expert);
  };
  // ONNX Runtime's softmax takes only the chosen experts here, whatever the attribute says.
  const std::optional<Tensor> own_weights = node.OptionalInput(14);
  const bool normalize = node.Flag("normalize_routing_weights") || !own_weights;
  OutputMixture(node, RouteTokens(node, normalize, own_weights), node.OptionalInput(8).has_value(),
                layer);
}

constexpr Operator kExpertOperators[] = {
    {"com.microsoft.MoE", MixtureOfExperts, "No sparse mixer, `geglu` or `relu2`"},
    {"com.microsoft.QMoE", QuantizedMixtureOfExperts,
     "As MoE. The weights are integers of 2, 4 or 8 bits, and not prepacked for CUDA."},
};

}  // namespace

Operators ExpertOperators() { return kExpertOperators; }

}  // namespace tiercel::onnx
