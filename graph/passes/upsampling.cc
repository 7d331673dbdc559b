// Enlarging a picture is mostly moving it, so each pass over the large result counts.

#include <algorithm>

#include "dnn/core/elements.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// A Gather's kernel is the better one for shorter pixels.
constexpr int64_t kLeastChannels = 16;

// How often the node repeats each slice along its axis, if it is a Gather that does only that.
std::optional<int64_t> RepeatsOf(const Node* node) {
  const auto* gather = node != nullptr ? node->As<GatherOp>() : nullptr;
  if (gather == nullptr || gather->mode != GatherMode::kSlices) return std::nullopt;
  const Value* x = node->input(0);
  const Value* indices = node->input(1);
  if (gather->axis + 1 >= x->rank() || !indices->is_constant() || indices->rank() != 1 ||
      x->shape().back().number().value_or(0) < kLeastChannels) {
    return std::nullopt;
  }
  const int64_t size = x->shape()[gather->axis].number().value_or(0);
  const auto count = static_cast<int64_t>(indices->byte_size() / SizeOf(indices->type()));
  if (size == 0 || count <= size || count % size != 0) return std::nullopt;
  for (int64_t i = 0; i < count; ++i) {
    if (LoadScalar(indices->data(), indices->type(), i).integer != i / (count / size)) {
      return std::nullopt;
    }
  }
  return count / size;
}

// The Transpose in Reshape(Transpose(Reshape(Conv))), if `x` is that and it keeps pixels whole.
const Node* ShuffleBehind(const Value* x) {
  const Node* merge = MadeBy<ReshapeOp>(x);
  const Node* transpose = merge != nullptr ? MadeBy<TransposeOp>(merge->input(0)) : nullptr;
  const Node* split = transpose != nullptr ? MadeBy<ReshapeOp>(transpose->input(0)) : nullptr;
  const bool fits = split != nullptr && MadeBy<ConvOp>(split->input(0)) != nullptr &&
                    HasOneUser(x) && x->rank() > 0 && transpose->output()->rank() > 0 &&
                    x->shape().back() == transpose->output()->shape().back();
  return fits ? transpose : nullptr;
}

}  // namespace

bool MergeRepeats(Rewriter& r, Node& node) {
  if (!RepeatsOf(&node) || RepeatsOf(OnlyUse(node.output()))) return false;
  Dims repeats(node.input(0)->rank(), 1);
  Value* x = node.output();
  int gathers = 0;
  for (; const auto count = RepeatsOf(x->producer()); x = x->producer()->input(0), ++gathers) {
    if (gathers > 0 && OnlyUse(x) == nullptr) break;
    repeats[x->producer()->As<GatherOp>()->axis] *= *count;
  }
  if (gathers < 2 || repeats.size() + gathers > kMaxRank) return false;
  Shape once;
  Shape repeated;
  for (int axis = 0; axis < repeats.size(); ++axis) {
    once.push_back(x->shape()[axis]);
    repeated.push_back(x->shape()[axis]);
    if (repeats[axis] == 1) continue;
    once.push_back(1);
    repeated.push_back(repeats[axis]);
  }
  return r.Replace(node,
                   r.Reshape(r.Broadcast(r.Reshape(x, once), repeated), node.output()->shape()));
}

bool MapWhileShuffling(Rewriter& r, Node& node) {
  if (node.As<MapOp>() == nullptr) return false;
  // First it may fuse with what follows.
  const auto may_fuse = [](const Use& use) { return use.node->As<MapOp>() != nullptr; };
  if (std::ranges::any_of(node.output()->uses(), may_fuse)) return false;
  Values inputs = node.inputs();
  const auto shuffled = std::ranges::find_if(inputs, ShuffleBehind);
  if (shuffled == inputs.end()) return false;
  const Value* seen = *shuffled;
  const auto fits = [&](const Value* x) { return x == seen || IsPerColumn(x, seen); };
  if (!std::ranges::all_of(inputs, fits)) return false;
  for (Value*& x : inputs) {
    if (x == seen) {
      x = ShuffleBehind(seen)->output();
    } else if (x->rank() > 1) {
      x = r.Reshape(x, {x->shape().back()});
    }
  }
  return r.Replace(node, r.Reshape(r.Repeat(node, inputs), node.output()->shape()));
}

}  // namespace tiercel::graph
