#include "serialization/onnx/ranks.h"

#include <algorithm>

#include "serialization/onnx/node.h"

namespace tiercel::onnx {
namespace {

bool IsUnranked(const Binding& input) {
  const graph::Value* value = input.value();
  return value != nullptr && !value->has_rank() && !IsHandle(value->type());
}

bool HasSubgraph(const SourceNode& node) {
  return std::ranges::any_of(node.attributes, [](const auto& entry) {
    return std::holds_alternative<std::shared_ptr<SourceGraph>>(entry.second);
  });
}

// `depth` counts the inputs whose ranks were chosen already.
Bindings LowerAtDepth(const Operator& op, const SourceNode& node, int64_t opset, const Scope& scope,
                      const Bindings& inputs, int depth);

class RankCases {
 public:
  RankCases(const Operator& op, const SourceNode& node, int64_t opset, const Scope& scope,
            const Bindings& inputs, size_t unranked, int depth)
      : op_(op),
        node_(node),
        opset_(opset),
        scope_(scope),
        inputs_(inputs),
        unranked_(unranked),
        depth_(depth),
        emit_(scope.emitter()),
        shape_(inputs[unranked].tensor().Shape()) {}

  Bindings Lower() {
    // Each rank is tried, and then lowered. Cases multiply with each input, so only two get more.
    if (depth_ < 2) emit_.AllowNodes(int64_t{2} * (kMaxRank + 1));
    const Ints ranks = AcceptedRanks();
    const Tensor rank = shape_.Dim(0);
    Tensor accepted = Equal(rank, ranks[0]);
    std::string what = "'" + node_.inputs[unranked_] + "' to have rank " + std::to_string(ranks[0]);
    for (size_t i = 1; i < ranks.size(); ++i) {
      accepted = accepted | Equal(rank, ranks[i]);
      what += (i + 1 < ranks.size() ? ", " : " or ") + std::to_string(ranks[i]);
    }
    const Tensor checked = Node(node_, opset_, scope_, {}).Expect(accepted, what.c_str());
    Bindings outputs;
    for (const Tensor& value : Choose(ranks, rank + checked, checked))
      outputs.emplace_back(value, item_ranks_[outputs.size()]);
    return outputs;
  }

 private:
  Ints AcceptedRanks() {
    constexpr int kUsualRank = 4;
    Ints ranks;
    std::optional<Failure> usual;
    for (int rank = 0; rank <= kMaxRank; ++rank) {
      const std::optional<Failure> failure = emit_.Try([&] { Case(rank, 0); });
      if (!failure) ranks.push_back(rank);
      if (rank == kUsualRank) usual = failure;
    }
    if (ranks.empty()) throw Failure(usual.value_or(Failure()));
    return ranks;
  }

  // By bisection, which keeps the regions shallow.
  Tensors Choose(std::span<const int64_t> ranks, Tensor rank, Tensor checked) {
    if (ranks.size() == 1) return Case(ranks[0], checked);
    const size_t half = ranks.size() / 2;
    return emit_.If(
        rank < ranks[half],
        [&](const Tensors&) { return Choose(ranks.first(half), rank, checked); },
        [&](const Tensors&) { return Choose(ranks.subspan(half), rank, checked); });
  }

  // Adding `zero` has the rank checked before it is relied on.
  Tensors Case(int64_t rank, const TensorOrNumber& zero) {
    Bindings inputs = inputs_;
    const Tensor x = inputs[unranked_].tensor();
    const Tensor ranked = x.Reshape({shape_.Gather(0, emit_.List(Range(0, rank)) + zero)});
    ranked.value()->name = x.value()->name;
    for (Binding& input : inputs) {
      if (input.value() == x.value()) input = ranked;
    }
    Tensors values;
    for (const Binding& output : LowerAtDepth(op_, node_, opset_, scope_, inputs, depth_ + 1)) {
      if (values.size() == node_.outputs.size()) break;
      if (item_ranks_.size() == values.size()) item_ranks_.push_back(kNoItemsYet);
      item_ranks_[values.size()] = MergeItemRanks(item_ranks_[values.size()], output.item_rank());
      values.push_back(output.AsValue());
    }
    return values;
  }

  const Operator& op_;
  const SourceNode& node_;
  int64_t opset_;
  const Scope& scope_;
  const Bindings& inputs_;
  size_t unranked_;
  int depth_;
  Emitter& emit_;
  Tensor shape_;
  std::vector<int> item_ranks_;
};

Bindings LowerAtDepth(const Operator& op, const SourceNode& node, int64_t opset, const Scope& scope,
                      const Bindings& inputs, int depth) {
  try {
    Node view(node, opset, scope, inputs);
    op.lower(view);
    return view.Finish();
  } catch (const UnknownRank& unknown) {
    auto input = std::ranges::find(inputs, unknown.value, &Binding::value);
    if (input == inputs.end()) input = std::ranges::find_if(inputs, IsUnranked);
    // Copies of a subgraph would multiply with each level of nesting.
    if (input == inputs.end() || !IsUnranked(*input) || HasSubgraph(node))
      throw Failure{unknown.code, unknown.message};
    return RankCases(op, node, opset, scope, inputs, input - inputs.begin(), depth).Lower();
  }
}

}  // namespace

Bindings LowerOperator(const Operator& op, const SourceNode& node, int64_t opset,
                       const Scope& scope, const Bindings& inputs) {
  return LowerAtDepth(op, node, opset, scope, inputs, 0);
}

}  // namespace tiercel::onnx
