#include "graph/passes/schedule.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "dnn/core/groups.h"
#include "dnn/core/views.h"
#include "graph/passes/dequantized.h"
#include "graph/passes/match.h"

namespace tiercel::graph {
namespace {

using Order = std::vector<Node*>;

// Only the ranking of two orders depends on this guess at a symbolic size.
constexpr double kTypicalSize = 32;

double BytesOf(const Value* value) {
  auto bytes = static_cast<double>(SizeOf(value->type()));
  for (const Dim& dim : value->shape()) {
    bytes *= dim.number() ? static_cast<double>(dim.offset()) : kTypicalSize;
  }
  return bytes;
}

double PeakBytes(const Region& region, const Order& order) {
  // A view keeps its source's memory alive and has none of its own.
  std::unordered_map<const Value*, const Value*> owner;
  std::unordered_map<const Value*, size_t> last_read;
  for (size_t i = 0; i < order.size(); ++i) {
    const Node& node = *order[i];
    for (const Value* input : node.inputs()) {
      if (!OperandsOf(node.op()).shapes_only) last_read[owner[input]] = i;
    }
    for (const Value* output : node.outputs()) {
      const Value* memory = IsView(node.op()) ? owner[node.input(0)] : output;
      owner[output] = memory;
      last_read[memory] = i;
    }
  }
  for (const Value* result : region.results()) last_read[owner[result]] = order.size();

  std::vector<double> freed(order.size() + 1);
  double alive = 0;
  double peak = 0;
  for (size_t i = 0; i < order.size(); ++i) {
    for (const Value* output : order[i]->outputs()) {
      if (owner[output] != output) continue;
      alive += BytesOf(output);
      freed[last_read[output]] += BytesOf(output);
    }
    peak = std::max(peak, alive);
    alive -= freed[i];
  }
  return peak;
}

// Each node as late as its first user allows.
Order DepthFirst(const Region& region) {
  Order order;
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<Node*, int>> path;
  const auto reach = [&](const Value* value) {
    if (value->producer() != nullptr && seen.insert(value->producer()).second) {
      path.emplace_back(value->producer(), 0);
    }
  };
  for (const Value* result : region.results()) {
    for (reach(result); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < node->input_count()) {
        reach(node->input(next++));
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

// Between the first QKV projection and its attention, making the mask would hold up the chain.
void MakeMaskFirst(Region& region) {
  const Order order = region.nodes();
  const auto attention = std::ranges::find_if(order, [](const Node* node) {
    return node->As<AttentionOp>() != nullptr && node->input_count() == 4;
  });
  if (attention == order.end()) return;
  std::unordered_set<const Node*> needed = {(*attention)->input(3)->producer()};
  Order steps;
  for (Node* node : std::ranges::subrange(order.begin(), attention) | std::views::reverse) {
    if (!needed.contains(node)) continue;
    if (EpilogueOf(node->op()) != nullptr || OperandsOf(node->op()).by_executor) return;
    for (const Value* input : node->inputs()) needed.insert(input->producer());
    steps.push_back(node);
  }
  for (Node* node : steps) {
    if (node != region.first()) region.Insert(node, region.first());
  }
}

bool IsPointwise(const Node* node) {
  const ConvOp* conv = node != nullptr ? node->As<ConvOp>() : nullptr;
  if (conv == nullptr || conv->groups != 1 || !node->input(1)->has_rank()) return false;
  const Shape& weights = node->input(1)->shape();
  const Window& window = conv->window;
  bool pointwise = Product(weights) == weights[0] * weights.back();
  for (int i = 0; i < window.strides.size(); ++i) {
    pointwise &= window.strides[i] == 1 && window.pads_begin[i] == 0 && window.pads_end[i] == 0;
  }
  return pointwise;
}

bool IsDepthwise(const Node* node) {
  const ConvOp* conv = node != nullptr ? node->As<ConvOp>() : nullptr;
  return conv != nullptr && conv->groups > 1 && node->input(1)->has_rank() &&
         node->input(1)->shape()[0] == conv->groups && node->input(1)->shape().back() == 1;
}

// The node that alone reads this one's output, as its input 0.
Node* NextInChain(const Node* node) {
  if (node == nullptr || node->outputs().size() != 1) return nullptr;
  Node* next = OnlyUse(node->output());
  return next != nullptr && next->input(0) == node->output() ? next : nullptr;
}

// The Map that quantizes the result of a Norm, or that alone reads that of an Attention.
Node* QuantizerOf(const Node* node) {
  const bool fits = node->As<NormOp>() != nullptr ||
                    (node->As<AttentionOp>() != nullptr && NextInChain(node) != nullptr);
  if (!fits || node->keep_fp32) return nullptr;
  for (const Use& use : node->output()->uses()) {
    if (!use.node->is_sink() && Quantizes(*use.node) && !use.node->keep_fp32) return use.node;
  }
  return nullptr;
}

// Whether a MatMul can make its rows as it reads them: by a norm, or by a gate of two tensors.
bool MakesRows(const Node* node) {
  const Value* y = node->output();
  if (!AccumulatesInFloat32(y->type())) return false;
  if (const auto* norm = node->As<NormOp>()) return norm->axis == y->rank() - 1;
  return node->As<MapOp>() != nullptr && node->input_count() == 2 &&
         std::ranges::all_of(node->inputs(), [&](const Value* x) { return SameShape(x, y); });
}

bool IsMatMulByConstant(const Node* node) {
  return node != nullptr &&
         (node->As<MatMulOp>() != nullptr || node->As<BlockMatMulOp>() != nullptr) &&
         node->input(1)->is_constant();
}

std::optional<GroupMark> GroupFrom(const Node* first) {
  const Node* second = NextInChain(first);
  if (IsPointwise(first) && IsDepthwise(second) && IsPointwise(NextInChain(second))) {
    return GroupMark{GroupKind::kInvertedResidual, 3};
  }
  if (IsDepthwise(first) && IsPointwise(second))
    return GroupMark{GroupKind::kDepthwisePointwise, 2};
  if (IsMatMulByConstant(second) && MakesRows(first)) return GroupMark{GroupKind::kRowsGemm, 2};
  if (first->As<GroupNormOp>() != nullptr && second != nullptr && second->As<MapOp>() != nullptr &&
      SameShape(first->output(), second->output())) {
    return GroupMark{GroupKind::kGroupNormMap, 2};
  }
  return std::nullopt;
}

}  // namespace

void OrderForMemory(Region& region) {
  const Order present = region.nodes();
  for (const Node* node : present) {
    for (Region* nested : node->regions()) OrderForMemory(*nested);
  }
  const Order depth_first = DepthFirst(region);
  if (PeakBytes(region, depth_first) < PeakBytes(region, present)) {
    for (Node* node : depth_first) region.Insert(node, nullptr);
  }
  MakeMaskFirst(region);
}

void MarkGroups(Region& region) {
  std::unordered_set<const Node*> grouped;
  for (Node* node : region.nodes()) {
    for (Region* nested : node->regions()) MarkGroups(*nested);
    if (Node* quantizer = QuantizerOf(node)) {
      if (quantizer != node->next()) region.Insert(quantizer, node->next());
      const bool alone = NextInChain(node) != nullptr;
      node->group = {alone ? GroupKind::kQuantizedResult : GroupKind::kQuantizedCopy, 2};
      grouped.insert(quantizer);
      continue;
    }
    const std::optional<GroupMark> mark = grouped.contains(node) ? std::nullopt : GroupFrom(node);
    if (!mark) continue;
    Order members = {node};
    while (std::ssize(members) < mark->size) members.push_back(NextInChain(members.back()));
    // A backend picks one precision for a whole group.
    if (std::ranges::any_of(members, &Node::keep_fp32)) continue;
    // Only the next member reads each, so they can all wait for the last.
    for (Node* member : members) {
      if (member != members.back()) region.Insert(member, members.back());
      grouped.insert(member);
    }
    node->group = mark;
  }
}

}  // namespace tiercel::graph
