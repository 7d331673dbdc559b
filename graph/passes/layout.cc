// Importers wrap each Conv and Pool in Transposes. Sinking them through the operators in between
// brings each to the next one's inverse, where MergeViews cancels the pair.

#include <algorithm>

#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

const Dims* PermutationOf(const Value* value) {
  const Node* node = MadeBy<TransposeOp>(value);
  return node != nullptr && node->input(0)->has_rank() ? &node->As<TransposeOp>()->permutation
                                                       : nullptr;
}

// Whether the Transpose moves only dimensions of size 1.
bool KeepsOrder(const Shape& shape, const Dims& permutation) {
  Dims moved;
  for (const int64_t axis : permutation) {
    if (shape[axis] != 1) moved.push_back(axis);
  }
  return std::ranges::is_sorted(moved);
}

// Whether the permutation moves the last dimension to second place, and nothing else.
bool MovesChannelsFirst(const Dims* permutation) {
  bool moves = permutation != nullptr && permutation->size() > 2 && (*permutation)[0] == 0;
  for (int axis = 2; moves && axis < permutation->size(); ++axis) {
    moves = (*permutation)[axis] == axis - 1;
  }
  return moves;
}

// The channels-last tensor, if `x` is that with its channels first and its pixels reshaped: tokens
// that have become a picture again.
Value* TokensOf(const Value* x) {
  const Node* reshape = MadeBy<ReshapeOp>(x);
  if (reshape == nullptr || x->rank() < 3) return nullptr;
  const Value* moved = reshape->input(0);
  const bool fits = MovesChannelsFirst(PermutationOf(moved)) &&
                    moved->shape()[0] == x->shape()[0] && moved->shape()[1] == x->shape()[1];
  return fits ? moved->producer()->input(0) : nullptr;
}

// What `permutation` turns into `x`, if that takes no new Transpose at run time.
Value* Untransposed(Rewriter& r, Value* x, const Dims& permutation, bool broadcasts) {
  if (broadcasts && x->rank() == 0) return x;
  if (const Dims* own = PermutationOf(x); own != nullptr && *own == permutation) {
    return x->producer()->input(0);
  }
  const Dims inverse = Inverse(permutation);
  if (Value* tokens = TokensOf(x);
      tokens != nullptr && x->rank() == inverse.size() && MovesChannelsFirst(&permutation)) {
    return r.Reshape(tokens, Permuted(x->shape(), inverse));
  }
  if (x->is_constant()) return r.Transpose(r.RaiseRank(x, inverse.size()), inverse);
  const Shape shape = Padded(x->shape(), inverse.size());
  if (!x->has_rank() || !KeepsOrder(shape, inverse)) return nullptr;
  return r.Reshape(x, Permuted(shape, inverse));
}

// For a Map or Concat, under the permutation of any of its inputs.
Value* SinkThroughAll(Rewriter& r, const Node& node) {
  std::vector<Dims> tried;
  for (const Value* candidate : node.inputs()) {
    const Dims* permutation = PermutationOf(candidate);
    if (permutation == nullptr || permutation->size() != node.output()->rank() ||
        std::ranges::count(tried, *permutation) != 0) {
      continue;
    }
    tried.push_back(*permutation);
    Op op = node.op();
    auto* concat = std::get_if<ConcatOp>(&op);
    if (concat != nullptr) concat->axis = static_cast<int>((*permutation)[concat->axis]);
    Values inputs = node.inputs();
    for (Value*& x : inputs) x = Untransposed(r, x, *permutation, concat == nullptr);
    if (Value* sunk = r.Transpose(r.Add(op, inputs), *permutation)) return sunk;
  }
  return nullptr;
}

// The operand's axes as those of the Transpose's input.
Value* SourceAxes(Rewriter& r, const Value* operand, const Dims& permutation) {
  std::optional<std::vector<int64_t>> axes = AxesOf(operand, permutation.size());
  if (!axes) return nullptr;
  for (int64_t& axis : *axes) axis = permutation[axis];
  return r.Integers(*axes);
}

Value* SinkThroughReduce(Rewriter& r, const Node& node, Value* source, const Dims& permutation) {
  Value* axes = SourceAxes(r, node.input(1), permutation);
  if (axes == nullptr) return nullptr;
  std::vector<int64_t> dropped;
  if (!node.As<ReduceOp>()->keep_dims) dropped = axes->integers().value_or(dropped);
  Dims rest;
  for (const int64_t axis : permutation) {
    if (std::ranges::count(dropped, axis) != 0) continue;
    rest.push_back(axis -
                   std::ranges::count_if(dropped, [&](int64_t gone) { return gone < axis; }));
  }
  return r.Transpose(r.Repeat(node, {source, axes}), rest);
}

Value* SourcePads(Rewriter& r, const Value* operand, const Dims& permutation) {
  const auto& pads = operand->facts().contents;
  const int rank = permutation.size();
  if (!pads || std::ssize(*pads) != int64_t{2} * rank) return nullptr;
  std::vector<Dim> moved = *pads;
  for (int i = 0; i < rank; ++i) {
    moved[permutation[i]] = (*pads)[i];
    moved[permutation[i] + rank] = (*pads)[i + rank];
  }
  return r.Sizes(moved);
}

// A Transpose finds no inverse after the graph's result, and costs less on the smaller tensor.
bool MayEnlargeAResult(const Node& node, int axis) {
  return BecomesResult(node.output()) && node.output()->shape()[axis].number().value_or(INT64_MAX) >
                                             node.input(0)->shape()[axis].number().value_or(0);
}

// `source` is what `permutation` turns into the node's first input.
Value* SinkThroughFirst(Rewriter& r, const Node& node, Value* source, const Dims& permutation) {
  Values inputs = node.inputs();
  inputs[0] = source;
  if (node.As<ReduceOp>() != nullptr) return SinkThroughReduce(r, node, inputs[0], permutation);
  Op op = node.op();
  const int last = permutation.size() - 1;
  if (node.As<SliceOp>() != nullptr) {
    inputs[3] = SourceAxes(r, inputs[3], permutation);
  } else if (node.As<PadOp>() != nullptr) {
    inputs[2] = SourcePads(r, inputs[2], permutation);
  } else if (auto* gather = std::get_if<GatherOp>(&op);
             gather != nullptr && gather->mode == GatherMode::kSlices && inputs[1]->rank() == 1) {
    gather->axis = static_cast<int>(permutation[gather->axis]);
  } else if (auto* resample = std::get_if<ResampleOp>(&op)) {
    if (MayEnlargeAResult(node, resample->axis)) return nullptr;
    resample->axis = static_cast<int>(permutation[resample->axis]);
  } else if (auto* softmax = std::get_if<SoftmaxOp>(&op);
             softmax != nullptr && permutation[softmax->axis] == last) {
    softmax->axis = last;
  } else {
    return nullptr;
  }
  return r.Transpose(r.Add(op, inputs), permutation);
}

// A Resize of tokens that have become a picture gathers whole pixels.
Value* SinkThroughResize(Rewriter& r, const Node& node) {
  const auto* gather = node.As<GatherOp>();
  const auto* resample = node.As<ResampleOp>();
  const int axis = gather != nullptr ? gather->axis : resample != nullptr ? resample->axis : 0;
  if (axis < 2 || TokensOf(node.input(0)) == nullptr) return nullptr;
  Value* picture = node.input(0);
  Dims permutation = {0, picture->rank() - 1};
  for (int i = 2; i < picture->rank(); ++i) permutation.push_back(i - 1);
  return SinkThroughFirst(r, node, Untransposed(r, picture, permutation, false), permutation);
}

// How many groups of whole channels the rows of `norm` make of each image, if `permutation` has
// moved the channels of `images` from last to second.
std::optional<int64_t> ChannelGroups(const Node& norm, const Value* images,
                                     const Dims& permutation) {
  const NormOp& op = *norm.As<NormOp>();
  const Shape& rows = norm.output()->shape();
  const bool fits = op.center && (op.axis == 1 || op.axis == 2) &&
                    MovesChannelsFirst(&permutation) && rows[0] == images->shape()[0] &&
                    AccumulatesInFloat32(images->type()) && !IsNarrow(images->type());
  if (!fits) return std::nullopt;
  const int64_t groups = op.axis == 1 ? 1 : rows[1].number().value_or(0);
  const std::optional<int64_t> channels = images->shape().back().number();
  if (groups < 1 || !channels || *channels % groups != 0) return std::nullopt;
  return groups;
}

// A Norm without operands does not care in which order it meets the elements of a row.
Value* SinkThroughNorm(Rewriter& r, const Node& node) {
  const Node* reshape = MadeBy<ReshapeOp>(node.input(0));
  const Value* transposed = reshape != nullptr ? reshape->input(0) : node.input(0);
  const Dims* permutation = PermutationOf(transposed);
  if (permutation == nullptr || node.input_count() != 1 || !node.output()->has_rank()) {
    return nullptr;
  }
  NormOp op = *node.As<NormOp>();
  Value* source = transposed->producer()->input(0);
  const auto restored = [&](Value* normal) {
    return r.Reshape(r.Transpose(normal, *permutation), node.output()->shape());
  };
  if (const std::optional<int64_t> groups = ChannelGroups(node, source, *permutation)) {
    return restored(r.Add(GroupNormOp{*groups, op.epsilon}, {source}));
  }
  const Dim row = Product(std::span(node.output()->shape()).subspan(op.axis));
  for (op.axis = 0; op.axis < permutation->size(); ++op.axis) {
    if (Product(std::span(transposed->shape()).subspan(op.axis)) == row) {
      return restored(r.Add(op, {source}));
    }
    if ((*permutation)[op.axis] != op.axis) break;
  }
  return nullptr;
}

bool IsWindowInput(const Use& use) {
  return use.index == 0 &&
         (use.node->As<ConvOp>() != nullptr || use.node->As<PoolOp>() != nullptr ||
          use.node->As<LocalConvOp>() != nullptr);
}

}  // namespace

bool SinkTranspose(Rewriter& r, Node& node) {
  if (node.As<MapOp>() != nullptr || node.As<ConcatOp>() != nullptr) {
    return r.Replace(node, SinkThroughAll(r, node));
  }
  if (node.As<NormOp>() != nullptr) return r.Replace(node, SinkThroughNorm(r, node));
  if (r.Replace(node, SinkThroughResize(r, node))) return true;
  const Dims* permutation = node.input_count() > 0 ? PermutationOf(node.input(0)) : nullptr;
  return permutation != nullptr && node.regions().empty() &&
         r.Replace(node,
                   SinkThroughFirst(r, node, node.input(0)->producer()->input(0), *permutation));
}

bool HoistTranspose(Rewriter& r, Node& node) {
  const auto* transpose = node.As<TransposeOp>();
  const Node* map = transpose != nullptr ? MadeBy<MapOp>(node.input(0)) : nullptr;
  if (map == nullptr || OnlyUse(map->output()) == nullptr ||
      std::ranges::none_of(node.output()->uses(), IsWindowInput)) {
    return false;
  }
  Values inputs = map->inputs();
  for (Value*& x : inputs) {
    if (x->rank() == 0) continue;
    x = r.Transpose(r.RaiseRank(x, transpose->permutation.size()), transpose->permutation);
  }
  return r.Replace(node, r.Repeat(*map, inputs));
}

}  // namespace tiercel::graph
