#include "convert/padding.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "convert/masks.h"
#include "graph/optimizer.h"
#include "serialization/lowering/tensor.h"

// A value's "twin" holds the rows of the real tokens and has the same rank: [1, T, ...] for
// [B, S, ...], and [T, ...] for [B * S, ...]. A step that treats each token alone therefore serves
// for the twins as it is. Whatever ends up unused, twin or original, is left to the optimizer.

namespace tiercel {
namespace {

using graph::Node;
using graph::Value;
using lowering::Ints;
using lowering::Sizes;
using lowering::Tensor;

constexpr DType kIndex = DType::kInt32;
// The count of rows is rounded up, so that batches of one shape need at most so many plans.
constexpr int64_t kMostRowCounts = 64;
constexpr int64_t kRowMultiple = 8;

// Whether the node is attention of S queries under a mask [B, 1, 1, S].
bool MasksPadding(const Node& node) {
  if (node.As<AttentionOp>() == nullptr || node.input_count() != 4 ||
      !std::ranges::all_of(node.inputs(), &Value::has_rank)) {
    return false;
  }
  const graph::Shape& q = node.input(0)->shape();
  const graph::Shape& v = node.input(2)->shape();
  return AccumulatesInFloat32(node.output()->type()) && q[1] == v[1] && q[3] == v[3] &&
         node.input(3)->shape() == graph::Shape{q[0], 1, 1, q[1]};
}

// For each value, the model's inputs whose elements it depends on.
using Origins = std::unordered_map<const Value*, std::set<const Value*>>;

Origins OriginsIn(const graph::Region& region) {
  Origins origins;
  for (const Value* input : region.parameters()) origins[input] = {input};
  for (const Node* node : region.nodes()) {
    if (OperandsOf(node->op()).shapes_only) continue;
    std::set<const Value*> all;
    for (const Value* x : node->inputs()) all.insert(origins[x].begin(), origins[x].end());
    for (const Value* y : node->outputs()) origins[y] = all;
  }
  return origins;
}

// Whether the operand is a known list of axes of `x`, all from `first` on.
bool NamesAxesFrom(const Value* operand, const Value* x, int first) {
  const std::optional<Ints> axes = operand->integers();
  return axes && std::ranges::all_of(*axes, [&](int64_t axis) {
           return (axis < 0 ? axis + x->rank() : axis) >= first;
         });
}

// Whether a step on one tensor, whose first `lead` axes count tokens, treats each token alone.
bool KeepsTokensApart(const Node& node, int lead) {
  const Value* x = node.input(0);
  if (node.As<MatMulOp>() != nullptr || node.As<BlockMatMulOp>() != nullptr) {
    return node.input_count() == 2 && x->rank() > lead && node.input(1)->is_constant() &&
           (node.As<MatMulOp>() == nullptr || node.input(1)->rank() == 2);
  }
  if (const auto* norm = node.As<NormOp>()) return norm->axis >= lead;
  if (const auto* softmax = node.As<SoftmaxOp>()) return softmax->axis >= lead;
  if (const auto* transpose = node.As<TransposeOp>())
    return transpose->permutation[0] == 0 && transpose->permutation[lead - 1] == lead - 1;
  if (const auto* gather = node.As<GatherOp>()) {
    return gather->mode == GatherMode::kSlices && gather->axis >= lead &&
           node.input(1)->is_constant();
  }
  if (node.As<SliceOp>() != nullptr) return NamesAxesFrom(node.input(3), x, lead);
  return node.As<ReduceOp>() != nullptr && NamesAxesFrom(node.input(1), x, lead);
}

[[noreturn]] void Refuse(
    const Node& node, const char* why = "looks across positions, so the padding may matter to it") {
  lowering::Unsupported("node '%s' (%s) %s",
                        std::string(node.sources.empty() ? "" : node.sources[0]).c_str(),
                        NameOf(node.op()), why);
}

// Which tokens are real, and where they go.
struct Packing {
  static Packing Of(Tensor mask);

  Tensor is_real;  // [B, S]
  Tensor places;   // [B, S]: each real token's row, and 0 for the others.
  Tensor offsets;  // [B + 1]
  Tensor tokens;   // [T]: each row's place among the B * S. Rows to spare repeat some padding.
};

Packing Packing::Of(Tensor mask) {
  lowering::Emitter& emit = mask.emit();
  emit.SetSource("skip_padding, whose mask may only keep or hide tokens");
  mask = mask.Squeeze({1, 2});
  const Tensor is_real = Equal(mask, 0);
  // Any other value leads past the end of the table.
  const Tensor codes = Select(is_real | (mask <= kHides), is_real.Cast(kIndex), 2);
  const Tensor counts = emit.Iota(2).Cast(kIndex).Gather(0, codes);

  emit.SetSource("skip_padding");
  const Tensor first_axis = emit.List({0});
  const Tensor offsets =
      emit.Add(ScanOp{}, {counts.Reduce(ReduceKind::kSum, {1}), first_axis}).Pad(0, 1, 0, 0);
  const Tensor total = offsets.Slice(0, -1, INT64_MAX);
  const Tensor size = mask.Elements(0, 2);
  const Tensor all = emit.Iota(size).Cast(kIndex);
  const Tensor earlier = emit.Add(ScanOp{.exclusive = true}, {counts.Reshape({size}), first_axis});
  const Tensor rows = Select(is_real.Reshape({size}), earlier, total + all - earlier);
  const Tensor sorted = emit.Add(ScatterOp{}, {all, rows, all});
  const Tensor step = (size / (kMostRowCounts * kRowMultiple) + 1) * kRowMultiple;
  const Tensor kept = (Max(total.Cast(DType::kInt64), 1) + step - 1) / step * step;
  return {is_real, Select(is_real, earlier.Reshape(mask.DimList(0, 2)), 0), offsets,
          sorted.Slice(0, 0, kept)};
}

class Packer {
 public:
  Packer(graph::Graph& graph, Value* mask)
      : region_(graph.main()),
        order_(region_.nodes()),
        origins_(OriginsIn(region_)),
        mask_(mask),
        builder_(graph),
        emit_(builder_, std::ssize(order_)),
        packing_(Packing::Of(emit_.Wrap(mask))) {}

  // Each node that the mask does not need moves to the end, after what it needs of the packing.
  void Run() {
    const std::unordered_set<const Node*> early = AncestorsOf(mask_, order_);
    for (Node* node : order_) {
      if (early.contains(node)) continue;
      const bool attends = MasksPadding(*node) && node->input(3) == mask_;
      const bool follows = !OperandsOf(node->op()).shapes_only &&
                           std::ranges::any_of(node->inputs(), [&](const Value* x) {
                             return attended_.contains(x);
                           });
      emit_.SetSource(node->sources.empty() ? "" : node->sources[0]);
      if (const std::optional<Tensor> twin = attends ? Attend(*node) : TwinOf(*node)) {
        twins_.emplace(node->output(), *twin);
      } else {
        if (follows && !ToleratesZeros(*node)) Refuse(*node);
        for (int i = 0; i < node->input_count(); ++i) node->SetInput(i, Padded(node->input(i)));
      }
      region_.Insert(node, nullptr);
      if (attends || follows) attended_.insert(node->outputs().begin(), node->outputs().end());
    }
    graph::Values results = region_.results();
    for (Value*& result : results) result = Padded(result);
    region_.SetResults(results);
  }

 private:
  // How many of its first axes count the tokens: 2, 1 or none.
  int LeadOf(const Value* x) const {
    const graph::Shape& shape = x->shape();
    const graph::Shape& mask = mask_->shape();
    if (x->rank() >= 2 && shape[0] == mask[0] && shape[1] == mask[3]) return 2;
    return x->rank() >= 1 && shape[0] == mask[0] * mask[3] ? 1 : 0;
  }

  // Whether it comes of the zeros that stand for padding, or of a step that has mixed the tokens.
  bool IsMixed(const Value* x) const { return attended_.contains(x) && !twins_.contains(x); }

  // For a step with no twin: whether it picks tokens, sums them, or works on what such a step gave.
  bool ToleratesZeros(const Node& node) const {
    const auto is_packed = [&](const Value* x) { return attended_.contains(x) && !IsMixed(x); };
    if (node.As<AttentionOp>() != nullptr) {  // A last layer that is cut down to its class token.
      return node.input_count() == 4 && node.input(3) == mask_ && IsMixed(node.input(0)) &&
             !IsMixed(node.input(1)) && !IsMixed(node.input(2));
    }
    if (std::ranges::none_of(node.inputs(), is_packed)) return true;
    if (const auto* reduce = node.As<ReduceOp>())
      return reduce->kind == ReduceKind::kSum || reduce->kind == ReduceKind::kMean;
    if (node.As<SliceOp>() != nullptr && LeadOf(node.input(0)) == 2 && node.output()->has_rank())
      return builder_.graph().symbols().ProveLessEqual(node.output()->shape()[1], 1);
    return node.As<GatherOp>() != nullptr && !is_packed(node.input(1));
  }

  Sizes TokenSizes(int lead) const {
    return lead == 2 ? packing_.is_real.DimList(0, 2) : Sizes{packing_.is_real.Elements(0, 2)};
  }

  // Of a value whose first `lead` axes count the tokens.
  Tensor Pack(Tensor x, int lead) {
    if (lead == 1) return x.Gather(0, packing_.tokens);
    return x.Reshape(Chain(TokenSizes(1), x.DimList(2, x.rank())))
        .Gather(0, packing_.tokens)
        .Unsqueeze({0});
  }

  Tensor Twin(Value* x) {
    const auto found = twins_.find(x);
    return found != twins_.end() ? found->second : Pack(emit_.Wrap(x), LeadOf(x));
  }

  // What a step that has no twin reads in place of `x`.
  Value* Padded(Value* x) {
    if (!attended_.contains(x) || !twins_.contains(x)) return x;
    Value*& padded = padded_[x];
    if (padded != nullptr) return padded;
    emit_.SetSource("skip_padding");
    const int lead = LeadOf(x);
    const Tensor rows = lead == 2 ? twins_.at(x).Squeeze({0}) : twins_.at(x);
    const Tensor is_real =
        packing_.is_real.Reshape(TokenSizes(lead)).Unsqueeze(lowering::Range(lead, x->rank()));
    padded = Select(is_real, rows.Gather(0, packing_.places.Reshape(TokenSizes(lead))), 0).value();
    padded->name = x->name;
    return padded;
  }

  Tensor Attend(const Node& node) {
    // Two sequences may be declared as equally long, but the mask tells only the keys' padding.
    if (origins_[node.input(0)] != origins_[node.input(1)])
      Refuse(node, "has queries and keys from different inputs, so their padding may differ");
    lowering::Tensors inputs;
    for (int i = 0; i < 3; ++i) {
      if (IsMixed(node.input(i))) Refuse(node);
      inputs.push_back(Twin(node.input(i)).Squeeze({0}));
    }
    inputs.push_back(packing_.offsets);
    const AttentionOp& op = *node.As<AttentionOp>();
    return Like(node, emit_.Add(PackedAttentionOp{{op.scale}, op.causal}, inputs)).Unsqueeze({0});
  }

  static Tensor Like(const Node& original, Tensor made) {
    made.value()->producer()->sources = original.sources;
    made.value()->producer()->keep_fp32 = original.keep_fp32;
    return made;
  }

  // For an operand that is broadcast against the tokens of `y`. Nothing if it has no such form.
  std::optional<Tensor> BroadcastTwin(Value* x, const Value* y) {
    const int lead = LeadOf(y);
    if (x->rank() == y->rank() && LeadOf(x) == lead) return Twin(x);
    if (attended_.contains(x)) return std::nullopt;
    const Tensor raised = emit_.Wrap(x).Unsqueeze(lowering::Range(0, y->rank() - x->rank()));
    if (raised.KnownDim(0) == 1 && raised.KnownDim(lead - 1) == 1) return emit_.Wrap(x);
    return Pack(raised.Broadcast(Chain(TokenSizes(lead), Sizes(y->rank() - lead, 1))), lead);
  }

  std::optional<Tensor> TwinOfReshape(const Node& node, int lead) {
    if (LeadOf(node.input(0)) == 0) return std::nullopt;
    const Tensor x = Twin(node.input(0));
    Sizes target(lead - 1, 1);
    target.push_back(packing_.tokens.Dim(0));
    for (const graph::Dim& size : node.output()->shape() | std::views::drop(lead)) {
      if (!size.number()) return std::nullopt;
      target.push_back(size.offset());
    }
    return x.Reshape(target);
  }

  // Nothing unless the node treats each token alone.
  std::optional<Tensor> TwinOf(const Node& node) {
    const auto is_unfit = [&](const Value* x) { return !x->has_rank() || IsMixed(x); };
    if (node.inputs().empty() || node.outputs().size() != 1 ||
        std::ranges::any_of(node.inputs(), is_unfit)) {
      return std::nullopt;
    }
    const int lead = LeadOf(node.output());
    if (lead == 0) return std::nullopt;
    if (node.As<ReshapeOp>() != nullptr) return TwinOfReshape(node, lead);
    const auto* concat = node.As<ConcatOp>();
    const bool joins = node.As<MapOp>() != nullptr || (concat != nullptr && concat->axis >= lead);
    if (!joins && (LeadOf(node.input(0)) != lead || !KeepsTokensApart(node, lead)))
      return std::nullopt;
    lowering::Tensors inputs;
    for (Value* x : node.inputs()) {
      const std::optional<Tensor> input = joins            ? BroadcastTwin(x, node.output())
                                          : inputs.empty() ? Twin(x)
                                                           : emit_.Wrap(Padded(x));
      if (!input) return std::nullopt;
      inputs.push_back(*input);
    }
    return Like(node, emit_.Add(node.op(), inputs));
  }

  graph::Region& region_;
  std::vector<Node*> order_;  // Of the original nodes.
  Origins origins_;
  Value* mask_;
  graph::Builder builder_;
  lowering::Emitter emit_;
  Packing packing_;
  std::unordered_map<const Value*, Tensor> twins_;
  std::unordered_map<const Value*, Value*> padded_;
  std::unordered_set<const Value*> attended_;  // Those that depend on a packed attention.
};

}  // namespace

Status SkipPadding(graph::Graph& graph, const std::vector<std::string>& disabled_rules) try {
  TIERCEL_TRY(graph::Simplify(graph, {.disabled_rules = disabled_rules}));
  for (const Node* node : graph.main().nodes()) {
    if (!MasksPadding(*node)) continue;
    Packer(graph, node->input(3)).Run();
    return {};
  }
  lowering::Unsupported("expected self-attention with a mask of padding, found none");
} catch (const lowering::Failure& failure) {
  return Error(failure.code, "skip_padding: %s", failure.message.c_str());
}

}  // namespace tiercel
