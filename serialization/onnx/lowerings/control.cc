#include <algorithm>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

Tensors LowerToTensors(Node& node, const SourceGraph& body, const Tensors& inputs) {
  Tensors results;
  for (const Binding& result : node.Lower(body, {inputs.begin(), inputs.end()})) {
    results.push_back(result.tensor());
  }
  return results;
}

void If(Node& node) {
  const Tensor condition = node.Input(0);
  const SourceGraph* branches[] = {&node.Subgraph("then_branch"), &node.Subgraph("else_branch")};
  // The branch not taken may be invalid for the shapes that decide against it.
  if (const std::optional<Ints> known = condition.KnownInts(); known && known->size() == 1) {
    for (const Binding& result : node.Lower(*branches[known->front() == 0], {}))
      node.Output(result);
    return;
  }
  std::vector<int> item_ranks;
  const auto branch = [&](int index) {
    return [&, index](const Tensors&) {
      Tensors values;
      for (const Binding& result : node.Lower(*branches[index], {})) {
        if (item_ranks.size() == values.size()) item_ranks.push_back(kNoItemsYet);
        item_ranks[values.size()] = MergeItemRanks(item_ranks[values.size()], result.item_rank());
        values.push_back(result.AsValue());
      }
      return values;
    };
  };
  const Tensors results = node.emit().If(condition, branch(0), branch(1));
  for (size_t i = 0; i < results.size(); ++i) node.Output({results[i], item_ranks[i]});
}

// How often a graph and those inside it read a name, or another value of that name.
int64_t CountUses(const SourceGraph& graph, const std::string& name) {
  int64_t uses = std::ranges::count(graph.outputs, name, &SourcePort::name);
  for (const SourceNode& node : graph.nodes) {
    uses += std::ranges::count(node.inputs, name);
    for (const auto& [key, attribute] : node.attributes) {
      if (const auto* inner = std::get_if<std::shared_ptr<SourceGraph>>(&attribute)) {
        uses += CountUses(**inner, name);
      } else if (std::holds_alternative<AttributeReference>(attribute) &&
                 (key == "body" || key.ends_with("_branch"))) {
        ++uses;  // The caller's graph may read it.
      }
    }
  }
  return uses;
}

// Whether all that a Loop's body does with that carried value is to append to it and pass it on.
bool OnlyAppends(const SourceGraph& body, size_t carried) {
  if (carried + 2 >= body.inputs.size() || carried + 1 >= body.outputs.size()) return false;
  const std::string* name = &body.inputs[carried + 2].name;
  bool appends = false;
  for (const SourceNode& node : body.nodes) {
    if (node.inputs.empty() || node.inputs[0] != *name) continue;
    const bool at_end =
        node.op_type == "SequenceInsert" && (node.inputs.size() < 3 || node.inputs[2].empty());
    if (!node.domain.empty() || node.outputs.empty() || !(at_end || node.op_type == "Identity") ||
        CountUses(body, *name) != 1) {
      return false;
    }
    appends |= at_end;
    name = &node.outputs.front();
  }
  return appends && *name == body.outputs[carried + 1].name && CountUses(body, *name) == 1;
}

class LoopLowering {
 public:
  explicit LoopLowering(Node& node)
      : node_(node),
        body_(node.Subgraph("body")),
        limit_(node.OptionalInput(0)),
        condition_(node.OptionalInput(1)),
        always_(node.emit().Number(kBool, 1)) {
    for (int i = 2; i < node.input_count(); ++i) {
      initial_.push_back(node.AnyInput(i).AsValue());
      carried_.push_back({node.AnyInput(i).item_rank(), node.AnyInput(i).is_optional()});
      carried_.back().is_collected = HandleDepth(initial_.back().type()) == 1 &&
                                     !carried_.back().is_optional && OnlyAppends(body_, i - 2);
    }
  }

  void Lower() {
    Emitter& emit = node_.emit();
    Tensors results;
    // A Loop that assumed too much of its sequences' items is left behind as dead code.
    while (std::exchange(assumed_too_much_, false)) {
      results =
          emit.Loop(limit_.value_or(emit.Number(kInt64, kEnd)), condition_.value_or(always_),
                    initial_, [&](const Tensors& parameters) { return LowerBody(parameters); });
    }
    for (size_t i = carried_.size(); i-- > 0;) {
      if (!carried_[i].is_collected) continue;
      results[i] =
          Concat(0, {initial_[i], results.back().Reshape({results.back().Elements(0, 2)})});
      results.pop_back();
    }
    for (size_t i = 0; i < results.size(); ++i) {
      const Carried carried = i < carried_.size() ? carried_[i] : Carried();
      node_.Output(carried.comes_back_bare ? Unbox(results[i], carried.item_rank)
                                           : Binding(results[i], carried.item_rank));
    }
  }

 private:
  struct Carried {
    int item_rank = kAnyItemRank;
    bool is_optional = false;
    // The body takes an optional and gives its value.
    bool comes_back_bare = false;
    // The body only appends to this sequence, and copying it each time would be quadratic. So the
    // body gets an empty one, and what that becomes is one more scan output.
    bool is_collected = false;
  };

  Tensors LowerBody(const Tensors& parameters) {
    Bindings arguments;
    for (size_t i = 0; i < 2; ++i) {
      // The iteration and the condition are scalars, unless the body declares lists of one.
      const bool listed =
          i < body_.inputs.size() && body_.inputs[i].dims && body_.inputs[i].dims->size() == 1;
      arguments.emplace_back(listed ? parameters[i].Unsqueeze({0}) : parameters[i]);
    }
    for (size_t i = 0; i < carried_.size(); ++i) {
      const Tensor value = parameters[2 + i];
      arguments.push_back(carried_[i].is_collected
                              ? Binding(KnownSequence{&node_.emit(), Unboxed(value.type()), {}})
                              : Binding(value, carried_[i].item_rank));
    }
    const Bindings results = node_.Lower(body_, arguments);
    Tensors next;
    for (size_t i = 0; i < results.size(); ++i) {
      next.push_back(i >= 1 && i <= carried_.size() ? Carry(results[i], carried_[i - 1])
                                                    : results[i].tensor());
    }
    for (size_t i = 0; i < carried_.size(); ++i) {
      if (carried_[i].is_collected) next.push_back(std::exchange(next[1 + i], parameters[2 + i]));
    }
    // With a limit and no condition, the specification ignores the body's condition.
    if (limit_ && !condition_ && !next.empty()) next[0] = always_;
    return next;
  }

  Tensor Carry(const Binding& result, Carried& carried) {
    carried.comes_back_bare = carried.is_optional && !result.is_optional();
    const Tensor value = carried.comes_back_bare ? Box(result.AsValue()) : result.AsValue();
    const int merged = MergeItemRanks(carried.item_rank, result.item_rank());
    assumed_too_much_ |=
        !carried.is_collected && IsHandle(value.type()) && merged != carried.item_rank;
    carried.item_rank = merged;
    return value;
  }

  Node& node_;
  const SourceGraph& body_;
  std::optional<Tensor> limit_;
  std::optional<Tensor> condition_;
  Tensor always_;
  Tensors initial_;
  std::vector<Carried> carried_;
  bool assumed_too_much_ = true;
};

// The attribute's entry for each of `count` scanned values; all zero by default.
Ints PerScan(Node& node, const char* name, size_t count) {
  Ints values = node.IntList(name, Ints(count, 0));
  if (values.size() != count) {
    Invalid("expected %zu entries in attribute '%s', found %zu", count, name, values.size());
  }
  return values;
}

// `inputs` are the states, then the `scanned` tensors; the results are alike.
Tensors ScanOver(Node& node, const Tensors& inputs, size_t scanned) {
  const SourceGraph& body = node.Subgraph("body");
  if (scanned > inputs.size() || body.outputs.size() < inputs.size() - scanned) {
    Invalid(
        "expected %zu scanned inputs and a result for each state, found %zu inputs and %zu results",
        scanned, inputs.size(), body.outputs.size());
  }
  const size_t states = inputs.size() - scanned;
  const Ints axes = PerScan(node, "scan_input_axes", scanned);
  const Ints backward =
      PerScan(node, node.opset() < 9 ? "directions" : "scan_input_directions", scanned);
  const Tensor length = inputs[states].Dim(axes[0]);
  Tensors results = Repeat(length, {inputs.begin(), inputs.begin() + states},
                           [&](Tensor iteration, Tensors arguments) {
                             for (size_t i = 0; i < scanned; ++i) {
                               const Tensor step = backward[i] != 0 ? -1 - iteration : iteration;
                               arguments.push_back(inputs[states + i].Gather(axes[i], step));
                             }
                             return LowerToTensors(node, body, arguments);
                           });
  const Ints output_axes = PerScan(node, "scan_output_axes", results.size() - states);
  const Ints prepended = PerScan(node, "scan_output_directions", results.size() - states);
  for (size_t i = 0; i < output_axes.size(); ++i) {
    Tensor& stacked = results[states + i];
    if (prepended[i] != 0) stacked = stacked.Reverse(0);
    if (output_axes[i] != 0) stacked = stacked.MoveAxis(0, output_axes[i]);
  }
  return results;
}

void Scan(Node& node) {
  const size_t scanned = PositiveInt(node, "num_scan_inputs");
  // Opset 8 has the lengths as its first input, and a batch dimension on everything.
  const bool batched = node.opset() < 9;
  const Tensors inputs = node.InputsFrom(batched ? 1 : 0);
  const auto one_of_batch = [&](Tensor item, const Tensors&) {
    Tensors items;
    for (const Tensor& input : inputs) items.push_back(input.Gather(0, item));
    return ScanOver(node, items, scanned);
  };
  const Tensors results =
      batched ? Repeat(node.Input(1).Dim(0), {}, one_of_batch) : ScanOver(node, inputs, scanned);
  for (const Tensor& result : results) node.Output(result);
}

constexpr Operator kControlOperators[] = {
    {"If", If},
    {"Loop", [](Node& node) { LoopLowering(node).Lower(); }},
    {"Scan", Scan, "No `sequence_lens` in opset 8"},
};

}  // namespace

Tensors Repeat(Tensor count, const Tensors& initial,
               const std::function<Tensors(Tensor iteration, const Tensors& carried)>& body) {
  const Tensor always = count.emit().Number(kBool, 1);
  return count.emit().Loop(count, always, initial, [&](const Tensors& parameters) {
    Tensors next = body(parameters[0], {parameters.begin() + 2, parameters.end()});
    next.insert(next.begin(), always);
    return next;
  });
}

Operators ControlOperators() { return kControlOperators; }

}  // namespace tiercel::onnx
