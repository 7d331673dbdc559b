#include "serialization/onnx/lowerings/attention.h"
#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// An input that is [B, H, S, D], or [B, S, H * D] with H in that attribute.
Tensor ReadHeads(Node& node, int index, const char* attribute) {
  node.Ignore({attribute});
  const Tensor x = node.Input(index);
  return x.rank() == 3 ? SplitHeads(x, PositiveInt(node, attribute)) : SwapHeads(x);
}

void OutputHeads(Node& node, Tensor y) {
  node.Output(node.Input(0).rank() == 3 ? MergeHeads(y) : SwapHeads(y));
}

void ReadMask(Node& node, Attention& attention) {
  if (std::optional<Tensor> mask = node.OptionalInput(3)) {
    const bool logical = mask->type() == kBool;
    if (!logical) mask = mask->Cast(attention.q.type());
    const Tensor keys = attention.k.Dim(1);
    if (node.opset() >= 24 && mask->rank() > 0 && !ProvablyEqual(mask->Dim(-1), keys)) {
      mask = mask->Pad(-1, 0, keys - mask->Dim(-1), logical ? 0 : -INFINITY);
    }
    logical ? attention.Restrict(*mask) : attention.AddMask(*mask);
  }
}

// Query i stands at key i + `earlier_keys`.
void ReadWindowSizes(Node& node, Attention& attention, Tensor earlier_keys) {
  for (const bool left : {true, false}) {
    const int64_t size = node.Int(left ? "left_window_size" : "right_window_size", -1);
    if (size < -1) Invalid("expected a window size of -1 or more, found %" PRId64, size);
    if (size == -1) continue;
    const Tensor back = attention.QueryPositions() + earlier_keys - attention.KeyPositions();
    attention.Restrict((left ? back : -back) <= size);
  }
}

void StandardAttention(Node& node) {
  node.Ignore({"softmax_precision"});  // Never less than float32 here.
  Attention attention = {ReadHeads(node, 0, "q_num_heads"), ReadHeads(node, 1, "kv_num_heads"),
                         ReadHeads(node, 2, "kv_num_heads"), node.Float("scale", 0),
                         node.Float("softcap", 0)};
  const std::optional<Tensor> past = node.OptionalInput(4);
  Tensor earlier_keys =
      past ? attention.Recall(*past, node.Input(5)) : node.emit().Number(kInt64, 0);
  ReadMask(node, attention);
  if (const auto lengths = node.OptionalInput(6)) {
    const Tensor ends = lengths->AlongAxis(0, 4);
    attention.Restrict(attention.KeyPositions() < ends);
    // In a cache that the model keeps itself, the queries are the last of the keys in use.
    if (!past) earlier_keys = ends - attention.q.Dim(1);
  }
  ReadWindowSizes(node, attention, earlier_keys);
  if (node.Flag("is_causal")) attention.MakeCausal(earlier_keys);
  OutputHeads(node, attention.Result());
  node.Output(SwapHeads(attention.k));
  node.Output(SwapHeads(attention.v));
  const int64_t stage = node.Int("qk_matmul_output_mode", 0);
  if (stage < 0 || stage > 3) Invalid("expected an output mode from 0 to 3, found %" PRId64, stage);
  constexpr Tensor (Attention::* kStages[])()
      const = {&Attention::ScaledQk, &Attention::Capped, &Attention::Scores, &Attention::Weights};
  if (node.Wants(3)) node.Output((attention.*kStages[stage])().Cast(attention.q.type()));
}

void FlexAttention(Node& node) {
  const Attention attention = {SwapHeads(node.Input(0)), SwapHeads(node.Input(1)),
                               SwapHeads(node.Input(2)), node.Float("scale", 0)};
  const auto modified = [&](const char* name, Tensor x) {
    const auto* body = node.Find<std::shared_ptr<SourceGraph>>(name);
    if (body == nullptr) return x;
    const Bindings results = node.Lower(**body, {x});
    if (results.size() != 1) Invalid("expected one result of %s, found %zu", name, results.size());
    return results[0].tensor();
  };
  Tensor scores = attention.ScaledQk();
  scores = scores.Cast(ToDType(node.Int("softmax_precision", static_cast<int>(scores.type()))));
  const Tensor weights = node.emit().Add(SoftmaxOp{3}, {modified("score_mod", scores)});
  node.Output(SwapHeads(attention.Mix(modified("prob_mod", weights))));
}

void RotaryEmbedding(Node& node) {
  const Tensor x = ReadHeads(node, 0, "num_heads");
  const int64_t rotated = node.Int("rotary_embedding_dim", 0);
  const std::optional<Tensor> positions = node.OptionalInput(3);
  const auto table = [&](int index) {
    const Tensor all = positions ? node.Input(index).Gather(0, *positions) : node.Input(index);
    const Tensor pairs = rotated > 0 ? node.emit().Number(kInt64, rotated / 2) : x.Dim(3) / 2;
    return all.Slice(2, 0, pairs).Reshape({all.Dim(0), all.Dim(1), pairs});
  };
  OutputHeads(node, Rotate(x, table(1), table(2), node.Flag("interleaved")));
}

// Each of the values' `heads` has a state. Several may share a key, and share or divide the
// queries.
void OutputLinearAttention(Node& node, int64_t query_heads, int64_t key_heads, int64_t heads) {
  node.Ignore({"chunk_size"});
  Emitter& emit = node.emit();
  const std::string_view rule =
      node.Choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const auto read = [&](int index) { return SplitHeads(Widened(node.Input(index)), heads); };
  const auto read_shared = [&](int index, int64_t count) {
    const Tensor x = SplitHeads(Widened(node.Input(index)), count);
    return heads <= count ? x : x.Gather(2, emit.Iota(heads) / (heads / count));
  };
  const Tensor k = read_shared(1, key_heads);
  const Tensor v = read(2);
  const int64_t sharing = std::max<int64_t>(query_heads / heads, 1);
  const Tensor q = read_shared(0, query_heads).Reshape(Chain(k.DimList(0, 3), {sharing, k.Dim(3)}));
  const Sizes state_shape = {k.Dim(0), heads, k.Dim(3), v.Dim(3)};
  const std::optional<Tensor> past = node.OptionalInput(3);
  const auto step = [&](Tensor time, const Tensors& carried) -> Tensors {
    const auto now = [&](Tensor x) { return x.Gather(1, time); };
    Tensor state = carried[0];
    if (rule.starts_with("gated")) state = state * Apply(kExp, now(read(4))).Unsqueeze({3});
    Tensor value = now(v).Unsqueeze({2});
    if (rule.ends_with("delta")) {
      const Tensor rate = now(Widened(node.Input(5))).Unsqueeze({2, 3});
      value = rate * (value - MatMul(now(k).Unsqueeze({2}), state));
    }
    state = (state + now(k).Unsqueeze({3}) * value).Reshape(state_shape);
    Tensors next = {state, MatMul(now(q), state)};
    if (node.Wants(2)) next.push_back(state);
    return next;
  };
  const Tensor initial =
      past ? past->Cast(k.type()).Reshape(state_shape) : Zeros(emit, k.type(), state_shape);
  const Tensors results = Repeat(k.Dim(1), {initial}, step);
  const Tensor y =
      results[1].Reshape({k.Dim(1), k.Dim(0), v.Dim(3) * (heads * sharing)}).MoveAxis(0, 1);
  const double scale = node.Float("scale", 0);
  node.Output((scale != 0 ? y * scale : y / Apply(kSqrt, k.Dim(3).Cast(y.type())))
                  .Cast(node.Input(0).type()));
  const DType state_type = past.value_or(node.Input(0)).type();
  node.Output(results[0].Cast(state_type));
  if (!node.Wants(2)) return;
  node.Output(results[2].Reshape(Chain({k.Dim(1)}, state_shape)).MoveAxis(0, 1).Cast(state_type));
}

void LinearAttention(Node& node) {
  const int64_t key_heads = PositiveInt(node, "kv_num_heads");
  const int64_t query_heads = PositiveInt(node, "q_num_heads");
  const bool own_count = node.Flag("v_num_heads");
  const int64_t heads = own_count ? PositiveInt(node, "v_num_heads") : key_heads;
  if (query_heads % key_heads != 0 || heads % key_heads != 0 ||
      (own_count && query_heads != key_heads)) {
    Invalid(
        "expected either the queries' or the values' heads to be a multiple of the keys', found "
        "%" PRId64 ", %" PRId64 " and %" PRId64,
        query_heads, heads, key_heads);
  }
  OutputLinearAttention(node, query_heads, key_heads, heads);
}

// Its `kv_num_heads` counts the values' heads. The keys' follow from their width.
void MicrosoftLinearAttention(Node& node) {
  RequireOff(node, "state_window");
  const int64_t heads = PositiveInt(node, "kv_num_heads");
  const int64_t query_heads = PositiveInt(node, "q_num_heads");
  const std::optional<int64_t> query_width = node.Input(0).KnownDim(2);
  const std::optional<int64_t> key_width = node.Input(1).KnownDim(2);
  const int64_t head_size = query_width.value_or(0) / query_heads;
  const int64_t key_heads = head_size > 0 && key_width ? *key_width / head_size : heads;
  if (key_heads == 0 || heads % key_heads != 0 ||
      std::max(heads, query_heads) % std::min(heads, query_heads) != 0) {
    Invalid("expected heads that divide each other, found %" PRId64 " of queries, %" PRId64
            " of keys and %" PRId64 " of values",
            query_heads, key_heads, heads);
  }
  OutputLinearAttention(node, query_heads, key_heads, heads);
}

void LinearAttentionGate(Node& node) {
  const Tensor a = node.Input(0);
  node.Output((node.Input(2) * Softplus(a.Cast(kFloat32) + node.Input(1))).Cast(a.type()));
  if (const auto b = node.OptionalInput(3)) node.Output(Apply(kSigmoid, *b));
}

constexpr Operator kTransformerOperators[] = {
    {"Attention", StandardAttention},
    {"LinearAttention", LinearAttention},
    {"RotaryEmbedding", RotaryEmbedding},
    {"ai.onnx.preview.FlexAttention", FlexAttention},
    {"com.microsoft.LinearAttention", MicrosoftLinearAttention, "No `state_window`"},
    {"com.microsoft.LinearAttentionGate", LinearAttentionGate},
};

}  // namespace

Operators TransformerOperators() { return kTransformerOperators; }

}  // namespace tiercel::onnx
