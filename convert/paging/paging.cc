#include "convert/paging/paging.h"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "convert/paging/stock_decoder.h"
#include "graph/independence.h"
#include "serialization/lowering/paged_ports.h"

// An export can add one token to each sequence of a batch. So each packed row becomes such a
// sequence: the export's steps are copied as they are, for inputs of shape [rows, 1], and only its
// attention is replaced. What follows the last attention is copied again, for the rows of logits.

namespace tiercel {
namespace {

using graph::Node;
using graph::Value;
using lowering::Tensor;

bool Attends(const Node* node) {
  return node->As<AttentionOp>() != nullptr || node->As<PackedAttentionOp>() != nullptr;
}

std::string Describe(const Node& node) {
  return "node '" + std::string(node.sources.empty() ? "" : node.sources[0]) + "'";
}

bool HoldsFixedSizes(const Value* x) {
  const auto& contents = x->facts().contents;
  return contents && std::ranges::all_of(*contents, [](const graph::Dim& size) {
           return size.number().has_value();
         });
}

// What stands for one of the export's values.
struct Copy {
  std::optional<Tensor> tensor;
  // Why there is none. That is no failure, since the steps of masks and caches are not needed.
  std::string obstacle = {};
  bool holds_tokens = false;
  bool is_only_a_shape = false;
  // Its elements may depend on how many rows a step has, which must not reach any row's result.
  bool counts_rows = false;
};
using Copies = std::unordered_map<const Value*, Copy>;

class Pager {
 public:
  Pager(graph::Graph& exported, int64_t context_length, graph::Graph& paged)
      : exported_(exported),
        context_length_(context_length),
        stock_(exported, context_length),
        order_(exported.main().nodes()),
        builder_(paged),
        emit_(builder_, 2 * std::ssize(order_)),
        ports_(emit_) {}

  void Run() {
    const auto last = std::find_if(order_.rbegin(), order_.rend(), Attends);
    if (last == order_.rend())
      lowering::Unsupported("expected attention, found none that is fused");
    if (stock_.positions() == nullptr) CopyForOneSequence();
    CopyForAllRows();
    CopyForLogitRows(**last);
    const Tensor logits = Need(stock_.logits()).Cast(DType::kFloat32);
    if (graph::AxisOfSize(logits.value(), ports_.logit_rows().value()->shape()[0]) != 0)
      lowering::Unsupported("expected logits for each sequence of a batch");
    const int64_t vocabulary = stock_.logits()->shape().back().offset();
    ports_.Finish(logits.Reshape({ports_.logit_rows().Dim(0), vocabulary}), context_length_);
  }

 private:
  void Start() {
    copies_.clear();
    const graph::Values& inputs = exported_.main().parameters();
    for (size_t i = 0; i < inputs.size(); ++i) {
      copies_[inputs[i]].obstacle = "input '" + exported_.inputs()[i].name + "' is needed";
    }
    emit_.SetSource("input_ids");
  }

  // An export that takes no positions counts on from its cache's length, for the whole batch. What
  // it makes of those positions is computed as if the rows were the new tokens of one sequence.
  void CopyForOneSequence() {
    Start();
    copies_[stock_.ids()] = {.tensor = ports_.ids().Unsqueeze({0}), .is_only_a_shape = true};
    for (const Node* node : order_) {
      if (stock_.CountsOnFromCache(*node)) {
        copies_[node->output()] = {ports_.positions().Cast(node->output()->type()), {}, true};
      } else {
        Repeat(*node, ports_.ids());
      }
    }
    for_one_sequence_ = std::move(copies_);
  }

  // Such a value, where a Map broadcasts it against the batch, with its rows along the batch's
  // axis.
  std::optional<Copy> SpreadOverBatch(const Value* x, const Node& user) const {
    const auto found = for_one_sequence_.find(x);
    if (found == for_one_sequence_.end() || !found->second.holds_tokens ||
        user.As<MapOp>() == nullptr ||
        graph::AxisOfSize(user.output(), stock_.ids()->shape()[0]) != 0) {
      return std::nullopt;
    }
    const int rank = user.output()->rank();
    const Tensor raised = found->second.tensor->Unsqueeze(lowering::Range(0, rank - x->rank()));
    const int rows = graph::AxisOfSize(raised.value(), ports_.ids().value()->shape()[0]);
    if (raised.KnownDim(0) != 1) return std::nullopt;
    lowering::Ints order = lowering::Range(0, rank);
    std::swap(order[0], order[rows]);
    return Copy{raised.Transpose(order), {}, true};
  }

  void CopyForAllRows() {
    Start();
    const Tensor positions = ports_.positions().Reshape({ports_.ids().Dim(0), 1});
    copies_[stock_.ids()] = {ports_.ids().Unsqueeze({1}).Cast(stock_.ids()->type()), {}, true};
    if (stock_.positions() != nullptr)
      copies_[stock_.positions()] = {positions.Cast(stock_.positions()->type()), {}, true};
    for (const Node* node : order_) {
      emit_.SetSource(node->sources.empty() ? "" : node->sources[0]);
      if (Attends(node)) {
        copies_[node->output()] = {
            lowering::Within(Describe(*node), [&] { return Attend(*node); }), {}, true};
      } else if (stock_.CountsTokens(*node)) {
        const Tensor lengths = (positions + 1).Cast(node->output()->type());
        copies_[node->output()] = {
            node->output()->rank() == 1 ? lengths.Squeeze({1}) : lengths, {}, true};
      } else {
        Repeat(*node, ports_.ids());
      }
    }
  }

  void CopyForLogitRows(const Node& last_attention) {
    for_one_sequence_.clear();
    const graph::Dim all = ports_.ids().value()->shape()[0];
    const auto keep_logit_rows = [&](const Value* x) {
      Copy& copy = copies_[x];
      if (!copy.tensor || !copy.holds_tokens) return;
      emit_.SetSource("logit_rows");
      const int axis = graph::AxisOfSize(copy.tensor->value(), all);
      copy.tensor = copy.tensor->Gather(axis, ports_.logit_rows());
    };
    std::ranges::for_each(exported_.main().parameters(), keep_logit_rows);
    std::unordered_set<const Value*> later = {last_attention.output()};
    for (const Node* node : order_) {
      const bool is_later =
          std::ranges::any_of(node->inputs(), [&](const Value* x) { return later.contains(x); });
      if (is_later) later.insert(node->outputs().begin(), node->outputs().end());
      if (!is_later && !node->outputs().empty() && copies_[node->output()].holds_tokens) {
        std::ranges::for_each(node->outputs(), keep_logit_rows);
      } else {
        Repeat(*node, ports_.logit_rows());
      }
    }
  }

  const Copy& Find(const Value* x) {
    Copy& copy = copies_[x];
    if (x->is_constant() && !copy.tensor)
      copy.tensor = emit_.Constant(x->type(), x->fixed_shape().value_or(Dims()), x->bytes());
    return copy;
  }

  Tensor Need(const Value* x) {
    const Copy& copy = Find(x);
    if (!copy.tensor) lowering::Unsupported("%s", copy.obstacle.c_str());
    return *copy.tensor;
  }

  // `list` has an element for each row.
  void Repeat(const Node& node, Tensor list) {
    const auto give_up = [&](const std::string& obstacle) {
      for (const Value* y : node.outputs()) copies_[y] = {std::nullopt, obstacle};
    };
    const Operands operands = OperandsOf(node.op());
    if (operands.by_executor)
      return give_up(Describe(node) + " is control flow, or is not numeric");
    lowering::Tensors inputs;
    bool holds_tokens = false;
    bool counts_rows = operands.shapes_only;
    const bool takes_shape = node.As<BroadcastOp>() != nullptr || node.As<ReshapeOp>() != nullptr;
    for (const Value* x : node.inputs()) {
      Copy copy = Find(x);
      if (!copy.tensor) copy = SpreadOverBatch(x, node).value_or(copy);
      if (!copy.tensor || (copy.is_only_a_shape && !operands.shapes_only))
        return give_up(copy.obstacle);
      counts_rows |= copy.counts_rows && (inputs.empty() || !takes_shape);
      inputs.push_back(*copy.tensor);
      holds_tokens |= copy.holds_tokens && !operands.shapes_only;
    }
    const lowering::Tensors outputs =
        lowering::Within(Describe(node), [&] { return emit_.AddNode(node.op(), inputs); });
    Node& made = *outputs[0].value()->producer();
    made.keep_fp32 = node.keep_fp32;
    made.sources.clear();
    for (const std::string_view name : node.sources)
      made.sources.push_back(builder_.graph().KeepName(name));
    if (holds_tokens && (counts_rows || !graph::TreatsIndicesAlike(made, list.value()->shape()[0])))
      return give_up(Describe(node) + " may let one sequence of a batch affect another");
    for (size_t i = 0; i < outputs.size(); ++i) {
      copies_[node.outputs()[i]] = {
          .tensor = outputs[i],
          .holds_tokens = holds_tokens,
          .counts_rows = counts_rows && !HoldsFixedSizes(outputs[i].value())};
    }
  }

  Tensor Attend(const Node& node) {
    const CachedAttention found = stock_.Read(node);
    const auto as_rows = [&](const Value* x, int64_t heads) {
      if (graph::AxisOfSize(Need(x).value(), ports_.ids().value()->shape()[0]) != 0)
        lowering::Unsupported("expected queries, keys and values for each sequence of a batch");
      return Need(x)
          .Cast(node.output()->type())
          .Reshape({ports_.ids().Dim(0), heads, found.head_size});
    };
    const Tensor y = ports_.Attend(as_rows(found.q, found.heads), as_rows(found.k, found.key_heads),
                                   as_rows(found.v, found.key_heads), found.scoring);
    return node.output()->rank() == 4 ? y.Unsqueeze({1}) : y;
  }

  graph::Graph& exported_;
  int64_t context_length_;
  StockDecoder stock_;
  std::vector<Node*> order_;
  graph::Builder builder_;
  lowering::Emitter emit_;
  lowering::PagedPorts ports_;
  Copies copies_;
  Copies for_one_sequence_;
};

}  // namespace

Result<graph::Graph> PageDecoder(graph::Graph exported, int64_t context_length) try {
  graph::Graph paged;
  paged.has_widened_weights = exported.has_widened_weights;
  Pager(exported, context_length, paged).Run();
  return paged;
} catch (const lowering::Failure& failure) {
  return Error(StatusCode::kUnsupported, "%s", failure.message.c_str());
}

}  // namespace tiercel
