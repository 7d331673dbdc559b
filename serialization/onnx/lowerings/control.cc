#include "serialization/onnx/lowerings/common.h"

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
  const Tensors results = node.emit().If(
      condition, [&](const Tensors&) { return LowerToTensors(node, *branches[0], {}); },
      [&](const Tensors&) { return LowerToTensors(node, *branches[1], {}); });
  for (const Tensor& result : results) node.Output(result);
}

void Loop(Node& node) {
  Emitter& emit = node.emit();
  const SourceGraph& body = node.Subgraph("body");
  const std::optional<Tensor> limit = node.OptionalInput(0);
  const std::optional<Tensor> condition = node.OptionalInput(1);
  const Tensor always = emit.Number(kBool, 1);
  const Tensors results =
      emit.Loop(limit.value_or(emit.Number(kInt64, kEnd)), condition.value_or(always),
                node.InputsFrom(2), [&](Tensors parameters) {
                  // The iteration and the condition are scalars, unless the body declares lists of
                  // one.
                  for (size_t i = 0; i < 2 && i < body.inputs.size(); ++i) {
                    const auto& dims = body.inputs[i].dims;
                    if (dims && dims->size() == 1) parameters[i] = parameters[i].Unsqueeze({0});
                  }
                  Tensors next = LowerToTensors(node, body, parameters);
                  // With a limit and no condition, the specification ignores the body's condition.
                  if (limit && !condition && !next.empty()) next[0] = always;
                  return next;
                });
  for (const Tensor& result : results) node.Output(result);
}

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
  const Tensor always = node.emit().Number(kBool, 1);
  Tensors results = node.emit().Loop(
      length, always, {inputs.begin(), inputs.begin() + states}, [&](const Tensors& parameters) {
        Tensors arguments(parameters.begin() + 2, parameters.end());
        for (size_t i = 0; i < scanned; ++i) {
          const Tensor step = backward[i] != 0 ? -1 - parameters[0] : parameters[0];
          arguments.push_back(inputs[states + i].Gather(axes[i], step));
        }
        Tensors next = LowerToTensors(node, body, arguments);
        next.insert(next.begin(), always);
        return next;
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
  const Tensor always = node.emit().Number(kBool, 1);
  const auto one_of_batch = [&](const Tensors& parameters) {
    Tensors items;
    for (const Tensor& input : inputs) items.push_back(input.Gather(0, parameters[0]));
    Tensors next = ScanOver(node, items, scanned);
    next.insert(next.begin(), always);
    return next;
  };
  const Tensors results = batched ? node.emit().Loop(node.Input(1).Dim(0), always, {}, one_of_batch)
                                  : ScanOver(node, inputs, scanned);
  for (const Tensor& result : results) node.Output(result);
}

constexpr Operator kOperators[] = {
    {"If", If, "Gives tensors only, unless the condition is fixed"},
    {"Loop", Loop, "Carries tensors only"},
    {"Scan", Scan, "No `sequence_lens` in opset 8"},
};

}  // namespace

Operators ControlOperators() { return kOperators; }

}  // namespace tiercel::onnx
