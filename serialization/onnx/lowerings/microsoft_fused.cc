#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/named_activation.h"
#include "serialization/onnx/lowerings/quantization.h"
#include "serialization/onnx/lowerings/windows.h"

// The fusions that ONNX Runtime's optimizers write, taken apart again for ours.

namespace tiercel::onnx {
namespace {

Tensor PlusInput(Node& node, Tensor x, int index) {
  const std::optional<Tensor> addend = node.OptionalInput(index);
  return addend ? x + *addend : x;
}

void QuickGelu(Node& node) {
  const Tensor x = node.Input(0);
  const double alpha = node.Float("alpha", 1.702f);
  node.Output(alpha == 1 ? Apply(kSilu, x) : x * Apply(kSigmoid, x * alpha));
}

void BiasSplitGelu(Node& node) {
  const Tensor x = PlusInput(node, node.Input(0), 1);
  const Tensor half = x.Dim(-1) / 2;
  node.Output(x.Slice(-1, 0, half) * Apply(kGelu, x.Slice(-1, half, kEnd)));
}

NormOp LastAxisNorm(Node& node, Tensor x, bool center) {
  return {x.Axis(-1), static_cast<float>(node.Float("epsilon", 1e-12f)), center};
}

template <bool kCenter>
void SkipLayerNormalization(Node& node) {
  const Tensor sum = PlusInput(node, node.Input(0), kCenter ? 4 : 3) + node.Input(1);
  const NormOp op = LastAxisNorm(node, sum, kCenter);
  node.Output(Normalize(op, sum, node.Input(2), kCenter ? node.OptionalInput(3) : std::nullopt));
  for (const Tensor& statistic : NormStatistics(op, sum)) node.Output(statistic.Cast(kFloat32));
  node.Output(sum);
}

void SimplifiedLayerNormalization(Node& node) {
  const Tensor x = node.Input(0);
  const NormOp op = {node.Axis(x, -1), static_cast<float>(node.Float("epsilon", 1e-5f)), false};
  node.Output(Normalize(op, x, node.Input(1), std::nullopt));
  node.Output(NormStatistics(op, x)[1].Cast(ToDType(node.Int("stash_type", 1))));
}

// `real` gives the values of all or part of input `index`. Gives the sum of the embeddings.
Tensor OutputEmbedded(Node& node, const std::optional<Tensor>& positions,
                      const std::function<Tensor(int index, Tensor stored)>& real) {
  const Tensor ids = node.Input(0);
  const auto rows = [&](int index, Tensor at) {
    return real(index, node.Input(index).Gather(0, at));
  };
  Tensor sum = rows(2, ids) + rows(3, positions.value_or(Positions(ids, 1)));
  if (const auto segments = node.OptionalInput(1)) sum = sum + rows(4, *segments);
  node.Output(Normalize(LastAxisNorm(node, sum, true), sum, real(5, node.Input(5)),
                        real(6, node.Input(6))));
  const std::optional<Tensor> mask = node.OptionalInput(7);
  node.Output(mask ? Equal(*mask, 1).Cast(kInt32).Reduce(ReduceKind::kSum, {1})
                   : Zeros(node.emit(), kInt32, {ids.Dim(0)}));
  return sum;
}

void EmbedLayerNormalization(Node& node) {
  node.Ignore({"mask_index_type"});
  node.Output(OutputEmbedded(node, node.OptionalInput(8), [](int, Tensor x) { return x; }));
}

// The scales of inputs 2 to 6 begin at input 8, and their zero points at 13.
void QEmbedLayerNormalization(Node& node) {
  node.Ignore({"mask_index_type"});
  OutputEmbedded(node, std::nullopt, [&](int index, Tensor q) {
    return Quantization{OneElement(node.Input(index + 6)), ReadZeroPoint(node, index + 11)}
        .Dequantize(q);
  });
}

void OutputGroupNorm(Node& node, Tensor input) {
  const bool last = node.Flag("channels_last", true);
  const Tensor x = last ? ChannelsFirst(input, 4) : input;
  const NormOp op = {2, static_cast<float>(node.Float("epsilon", 1e-5f))};
  const Tensor grouped = x.Reshape({x.Dim(0), PositiveInt(node, "groups"), -1});
  const auto per_channel = [&](int index) {
    return node.Input(index).Cast(x.type()).AlongAxis(1, 4);
  };
  Tensor y = node.emit().Add(op, {grouped}).Reshape({x.Shape()}) * per_channel(1) + per_channel(2);
  if (node.Flag("activation")) y = Apply(kSilu, y);
  node.Output(last ? ChannelsLast(y, 4) : y);
}

void SkipGroupNorm(Node& node) {
  if (!node.Flag("channels_last", true))
    Unsupported("expected the channels last, found them first");
  const Tensor skip = node.Input(3);
  const Tensor sum =
      PlusInput(node, node.Input(0), 4) + (skip.rank() == 2 ? skip.Unsqueeze({1, 2}) : skip);
  OutputGroupNorm(node, sum);
  node.Output(sum);
}

void GatedRmsNorm(Node& node) {
  const Tensor x = node.Input(0);
  const Tensor scale = Widened(node.Input(1));
  scale.RequireShape("a scale", {-1});
  const NormOp op = {1, static_cast<float>(node.Float("epsilon", 1e-5f)), false};
  const Tensor normal = Normalize(op, Widened(x).Reshape({-1, scale.Dim(0)}), scale, std::nullopt);
  const bool sigmoid = node.Choice("activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  const Tensor gate = Apply(sigmoid ? kSigmoid : kSilu, Widened(node.Input(2)));
  node.Output((normal.Reshape({x.Shape()}) * gate).Cast(x.type()));
}

void GemmFastGelu(Node& node) {
  node.Output(Apply(kGeluTanh, PlusInput(node, GeneralMatMul(node.Input(0), node.Input(1)), 2)));
}

void NhwcConv(Node& node) {
  const Tensor x = node.Input(0).MoveAxis(-1, 1);
  node.Output(
      Convolve(node, x, node.Input(1).MoveAxis(-1, 1), node.OptionalInput(2)).MoveAxis(1, -1));
}

void FusedMatMul(Node& node) {
  const auto operand = [&](int index, const char* batch_flag, const char* flag) {
    Tensor x = node.Input(index);
    if (node.Flag(batch_flag) && x.rank() > 2) x = x.MoveAxis(0, -2);
    return node.Flag(flag) && x.rank() > 1 ? x.MoveAxis(-1, -2) : x;
  };
  const Tensor y =
      GeneralMatMul(operand(0, "transBatchA", "transA"), operand(1, "transBatchB", "transB"));
  const double alpha = node.Float("alpha", 1);
  node.Output(alpha == 1 ? y : y * alpha);
}

void OutputActivated(Node& node, Tensor x, const std::vector<float>& parameters) {
  const auto* name = node.Find<std::string>("activation");
  if (name == nullptr) return node.Output(x);
  size_t next = 0;
  node.Output(NamedActivation::Find(*name).With(parameters, next, parameters, next)(x));
}

void FusedGemm(Node& node) {
  std::vector<float> parameters;
  for (const char* name : {"activation_alpha", "activation_beta"}) {
    if (const auto* value = node.Find<float>(name)) parameters.push_back(*value);
  }
  OutputActivated(node, Gemm(node), parameters);
}

void FusedConv(Node& node) {
  const Tensor y = Convolve(node, node.Input(0), node.Input(1), node.OptionalInput(2));
  OutputActivated(node, PlusInput(node, y, 3), node.FloatList("activation_params"));
}

constexpr Operator kMicrosoftFusedOperators[] = {
    {"SimplifiedLayerNormalization", SimplifiedLayerNormalization},
    {"com.microsoft.BiasAdd", [](Node& n) { n.Output(n.Input(0) + n.Input(1) + n.Input(2)); }},
    {"com.microsoft.BiasGelu", [](Node& n) { n.Output(Apply(kGelu, n.Input(0) + n.Input(1))); }},
    {"com.microsoft.BiasSplitGelu", BiasSplitGelu},
    {"com.microsoft.EmbedLayerNormalization", EmbedLayerNormalization},
    {"com.microsoft.FastGelu",
     [](Node& n) { n.Output(Apply(kGeluTanh, PlusInput(n, n.Input(0), 1))); }},
    {"com.microsoft.FusedConv", FusedConv},
    {"com.microsoft.FusedGemm", FusedGemm},
    {"com.microsoft.FusedMatMul", FusedMatMul},
    {"com.microsoft.GatedAdd", [](Node& n) { n.Output(n.Input(0) + n.Input(1) * n.Input(2)); },
     "No `gate_weight`"},
    {"com.microsoft.GatedRMSNorm", GatedRmsNorm},
    {"com.microsoft.Gelu", [](Node& n) { n.Output(Apply(kGelu, n.Input(0))); }},
    {"com.microsoft.GemmFastGelu", GemmFastGelu},
    {"com.microsoft.GroupNorm", [](Node& n) { OutputGroupNorm(n, n.Input(0)); }},
    {"com.microsoft.NhwcConv", NhwcConv},
    {"com.microsoft.QEmbedLayerNormalization", QEmbedLayerNormalization},
    {"com.microsoft.QuickGelu", QuickGelu},
    {"com.microsoft.SkipGroupNorm", SkipGroupNorm, "The channels are last"},
    {"com.microsoft.SkipLayerNormalization", SkipLayerNormalization<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", SkipLayerNormalization<false>},
    {"com.microsoft.TransposeMatMul", FusedMatMul},
};

}  // namespace

Operators MicrosoftFusedOperators() { return kMicrosoftFusedOperators; }

}  // namespace tiercel::onnx
