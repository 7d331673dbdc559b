#include "graph/passes/rewriter.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "dnn/core/views.h"
#include "graph/passes/match.h"

namespace tiercel::graph {
namespace {

// Enough to recognise a step by; without a limit, fusing a long chain would take quadratic time.
constexpr size_t kMaxSources = 32;

bool IsUnused(const Node& node) {
  return std::ranges::all_of(node.outputs(), [](const Value* y) { return y->uses().empty(); });
}

bool HasNull(const Values& values) { return std::ranges::count(values, nullptr) != 0; }

int64_t KnownElements(const Value* value) {
  const auto& contents = value->facts().contents;
  if (!contents) return 0;
  return std::ssize(*contents) - std::ranges::count_if(*contents, &Dim::unknown);
}

// Whether the users of `value` could infer more from `replacement`. What is learned about single
// dimensions reaches them by itself.
bool TellsMore(const Value* replacement, const Value* value) {
  return (replacement->has_rank() && !value->has_rank()) ||
         KnownElements(replacement) > KnownElements(value);
}

// A step is known by its first source, so that comes from the same operator if it can, and from a
// view only if it must. A view gathers names as it sinks, which a step that it passes must not
// take.
std::vector<std::string_view> SourcesFor(const Node& node, std::vector<Node*> origins) {
  std::ranges::stable_sort(origins, {}, [&](const Node* origin) {
    return origin->op().index() == node.op().index() ? 0
           : IsView(origin->op())                    ? 3
           : origin->As<MapOp>() != nullptr          ? 2
                                                     : 1;
  });
  std::vector<std::string_view> sources;
  for (const Node* origin : origins) {
    if (IsView(origin->op()) && !IsView(node.op()) && !sources.empty()) break;
    for (const std::string_view name : origin->sources) {
      if (sources.size() < kMaxSources && std::ranges::count(sources, name) == 0) {
        sources.push_back(name);
      }
    }
  }
  return sources;
}

}  // namespace

Rewriter::Rewriter(Graph& graph, Region& region, FoldingBudget& folding_budget)
    : graph_(graph),
      region_(region),
      folding_budget_(folding_budget),
      builder_(graph),
      shape_sources_(graph.symbols()) {
  for (Value* parameter : region.parameters()) shape_sources_.Offer(parameter);
}

Node* Rewriter::AddNode(const Op& op, Values inputs) {
  if (HasNull(inputs)) return nullptr;
  const Result<Node*> node = builder_.AddNode(op, std::move(inputs));
  return node.ok() ? added_.emplace_back(*node) : nullptr;
}

Value* Rewriter::Add(const Op& op, Values inputs) {
  const Node* node = AddNode(op, std::move(inputs));
  return node != nullptr ? node->output() : nullptr;
}

Value* Rewriter::Track(Result<Value*> made) {
  return made.ok() ? added_.emplace_back((*made)->producer())->output() : nullptr;
}

Value* Rewriter::Apply(Opcode opcode, Values inputs) {
  return HasNull(inputs) ? nullptr : Track(builder_.Apply(opcode, std::move(inputs)));
}

Value* Rewriter::Cast(Value* x, DType type) {
  return x == nullptr || x->type() == type ? x : Track(builder_.Cast(x, type));
}

Value* Rewriter::Quantize(Value* x, Value* scale, Value* zero, DType type) {
  if (x == nullptr || scale == nullptr || zero == nullptr) return nullptr;
  return Track(builder_.Quantize(x, scale, zero, type));
}

Value* Rewriter::Sizes(std::span<const Dim> dims) {
  std::vector<Dim> resolved;
  std::vector<int64_t> numbers;
  for (const Dim& dim : dims) {
    resolved.push_back(symbols().Resolve(dim));
    if (resolved.back().number()) numbers.push_back(resolved.back().offset());
  }
  if (numbers.size() == dims.size()) return Integers(numbers);
  const std::optional<ShapeCode> compiled = shape_sources_.Compile(resolved);
  return compiled ? Add(ShapeExprOp{compiled->code, false}, compiled->inputs) : nullptr;
}

Value* Rewriter::Transpose(Value* x, const Dims& permutation) {
  return std::ranges::is_sorted(permutation) ? x : Add(TransposeOp{permutation}, {x});
}

Value* Rewriter::Reshape(Value* x, const Shape& shape) {
  if (x == nullptr || HasShape(x, shape)) return x;
  return Add(ReshapeOp{ReshapeMode::kTarget}, {x, Sizes(shape)});
}

Value* Rewriter::RaiseRank(Value* x, int rank) {
  if (x == nullptr || !x->has_rank() || x->rank() > rank) return nullptr;
  if (x->rank() == rank) return x;
  std::vector<int64_t> axes;
  for (int axis = 0; axis < rank - x->rank(); ++axis) axes.push_back(axis);
  return Add(ReshapeOp{ReshapeMode::kUnsqueeze}, {x, Integers(axes)});
}

Value* Rewriter::Broadcast(Value* x, const Shape& shape) {
  if (x == nullptr) return nullptr;
  if (x->has_rank() && x->rank() <= shape.size() && Padded(x->shape(), shape.size()) == shape) {
    return RaiseRank(x, shape.size());
  }
  return Add(BroadcastOp{}, {x, Sizes(shape)});
}

Value* Rewriter::Slice(Value* x, int axis, const Dim& start, const Dim& end) {
  if (x == nullptr || (start == 0 && end == x->shape()[axis])) return x;
  return Add(SliceOp{}, {x, Sizes({&start, 1}), Sizes({&end, 1}), Integers({axis}), Integers({1})});
}

bool Rewriter::CanReplace(const Value* value, const Value* replacement) const {
  if (replacement == nullptr || replacement == value || replacement->type() != value->type()) {
    return false;
  }
  // Shapes can clash only in a region that must never run.
  bool fits = !value->has_rank() || replacement->rank() == value->rank();
  for (int i = 0; fits && i < value->rank(); ++i) {
    fits = !symbols().ProveDifferent(value->shape()[i], replacement->shape()[i]);
  }
  return fits;
}

bool Rewriter::Replace(Value* value, Value* replacement) {
  if (!CanReplace(value, replacement)) return false;
  const bool tells_more =
      TellsMore(replacement, value) || (replacement->fixed_shape() && !value->fixed_shape());
  for (int i = 0; i < value->rank(); ++i) {
    symbols().RequireEqual(value->shape()[i], replacement->shape()[i], region_.scope());
  }
  if (tells_more) {
    for (const Use& use : value->uses()) stale_.insert(use.node);
  }
  value->ReplaceUsesWith(replacement);
  if (replacement->name.empty() && !replacement->is_constant()) replacement->name = value->name;
  Drop(value);
  return true;
}

bool Rewriter::Replace(Node& node, const Values& replacements) {
  for (size_t i = 0; i < replacements.size(); ++i) {
    if (!CanReplace(node.outputs()[i], replacements[i])) return false;
  }
  for (size_t i = 0; i < replacements.size(); ++i) Replace(node.outputs()[i], replacements[i]);
  return true;
}

void Rewriter::Adopt(Node* node) {
  region_.Insert(node, current_);
  added_.push_back(node);
}

void Rewriter::Enter(Node& node) {
  current_ = &node;
  builder_ = Builder(graph_, region_, &node);
  for (Value* input : node.inputs()) shape_sources_.Offer(input);
}

std::vector<Node*> Rewriter::EraseUnused() {
  std::vector<Node*> erased;
  while (!dropped_.empty()) {
    Value* value = dropped_.back();
    dropped_.pop_back();
    if (value->is_constant()) Graph::ReleaseIfUnused(value);
    Node* node = value->producer();
    if (node == nullptr || node->region() != &region_ || !IsUnused(*node)) continue;
    dropped_.insert(dropped_.end(), node->inputs().rbegin(), node->inputs().rend());
    region_.Erase(node);
    if (node == current_ || !value->facts().contents) erased.push_back(node);
  }
  return erased;
}

std::vector<Node*> Rewriter::Finish() {
  if (added_.empty() && dropped_.empty()) return {};
  for (const Node* node : added_) {
    if (!node->outputs().empty()) Drop(node->output());
  }
  std::vector<Node*> origins = EraseUnused();
  std::ranges::reverse(origins);
  origins.push_back(current_);
  std::erase_if(added_, [](const Node* node) { return node->region() == nullptr; });
  for (Node* node : added_) {
    if (node->sources.empty()) node->sources = SourcesFor(*node, origins);
  }
  return std::exchange(added_, {});
}

void Rewriter::Leave(Node& node) {
  settled_.Add(node);
  for (Value* output : node.outputs()) shape_sources_.Offer(output);
}

void EraseDeadNodes(Region& region) {
  const std::vector<Node*> nodes = region.nodes();
  for (Node* node : std::views::reverse(nodes)) {
    if (IsUnused(*node)) {
      region.Erase(node);
    } else {
      for (Region* nested : node->regions()) EraseDeadNodes(*nested);
    }
  }
}

}  // namespace tiercel::graph
