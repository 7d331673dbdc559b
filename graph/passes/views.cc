#include <algorithm>

#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// Chains are shortened as they are met, so a longer one is of views that do not merge.
constexpr size_t kMaxChain = 6;

// A loop over a dense tensor's elements. A list of them, outermost first, is an order in which to
// visit it: a Reshape leaves that alone, and a Transpose permutes it. No size is 1.
struct Run {
  Dim size;
  Dim stride;
};
using Runs = std::vector<Run>;

void Append(Runs& runs, const Run& run) {
  if (!runs.empty() && runs.back().stride == run.size * run.stride) {
    runs.back() = {runs.back().size * run.size, run.stride};
  } else {
    runs.push_back(run);
  }
}

// The runs of each dimension of `shape`, if they can be cut at its boundaries.
std::optional<std::vector<Runs>> Partition(Runs runs, const Shape& shape) {
  std::vector<Runs> parts(shape.size());
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    for (Dim left = shape[axis]; left != 1;) {
      if (runs.empty()) return std::nullopt;
      Run taken = runs.back();
      if (const std::optional<Dim> quotient = DivideExactly(left, taken.size)) {
        runs.pop_back();
        left = *quotient;
      } else if (const std::optional<Dim> outer = DivideExactly(taken.size, left)) {
        runs.back() = {*outer, taken.stride * left};
        taken.size = left;
        left = 1;
      } else {
        return std::nullopt;
      }
      parts[axis].insert(parts[axis].begin(), taken);
    }
  }
  if (!runs.empty()) return std::nullopt;
  return parts;
}

// The order in which the end of `chain` visits the input of its first node.
std::optional<Runs> Trace(std::span<const Node* const> chain) {
  const Dim count = Product(chain[0]->input(0)->shape());
  if (count == 0 || count.unknown()) return std::nullopt;
  Runs runs;
  if (count != 1) runs.push_back({count, 1});
  for (const Node* node : chain) {
    const auto* transpose = node->As<TransposeOp>();
    if (transpose == nullptr) continue;
    const auto parts = Partition(runs, node->input(0)->shape());
    if (!parts) return std::nullopt;
    runs.clear();
    for (const int64_t axis : transpose->permutation) {
      for (const Run& run : (*parts)[axis]) Append(runs, run);
    }
  }
  return runs;
}

// Reshape to `split`, then Transpose.
struct Shuffle {
  Shape split;
  Dims permutation;
};

// The shuffle of `source` whose dimensions are `runs`, of which some may now have size 1.
std::optional<Shuffle> ShuffleFor(const Runs& runs, const Shape& source) {
  if (runs.size() > kMaxRank) return std::nullopt;
  Dims order;  // Of the other runs in memory, innermost first.
  Dims units;
  for (int i = 0; i < std::ssize(runs); ++i) {
    if (runs[i].size == 1) units.push_back(i);
  }
  for (Dim stride = 1; order.size() + units.size() < std::ssize(runs);) {
    const auto next = std::ranges::find_if(
        runs, [&](const Run& run) { return run.size != 1 && run.stride == stride; });
    if (next == runs.end()) return std::nullopt;
    order.push_back(next - runs.begin());
    stride = stride * next->size;
  }
  // Units go where the source has them, if that saves the Reshape, and else stay where they are.
  const bool like_source =
      source.size() == std::ssize(runs) && WithoutUnits(source).size() == order.size();
  Shuffle shuffle = {{}, Dims(static_cast<int>(runs.size()), 0)};
  for (int axis = 0, next_unit = 0; axis < std::ssize(runs); ++axis) {
    const bool unit = (like_source ? source[axis] : runs[axis].size) == 1;
    const int64_t index = unit ? units[next_unit++] : order.back();
    if (!unit) order.pop_back();
    shuffle.split.push_back(runs[index].size);
    shuffle.permutation[index] = axis;
  }
  return shuffle;
}

// The chain's result in fewer nodes, or null.
Value* Shorten(Rewriter& r, std::span<const Node* const> chain) {
  Value* source = chain[0]->input(0);
  const Shape target = chain.back()->output()->shape();
  std::optional<Runs> runs = Trace(chain);
  if (!runs) return nullptr;
  if (runs->size() <= 1) return r.Reshape(source, target);

  const auto parts = Partition(*runs, target);
  if (parts && std::ranges::all_of(*parts, [](const Runs& part) { return part.size() <= 1; })) {
    runs->clear();
    for (const Runs& part : *parts) runs->push_back(part.empty() ? Run{1, 0} : part[0]);
  }
  const std::optional<Shuffle> shuffle = ShuffleFor(*runs, source->shape());
  if (!shuffle) return nullptr;
  const size_t nodes = 1 + (HasShape(source, shuffle->split) ? 0 : 1) +
                       (Permuted(shuffle->split, shuffle->permutation) == target ? 0 : 1);
  if (nodes >= chain.size()) return nullptr;
  return r.Reshape(r.Transpose(r.Reshape(source, shuffle->split), shuffle->permutation), target);
}

bool IsReordering(const Node* node) {
  return node != nullptr &&
         (node->As<ReshapeOp>() != nullptr || node->As<TransposeOp>() != nullptr) &&
         node->input(0)->has_rank() && node->output()->has_rank();
}

// Two views of one kind, which merge whatever the sizes are.
Value* MergePair(Rewriter& r, const Node& node) {
  const Node* inner = node.input_count() > 0 ? node.input(0)->producer() : nullptr;
  if (inner == nullptr || inner->op().index() != node.op().index() || !node.regions().empty()) {
    return nullptr;
  }
  if (const auto* outer = node.As<TransposeOp>()) {
    Dims permutation = outer->permutation;
    for (int64_t& axis : permutation) axis = inner->As<TransposeOp>()->permutation[axis];
    return r.Transpose(inner->input(0), permutation);
  }
  const auto* reshape = node.As<ReshapeOp>();
  if (reshape != nullptr && reshape->mode == ReshapeMode::kTarget) {
    return r.Repeat(node, {inner->input(0), node.input(1)});
  }
  if (!node.output()->has_rank()) return nullptr;
  if (reshape != nullptr) return r.Reshape(inner->input(0), node.output()->shape());
  if (node.As<BroadcastOp>() != nullptr)
    return r.Broadcast(inner->input(0), node.output()->shape());
  return nullptr;
}

bool AllEqual(const Value* operand, int64_t value) {
  const auto numbers = operand->integers();
  return numbers && std::ranges::count(*numbers, value) == std::ssize(*numbers);
}

}  // namespace

bool DropIdentity(Rewriter& r, Node& node) {
  if (node.input_count() == 0 || !node.regions().empty()) return false;
  Value* x = node.input(0);
  if (const auto* concat = node.As<ConcatOp>()) {
    Values parts = node.inputs();
    std::erase_if(parts, [&](const Value* part) {
      return part->rank() > concat->axis && part->shape()[concat->axis] == 0;
    });
    if (parts.size() == 1) return r.Replace(node, parts[0]);
    return !parts.empty() && parts != node.inputs() && r.Replace(node, r.Repeat(node, parts));
  }
  const auto* transpose = node.As<TransposeOp>();
  const bool keeps_order =
      node.As<ReshapeOp>() != nullptr || node.As<BroadcastOp>() != nullptr ||
      node.As<ReduceOp>() != nullptr ||
      (transpose != nullptr && std::ranges::is_sorted(transpose->permutation)) ||
      (node.As<SliceOp>() != nullptr && AllEqual(node.input(4), 1)) ||
      (node.As<PadOp>() != nullptr && AllEqual(node.input(2), 0));
  return keeps_order && SameShape(x, node.output()) && r.Replace(node, x);
}

bool MergeViews(Rewriter& r, Node& node) {
  if (Value* merged = MergePair(r, node)) return r.Replace(node, merged);
  std::vector<const Node*> chain;
  for (const Node* link = &node; IsReordering(link) && chain.size() < kMaxChain;
       link = link->input(0)->producer()) {
    chain.insert(chain.begin(), link);
  }
  for (size_t first = 0; first + 1 < chain.size(); ++first) {
    if (r.Replace(node, Shorten(r, std::span(chain).subspan(first)))) return true;
  }
  return false;
}

}  // namespace tiercel::graph
