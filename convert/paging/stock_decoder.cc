#include "convert/paging/stock_decoder.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "convert/masks.h"
#include "dnn/core/elements.h"
#include "dnn/reference/evaluate.h"
#include "graph/optimizer.h"
#include "graph/passes/linear.h"
#include "graph/passes/match.h"
#include "serialization/lowering/failure.h"

namespace tiercel {
namespace {

using graph::Node;
using graph::Value;
using lowering::Unsupported;
using reference::HostTensor;

constexpr int kPositionAxis = 2;  // Of a cache, [batch, heads, positions, head size].
// A mask is tried on caches of every length up to this, and then on ever longer ones.
constexpr int64_t kShortCache = 70;
// A mask that reads a table is tried at each of its rows, which takes quadratic time.
constexpr int64_t kLongestTable = 4096;
// For a step of a mask, whose size may be quadratic in the cache's length.
constexpr int64_t kMostElements = int64_t{1} << 24;

Value* Named(const std::vector<graph::Port>& ports, const std::vector<Value*>& values,
             std::string_view name) {
  const auto found = std::ranges::find(ports, name, &graph::Port::name);
  return found != ports.end() ? values[found - ports.begin()] : nullptr;
}

bool IsCache(const Value* x) { return x->rank() == 4 && IsFloat(x->type()); }

// `x` before the casts, and the views that leave its first and last axes where they are.
Value* BeforeViews(Value* x) {
  while (const Node* node = x->producer()) {
    if (node->inputs().empty() || node->input(0)->rank() != 4 || x->rank() != 4) break;
    const graph::Shape& from = node->input(0)->shape();
    const auto* transpose = node->As<TransposeOp>();
    const bool passes =
        transpose != nullptr ? transpose->permutation[0] == 0 && transpose->permutation[3] == 3
        : node->As<ReshapeOp>() != nullptr
            ? graph::WithoutUnits(from) == graph::WithoutUnits(x->shape()) &&
                  from[3] == x->shape()[3]
            : graph::Primitive(x, Opcode::kCast) != nullptr && IsFloat(node->input(0)->type());
    if (!passes) break;
    x = node->input(0);
  }
  return x;
}

HostTensor Counting(DType type, int64_t count, int64_t first, int64_t step) {
  std::vector<int64_t> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = first + i * step;
  const Instruction cast[] = {{.type = DType::kInt64}, {.opcode = Opcode::kCast, .type = type}};

  const reference::TensorRef wide = {DType::kInt64, {1, count}, values.data()};
  return std::move(lowering::Unwrap(reference::Evaluate(MapOp{cast}, {&wide, 1}))[0]);
}

// The lengths at which the constants of a mask may make it change: around each number, and all
// along each table.
std::set<int64_t> LengthsNamedBy(const std::unordered_set<const Node*>& steps, int64_t limit) {
  std::set<int64_t> lengths;
  const auto add = [&](int64_t first, int64_t last) {
    for (int64_t n = std::max(first, kShortCache); n <= last && n < limit; ++n) lengths.insert(n);
  };
  for (const Node* node : steps) {
    if (node == nullptr) continue;
    for (const Value* x : node->inputs()) {
      if (!x->is_constant()) continue;
      const Dims shape = x->fixed_shape().value_or(Dims());
      const int64_t count = ElementCount(shape);
      for (const int64_t size : shape) {
        if (std::min(size, limit) > kLongestTable)
          Unsupported("expected a mask with no table of more than 4096 rows");
        add(0, size);
      }
      for (int64_t i = 0; count <= kShortCache && i < count; ++i) {
        const auto element = LoadScalar(x->data(), x->type(), i);
        const double size =
            std::abs(IsFloat(x->type()) ? element.real : static_cast<double>(element.integer));
        if (size < static_cast<double>(limit))
          add(static_cast<int64_t>(size) - 2, static_cast<int64_t>(size) + 2);
      }
    }
  }
  return lengths;
}

// A mask, as one sequence with no padding gets it.
struct MaskSample {
  bool Shows(int64_t query, int64_t key) const {
    const int64_t row = values.shape[2] == 1 ? 0 : query;
    const int64_t at = row * values.shape[3] + (values.shape[3] == 1 ? 0 : key);
    const double addend = LoadScalar(values.bytes.data(), values.type, at).real;
    if (addend != 0 && !(addend <= kHides))
      Unsupported("expected a mask that only shows or hides keys, found one that adds %g", addend);
    return addend == 0;
  }

  int64_t cached;
  int64_t added;
  HostTensor values;
};

}  // namespace

StockDecoder::StockDecoder(graph::Graph& graph, int64_t context_length)
    : graph_(graph),
      context_length_(context_length),
      ids_(Named(graph.inputs(), graph.main().parameters(), "input_ids")),
      positions_(Named(graph.inputs(), graph.main().parameters(), "position_ids")),
      mask_(Named(graph.inputs(), graph.main().parameters(), "attention_mask")) {
  for (const Value* x : {ids_, positions_ ? positions_ : ids_, mask_ ? mask_ : ids_}) {
    if (x == nullptr || x->rank() != 2 || x->shape()[0].number() || x->shape()[1].number())
      Unsupported("expected input_ids, and any positions and mask, of any batch size and length");
  }
  const auto equate = [&](const graph::Dim& a, const graph::Dim& b) {
    if (!a.number() && !b.number()) graph.symbols().RequireEqual(a, b, graph::kMainScope);
  };
  if (positions_ != nullptr) equate(positions_->shape()[1], ids_->shape()[1]);
  for (const Value* x : graph.main().parameters()) {
    if (x == positions_ || x == mask_ || IsCache(x)) equate(x->shape()[0], ids_->shape()[0]);
    if (!IsCache(x)) continue;
    if (first_cache_ == nullptr) first_cache_ = x;
    equate(x->shape()[kPositionAxis], first_cache_->shape()[kPositionAxis]);
  }
  if (first_cache_ == nullptr) Unsupported("expected a KV cache among the inputs, found none");
  if (const Status status = graph::Simplify(graph); !status.ok()) lowering::Throw(status);
  logits_ = Named(graph.outputs(), graph.main().results(), "logits");
  if (logits_ == nullptr || logits_->rank() < 2 || !logits_->shape().back().number())
    Unsupported("expected an output 'logits' for a fixed vocabulary");
}

bool StockDecoder::CountsTokens(const Node& node) const {
  const auto* reduce = node.As<ReduceOp>();
  if (reduce == nullptr || reduce->kind != ReduceKind::kSum) return false;
  const Node* cast = graph::Primitive(node.input(0), Opcode::kCast);
  return (cast != nullptr ? cast : &node)->input(0) == mask_ &&
         graph::AxesOf(node.input(1), 2) == std::vector<int64_t>{1};
}

bool StockDecoder::CountsOnFromCache(const Node& node) const {
  if (node.outputs().size() != 1 || node.output()->type() != DType::kInt64 ||
      !graph::HasShape(node.output(), {ids_->shape()[1]})) {
    return false;
  }
  const std::optional<graph::Linear> linear = graph::LinearOf(node.output());
  return linear && linear->offset == first_cache_->shape()[kPositionAxis] && linear->steps[0] == 1;
}

// `cache` is [batch, positions, heads, head size]: an input, then what the step adds. The model
// must hand just that on to the next step.
Value* StockDecoder::NewPartOf(Value* cache) const {
  const Value* whole = BeforeViews(cache);
  const Node* concat = graph::MadeBy<ConcatOp>(whole);
  const Value* past = concat != nullptr ? BeforeViews(concat->input(0)) : nullptr;
  const graph::Dim& added = ids_->shape()[1];
  if (past == nullptr || concat->input_count() != 2 || past->producer() != nullptr ||
      past->is_constant() || !IsCache(past) ||
      concat->input(1)->shape()[concat->As<ConcatOp>()->axis] != added ||
      cache->shape()[1] != past->shape()[kPositionAxis] + added ||
      std::ranges::count(graph_.main().results(), whole, BeforeViews) == 0) {
    Unsupported("expected attention to a cache that grows by the new tokens");
  }
  return concat->input(1);
}

// Exporters write a mask in too many ways to read, but it depends only on two lengths. So this
// computes it for many, and holds it to a causal order with one window.
int StockDecoder::WindowOf(const Node& attention) const {
  const Value* mask = attention.input(3);
  const std::vector<Node*> order = graph_.main().nodes();
  const std::unordered_set<const Node*> steps = AncestorsOf(mask, order);
  const auto sample = [&](int64_t cached, int64_t added) -> MaskSample {
    std::unordered_map<const Value*, HostTensor> known;
    if (mask_ != nullptr) known[mask_] = Counting(mask_->type(), cached + added, 1, 0);
    if (positions_ != nullptr) known[positions_] = Counting(positions_->type(), added, cached, 1);
    const auto read = [&](const Value* x, bool only_shape) -> reference::TensorRef {
      if (x->is_constant()) return {x->type(), x->fixed_shape().value_or(Dims()), x->data()};
      if (const auto found = known.find(x); found != known.end()) return found->second.ref();
      if (only_shape && x == ids_) return {x->type(), {1, added}};
      if (!only_shape || !IsCache(x)) Unsupported("expected a mask that depends only on lengths");
      const auto fixed = [&](int axis) { return x->shape()[axis].number().value_or(1); };
      return {x->type(), {1, fixed(1), cached, fixed(3)}};
    };
    for (const Node* node : order) {
      if (!steps.contains(node)) continue;
      const Operands operands = OperandsOf(node->op());
      if (operands.by_executor) Unsupported("expected a mask with no control flow");
      std::vector<reference::TensorRef> inputs;
      for (const Value* x : node->inputs()) inputs.push_back(read(x, operands.shapes_only));
      std::vector<HostTensor> outputs = lowering::Unwrap(reference::Evaluate(node->op(), inputs));
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (ElementCount(outputs[i].shape) > kMostElements)
          Unsupported("expected a mask whose size is linear in the cache's");
        known[node->outputs()[i]] = std::move(outputs[i]);
      }
    }
    const reference::TensorRef values = read(mask, false);
    const Dims& shape = values.shape;
    if (shape[0] != 1 || shape[1] != 1 || (shape[2] != 1 && shape[2] != added) ||
        (shape[3] != 1 && shape[3] != cached + added)) {
      Unsupported("expected one mask for all heads, found %s", DimsText(shape).c_str());
    }
    const auto* bytes = static_cast<const std::byte*>(values.data);
    return {cached,
            added,
            {values.type, shape, {bytes, bytes + ElementCount(shape) * SizeOf(values.type)}}};
  };
  std::vector<MaskSample> samples;  // The shortest first, to meet a quadratic one in time.
  for (int64_t cached = 0; cached + 2 <= context_length_;
       cached += cached < kShortCache ? 1 : cached / 2) {
    for (const int64_t added : {1, 2}) samples.push_back(sample(cached, added));
  }
  for (const int64_t cached : LengthsNamedBy(steps, context_length_))
    samples.push_back(sample(cached, 1));
  samples.push_back(sample(context_length_ - 1, 1));
  int64_t window = 0;
  for (int64_t key = 0; key < context_length_; ++key) window += samples.back().Shows(0, key);

  const bool causal = attention.As<AttentionOp>()->causal;
  for (const MaskSample& each : samples) {
    for (int64_t query = 0; query < each.added; ++query) {
      for (int64_t key = 0; key < each.cached + each.added; ++key) {
        const int64_t back = each.cached + query - key;
        const bool is_seen = !(causal && back < 0) && each.Shows(query, key);
        if (is_seen != (back >= 0 && back < std::max<int64_t>(window, 1)))
          Unsupported("expected a causal mask with at most a sliding window");
      }
    }
  }
  return window == context_length_ ? 0 : static_cast<int>(window);
}

CachedAttention StockDecoder::Read(const Node& attention) {
  Value* q = attention.input(0);
  Value* k = attention.input(1);
  Value* v = attention.input(2);
  const auto size_of = [](const Value* x, int back) {
    const auto size = x->has_rank() ? x->shape()[x->rank() - back].number() : std::nullopt;
    if (!size) Unsupported("expected heads of a fixed number and size");
    return *size;
  };
  CachedAttention found = {q, k, v, size_of(q, 2), size_of(k, 2), size_of(k, 1), {}};
  if (size_of(v, 1) != found.head_size) Unsupported("expected keys and values of one size");
  if (const auto* packed = attention.As<PackedAttentionOp>()) {
    found.scoring = packed->scoring;
    return found;
  }
  found.k = NewPartOf(k);
  found.v = NewPartOf(v);
  const AttentionOp& op = *attention.As<AttentionOp>();
  found.scoring.scale = op.scale;
  if (attention.input_count() == 4) {
    const auto [entry, is_new] = windows_.try_emplace({attention.input(3), op.causal});
    if (is_new) entry->second = WindowOf(attention);
    found.scoring.window = entry->second;
  } else if (!op.causal) {
    Unsupported("expected causal attention");
  }
  return found;
}

}  // namespace tiercel
