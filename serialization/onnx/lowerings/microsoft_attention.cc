#include "serialization/onnx/decoder_step.h"
#include "serialization/onnx/lowerings/attention.h"
#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/quantization.h"

namespace tiercel::onnx {
namespace {

// The node's padding mask, `unidirectional`, and a bias for the scores.
void ReadMasks(Node& node, Attention& attention, int mask_input, const std::optional<Tensor>& bias,
               Tensor earlier_keys) {
  const double penalty = node.Float("mask_filter_value", -10000);
  if (const std::optional<Tensor> mask = node.OptionalInput(mask_input)) {
    if (mask->rank() < 1 || mask->rank() > 3)
      Unsupported("expected a mask of rank 1 to 3, found %s", mask->Describe().c_str());
    const Tensor batch = attention.q.Dim(0);
    const Tensor key = attention.KeyPositions().Cast(mask->type());
    // A list has the end of each row's keys and then, if it is twice as long, their starts.
    const auto listed = [&] {
      const Tensor both = mask->Pad(0, 0, 2 * batch - mask->Dim(0), 0).Reshape({2, batch, 1, 1, 1});
      const Tensor starts = Select(Equal(mask->Dim(0), 2 * batch), both.Gather(0, 1), 0);
      return (starts <= key) & (key < both.Gather(0, 0));
    };
    const Tensor visible =
        mask->rank() == 1 ? listed() : (0 < *mask).Unsqueeze(Range(1, 5 - mask->rank()));
    attention.AddMask(Select(visible, node.emit().Number(attention.q.type(), 0), penalty));
  }
  if (bias) attention.AddMask(*bias);
  if (!node.Flag("unidirectional")) return;
  // Where the keys outnumber the queries, the last query is the one that sees them all.
  const Tensor surplus = attention.k.Dim(1) - attention.q.Dim(1);
  attention.MakeCausal(ProvablyEqual(surplus, earlier_keys) ? surplus : Max(surplus, earlier_keys));
}

// Attention on the queries, keys and values that lie side by side in `projected`.
void OutputPacked(Node& node, Tensor projected, int mask_input, const std::optional<Tensor>& past,
                  const std::optional<Tensor>& bias) {
  node.Ignore({"rotary_embedding_dim"});
  RequireOff(node, "do_rotary");
  RequireOff(node, "past_present_share_buffer");
  const int64_t heads = PositiveInt(node, "num_heads");
  const Ints widths = node.IntList("qkv_hidden_sizes", Ints());
  const Tensor width =
      widths.empty() ? projected.Dim(2) / 3 : node.emit().Number(kInt64, widths[0]);
  const auto part = [&](int i) {
    return SplitHeads(projected.Slice(2, width * i, i < 2 ? TensorOrNumber(width * (i + 1)) : kEnd),
                      heads);
  };
  Attention attention = {part(0), part(1), part(2), node.Float("scale", 0)};
  const Tensor earlier_keys = past ? attention.Recall(past->Gather(0, 0), past->Gather(0, 1))
                                   : node.emit().Number(kInt64, 0);
  ReadMasks(node, attention, mask_input, bias, earlier_keys);
  node.Output(MergeHeads(attention.Result()));
  if (!node.Wants(1)) return;
  node.Output(
      Concat(0, {SwapHeads(attention.k).Unsqueeze({0}), SwapHeads(attention.v).Unsqueeze({0})}));
}

void PackedAttention(Node& node) {
  Tensor projected = MatMul(node.Input(0), node.Input(1));
  if (const auto bias = node.OptionalInput(2)) projected = projected + *bias;
  OutputPacked(node, projected, 3, node.OptionalInput(4), node.OptionalInput(5));
}

void QuantizedAttention(Node& node) {
  const Tensor sums =
      IntegerMatMul(node.Input(0), ReadZeroPoint(node, 6), node.Input(1), ReadZeroPoint(node, 7));
  const Tensor bias = node.Input(2);
  const Tensor scale = node.Input(3).Cast(kFloat32) * node.Input(4).Cast(kFloat32);
  OutputPacked(node, (sums.Cast(kFloat32) * scale).Cast(bias.type()) + bias, 5,
               node.OptionalInput(8), std::nullopt);
}

void MultiHeadAttention(Node& node) {
  const int64_t heads = PositiveInt(node, "num_heads");
  const std::optional<Tensor> bias = node.OptionalInput(3);
  Tensor bias_start = node.emit().Number(kInt64, 0);
  const auto read = [&](int index) {
    // An input of rank 5 packs itself and the rest.
    int source = 0;
    while (source < index && node.Input(source).rank() != 5) ++source;
    const Tensor given = node.Input(source);
    if (given.rank() == 4) return SwapHeads(given);
    const Tensor x = given.rank() == 5 ? given.Gather(3, index - source) : SplitHeads(given, heads);
    const Tensor start = std::exchange(bias_start, bias_start + x.Elements(2, 4));
    return bias ? x + bias->Slice(0, start, bias_start).Reshape(x.DimList(2, 4)) : x;
  };
  Attention attention = {read(0), read(1), read(2), node.Float("scale", 0)};
  const std::optional<Tensor> past = node.OptionalInput(6);
  const Tensor earlier_keys =
      past ? attention.Recall(*past, node.Input(7)) : node.emit().Number(kInt64, 0);
  ReadMasks(node, attention, 4, node.OptionalInput(5), earlier_keys);
  node.Output(MergeHeads(attention.Result()));
  node.Output(SwapHeads(attention.k));
  node.Output(SwapHeads(attention.v));
}

// A cache [B, H, length, D]: each batch entry's first `kept` rows, [B, 1], then `x`, then zeros.
Tensor Appended(const std::optional<Tensor>& past, Tensor x, Tensor kept, Tensor length) {
  Emitter& emit = x.emit();
  Tensors rows = {SwapHeads(x), Zeros(emit, x.type(), {x.Dim(0), x.Dim(2), 1, x.Dim(3)})};
  const Tensor place = emit.Iota(length);
  Tensor source = Min(place - kept, x.Dim(1));
  if (past) {
    rows.insert(rows.begin(), *past);
    source = Select(place < kept, place, past->Dim(2) + source);
  }
  const Tensor tuples = source.Unsqueeze({1, 3}).Broadcast({x.Dim(0), x.Dim(2), length, 1});
  return emit.Add(GatherOp{GatherMode::kTuples, 2}, {Concat(2, rows), tuples});
}

// Rotates the queries and the new keys, which are at `positions` unless the node gives others.
// `total` is the longest sequence's length, if the batch may be padded.
void ReadRotation(Node& node, Attention& attention, Tensor positions,
                  const std::optional<Tensor>& total) {
  const std::optional<Tensor> cosines = node.OptionalInput(7);
  const std::optional<Tensor> sines = node.OptionalInput(8);
  const std::optional<Tensor> given = node.OptionalInput(9);
  const bool interleaved = node.Flag("rotary_interleaved");
  if (!node.Flag("do_rotary")) return;
  if (!cosines || !sines) Invalid("expected cosines and sines to rotate by, found none");
  const Tensor queries = attention.q.Dim(1);
  if (given) positions = *given;
  if (given && total) {
    // A first prompt counts on from the very first of them.
    const Tensor counted = given->Slice(0, 0, 1).Slice(1, 0, 1) + node.emit().Iota(queries);
    positions = Select(Equal(queries, *total), counted, *given);
  }
  for (Tensor* x : {&attention.q, &attention.k}) {
    const Tensor at =
        ProvablyEqual(x->Dim(1), queries) ? positions : positions.Slice(1, 0, x->Dim(1));
    *x = Rotate(*x, cosines->Gather(0, at), sines->Gather(0, at), interleaved);
  }
}

void ReadHeadNorms(Node& node, Attention& attention) {
  const double shared = node.Float("qk_norm_epsilon", 1e-6f);
  const auto normalize = [&](Tensor& x, int input, const char* own) {
    const NormOp op = {3, static_cast<float>(node.Float(own, static_cast<float>(shared))), false};
    if (const auto scale = node.OptionalInput(input)) x = Normalize(op, x, scale, std::nullopt);
  };
  normalize(attention.q, 14, "q_norm_epsilon");
  normalize(attention.k, 15, "k_norm_epsilon");
}

// What GroupQueryAttention's cache becomes, and the position of each key that it attends to.
struct CacheUpdate {
  Tensor keys;
  Tensor values;
  Tensor key_positions;
};

// `kept` is each batch entry's length before the step, [B, 1]. Like the next, it leaves the keys
// and values to attend to in `attention`.
CacheUpdate UpdateWholeCache(Node& node, Attention& attention, Tensor kept, Tensor total) {
  const std::optional<Tensor> past = node.OptionalInput(3);
  const Tensor length = past ? Max(past->Dim(2), total) : total;
  const Tensor keys = Appended(past, attention.k, kept, length);
  const Tensor values = Appended(node.OptionalInput(4), attention.v, kept, length);
  attention.k = SwapHeads(keys).Slice(1, 0, total);
  attention.v = SwapHeads(values).Slice(1, 0, total);
  return {keys, values, attention.KeyPositions()};
}

// The cache holds the latest positions from row 0 on. When it overflows, it drops as many at once
// as leave one window.
CacheUpdate UpdateSlidingCache(Node& node, Attention& attention, Tensor kept, Tensor ends) {
  Emitter& emit = node.emit();
  const int64_t window = PositiveInt(node, "local_window_size");
  const Tensor capacity = node.Input(3).Dim(2);
  const Tensor stride = Max(capacity - window + 1, 1) +
                        node.Expect(window <= capacity, "a cache that holds local_window_size");
  const auto dropped = [&](Tensor seen) {
    return (Max(seen - capacity, 0) + stride - 1) / stride * stride;
  };
  const Tensor first = dropped(kept);
  const Tensor length = capacity + attention.k.Dim(1);
  const Tensor rows = Min(dropped(ends) - first + emit.Iota(capacity), length - 1);
  const auto update = [&](Tensor& x, int past) {
    const Tensor staged = Appended(node.Input(past), x, kept - first, length);
    x = SwapHeads(staged);
    const Tensor tuples = rows.Unsqueeze({1, 3}).Broadcast({x.Dim(0), x.Dim(2), capacity, 1});
    return emit.Add(GatherOp{GatherMode::kTuples, 2}, {staged, tuples});
  };
  return {update(attention.k, 3), update(attention.v, 4),
          (first + emit.Iota(length)).Unsqueeze({1, 2})};
}

// For ImportDecoderStep. `ends` is each sequence's length, [B, 1].
void AttendAmongNewTokens(Node& node, Attention& attention, Tensor ends) {
  const Tensor queries = attention.q.Dim(1);
  const int64_t window = node.Int("local_window_size", -1);
  if (!node.Flag("causal", true) || !ProvablyEqual(attention.k.Dim(1), queries) ||
      node.OptionalInput(10) || node.OptionalInput(11) || node.Int("smooth_softmax", 0) > 0) {
    Unsupported("expected causal attention with keys of its own, and with no bias or sinks");
  }
  node.OptionalInput(4);
  ReadHeadNorms(node, attention);
  ReadRotation(node, attention, ends - queries + node.emit().Iota(queries), std::nullopt);
  node.Output(MergeHeads(
      attention.ResultInWindow(static_cast<int>(std::clamp<int64_t>(window, 0, INT32_MAX)))));
  node.Output(SwapHeads(attention.k));
  node.Output(SwapHeads(attention.v));
}

void GroupQueryAttention(Node& node) {
  Emitter& emit = node.emit();
  const int64_t heads = PositiveInt(node, "num_heads");
  const int64_t shared = PositiveInt(node, "kv_num_heads");
  for (const char* name : {"k_quant_type", "v_quant_type"}) node.Choice(name, {"NONE"});
  node.Ignore({"kv_cache_bit_width"});  // Of a quantized cache only.
  RequireOff(node, "qk_output");
  const bool packed = !node.OptionalInput(1);
  const auto read = [&](int index, int64_t first, int64_t count) {
    if (!packed) return SplitHeads(node.Input(index), count);
    return SplitHeads(node.Input(0), heads + 2 * shared).Slice(2, first, first + count);
  };
  Attention attention = {read(0, 0, heads), read(1, heads, shared), read(2, heads + shared, shared),
                         node.Float("scale", 0), node.Float("softcap", 0)};
  const Tensor queries = attention.q.Dim(1);
  // None in a layer that attends to another layer's cache.
  const Tensor added = attention.k.Dim(1);
  const std::optional<Tensor> past = node.OptionalInput(3);
  const Tensor total = OneElement(node.Input(6)).Cast(kInt64);
  Tensor ends = node.Input(5).Cast(kInt64).Reshape({attention.q.Dim(0), 1}) + 1;
  const bool slides = node.Flag("sliding_window_cache");
  if (node.Flag(kLeavesCacheToCaller)) return AttendAmongNewTokens(node, attention, ends);
  if (!slides) {
    ends = ends + node.Expect(total <= (past ? past->Dim(2) + added : added),
                              "a total_sequence_length within the past and the new keys");
  }
  ends =
      ends + node.Expect((0 < ends) & (ends <= total), "seqlens_k in [0, total_sequence_length)");
  // A first prompt is padded on the right, so its rows all start at 0.
  const Tensor positions = Max(ends - queries, 0) + emit.Iota(queries);
  ReadHeadNorms(node, attention);
  ReadRotation(node, attention, positions, total);
  const Tensor kept = Max(ends - added, 0);
  const auto [keys, values, key] = slides ? UpdateSlidingCache(node, attention, kept, ends)
                                          : UpdateWholeCache(node, attention, kept, total);
  const bool causal = node.Flag("causal", true);
  const Tensor own = (causal ? Min(positions, ends - 1) : ends - 1).Unsqueeze({1, 3});
  const int64_t window = node.Int("local_window_size", -1);
  if (!causal && window > 0) Invalid("expected no local_window_size where attribute 'causal' is 0");
  attention.Restrict(window > 0 ? (key <= own) & (own - window < key) : key <= own);
  if (const auto bias = node.OptionalInput(10)) {
    if (slides) Unsupported("found a bias with attribute 'sliding_window_cache'");
    attention.AddMask(bias->Slice(3, 0, total));
  }
  const bool smooth = node.Int("smooth_softmax", 0) > 0;
  const std::optional<Tensor> sinks = node.OptionalInput(11);
  if (sinks) sinks->RequireShape("a sink for each head,", {heads});
  if (sinks || smooth) attention.AddSinks(sinks.value_or(emit.Number(kFloat32, 0)));
  node.Output(MergeHeads(attention.Result()));
  node.Output(keys);
  node.Output(values);
}

// `rows` gives the entries of a table for each token of x, [B or 1, S, pairs].
void OutputRotated(Node& node, const std::function<Tensor(Tensor x, Tensor table)>& rows) {
  RequireOff(node, "is_packed_batching");
  if (node.Float("scale", 1) != 1) Unsupported("attribute 'scale' must be 1");
  const Tensor given = node.Input(0);
  const int64_t heads = node.Int("num_heads", 0);
  const Tensor x = given.rank() == 4 ? SwapHeads(given)
                   : heads > 0       ? SplitHeads(given, heads)
                                     : SplitHeads(given, given.Dim(2) / (2 * node.Input(2).Dim(1)));
  const int64_t pairs = node.Int("rotary_embedding_dim", 0) / 2;
  const auto read = [&](int index) {
    Tensor table = node.Input(index);
    // ONNX Runtime takes rows of `pairs` from the start of a wider table's elements.
    if (pairs > 0 && table.KnownDim(1) != pairs) {
      table = table.Reshape({-1}).Slice(0, 0, table.Dim(0) * pairs).Reshape({table.Dim(0), pairs});
    }
    return rows(x, table);
  };
  const Tensor y = Rotate(x, read(2), read(3), node.Flag("interleaved"));
  node.Output(given.rank() == 4 ? SwapHeads(y) : MergeHeads(y));
}

void RotaryByPositions(Node& node) {
  OutputRotated(node, [&](Tensor x, Tensor table) {
    const Tensor given = node.Input(1);
    return table.Gather(
        0, given.rank() < 2 ? (given + node.emit().Iota(x.Dim(1))).Unsqueeze({0}) : given);
  });
}

// Each pair takes its angle from one of three positions: in time, down or across.
void MultimodalRotary(Node& node) {
  Emitter& emit = node.emit();
  const Ints sections = node.IntList("mrope_section");
  const int64_t layout = node.Int("mrope_layout", 0);
  if (sections.size() != 3 || std::ranges::min(sections) < 0 ||
      std::ranges::max(sections) > INT32_MAX || layout < 0 || layout > 1) {
    Invalid("expected three sizes in attribute 'mrope_section', and a layout of 0 or 1");
  }
  const int64_t pairs = sections[0] + sections[1] + sections[2];
  node.Input(1).RequireShape("three positions for each token,", {3, -1, -1});
  const Tensor pair = emit.Iota(pairs);
  const auto follows = [&](int stream) {
    if (layout == 1) return Equal(Apply(kRem, pair, 3), stream) & (pair < 3 * sections[stream]);
    return (stream == 1 ? sections[0] : sections[0] + sections[1]) <= pair;
  };
  OutputRotated(node, [&](Tensor /*x*/, Tensor table) {
    table.RequireShape("an angle for each pair of the sections,", {-1, pairs});
    const auto at = [&](int stream) { return table.Gather(0, node.Input(1).Gather(0, stream)); };
    return Select(follows(2), at(2), Select(follows(1), at(1), at(0)));
  });
}

constexpr Operator kMicrosoftAttentionOperators[] = {
    {"com.microsoft.Attention", PackedAttention,
     "No rotary embedding, shared buffer or mask of rank 4"},
    {"com.microsoft.GroupQueryAttention", GroupQueryAttention,
     "No quantized cache, `query_seqlens` or output of scores, and no bias with a sliding cache"},
    {"com.microsoft.MRotaryEmbedding", MultimodalRotary, "As RotaryEmbedding"},
    {"com.microsoft.MultiHeadAttention", MultiHeadAttention,
     "No shared buffer, beam indirection or output of scores. With more keys than queries, "
     "`unidirectional` aligns the last of each, as ONNX Runtime's GPU kernels do."},
    {"com.microsoft.QAttention", QuantizedAttention, "As Attention"},
    {"com.microsoft.RotaryEmbedding", RotaryByPositions, "No packed batching or scale"},
};

}  // namespace

Operators MicrosoftAttentionOperators() { return kMicrosoftAttentionOperators; }

}  // namespace tiercel::onnx
