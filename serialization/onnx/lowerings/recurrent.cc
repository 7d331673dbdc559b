#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/named_activation.h"
#include "serialization/onnx/lowerings/quantization.h"

namespace tiercel::onnx {
namespace {

// Those of every direction.
std::vector<NamedActivation> ReadActivations(Node& node, const std::vector<std::string>& defaults,
                                             int directions) {
  std::vector<std::string> names;
  for (int i = 0; i < directions; ++i) names.insert(names.end(), defaults.begin(), defaults.end());
  if (const auto* given = node.Find<std::vector<std::string>>("activations")) {
    if (given->size() < names.size()) {
      Invalid("expected %zu activations, found %zu", names.size(), given->size());
    }
    names = *given;
  }
  const std::vector<float> alphas = node.FloatList("activation_alpha");
  const std::vector<float> betas = node.FloatList("activation_beta");
  std::vector<NamedActivation> functions;
  for (size_t next_alpha = 0, next_beta = 0; const std::string& name : names) {
    functions.push_back(NamedActivation::Find(name).With(alphas, next_alpha, betas, next_beta));
  }
  return functions;
}

// One direction of a layer.
struct Direction {
  // `count` gates of a tensor whose last axis has them all.
  Tensor Gates(Tensor x, int first, int count = 1) const {
    return x.Slice(-1, hidden * first, hidden * (first + count));
  }
  Tensor Activate(int function, Tensor x) const {
    return functions[function](clip != nullptr ? Clamp(x, -*clip, *clip) : x);
  }

  int index;
  Tensor hidden;
  Tensor recurrence;  // [hidden, gates * hidden]
  Tensor recurrent_bias;
  std::span<const NamedActivation> functions;
  const float* clip;
};

// Gives the next states from one step's projected input, which includes the biases that it can.
using Cell = std::function<Tensors(Tensor input, const Tensors& states)>;

struct Layer {
  int gates;
  int states;
  std::vector<std::string> functions;
  Cell (*make_cell)(Node& node, const Direction& direction);
  // What the layer is, unless it clips or names other functions.
  std::optional<RecurrentCell> core_cell;
  // The gates whose recurrent bias can be added to the input's.
  int linear_gates = gates;
};

// Each row's number of steps, as int64 [B, 1], if the node gives them.
std::optional<Tensor> ReadLengths(Node& node, Tensor steps) {
  const std::optional<Tensor> given = node.OptionalInput(4);
  if (!given) return std::nullopt;
  const Tensor lengths = given->Cast(kInt64).Unsqueeze({1});
  return lengths +
         node.Expect((0 <= lengths) & (lengths <= steps), "sequence_lens in [0, seq_length]");
}

// Gives the last states and then the first state of every step, [T, B, hidden].
Tensors Unroll(Tensor inputs, const Tensors& initial, const Cell& cell,
               const std::optional<Tensor>& lengths, bool backward) {
  Emitter& emit = inputs.emit();
  const auto step = [&](Tensor time, const Tensors& states) {
    Tensors next = cell(inputs.Gather(0, time), states);
    // Reshaping tells the builder that the states keep their shapes.
    for (size_t i = 0; i < states.size(); ++i) next[i] = next[i].Reshape({initial[i].Shape()});
    next.push_back(next[0]);
    for (size_t i = 0; lengths && i < next.size(); ++i) {
      next[i] = Select(time < *lengths, next[i], i < states.size() ? TensorOrNumber(states[i]) : 0);
    }
    return next;
  };
  const Tensor steps = inputs.Dim(0);
  Tensors results = inputs.KnownDim(0) == 1
                        ? step(emit.Number(kInt64, 0), initial)
                        : Repeat(steps, initial, [&](Tensor done, const Tensors& states) {
                            return step(backward ? steps - 1 - done : done, states);
                          });
  results.back() = results.back().Reshape({steps, initial[0].Shape()});
  if (backward) results.back() = results.back().Reverse(0);
  return results;
}

// A layer's tensors, with time first.
struct LayerInputs {
  int directions;
  bool reverse;
  Tensor x;
  Tensor w;
  Tensor r;
  Tensor biases;    // [directions, 2, gates * hidden]
  Tensors initial;  // Each [directions, B, hidden].
  std::optional<Tensor> lengths;
};

// Nothing if the layer has an option that RecurrentOp lacks.
std::optional<RecurrentCell> FindCoreCell(Node& node, const Layer& layer,
                                          std::span<const NamedActivation> functions) {
  const auto all_are = [&](const std::vector<std::string>& names) {
    for (size_t i = 0; i < functions.size(); ++i) {
      if (functions[i].name != NamedActivation::Find(names[i % names.size()]).name) return false;
    }
    return true;
  };
  if (node.Find<float>("clip") != nullptr) return std::nullopt;
  if (layer.gates == 1 && all_are({"Relu"})) return RecurrentCell::kRelu;
  return all_are(layer.functions) ? layer.core_cell : std::nullopt;
}

// This and AsLoops give the last states, and then the output [T, directions, B, hidden].
Tensors AsOneOperator(RecurrentCell cell, const LayerInputs& o) {
  const Tensor width = o.r.Dim(1);
  const Tensor columns = width * o.directions;
  const Tensor projected = MatMul(o.x, o.w.Reshape({columns, o.x.Dim(2)}).Transpose({1, 0})) +
                           o.biases.Gather(1, 0).Reshape({columns});
  Tensors initial;
  for (const Tensor state : o.initial) initial.push_back(state.Unsqueeze({0}));
  Tensors inputs = {projected.Reshape({o.x.Dim(0), o.x.Dim(1), o.directions, width}), o.r,
                    o.biases.Gather(1, 1), Concat(0, initial)};
  if (o.lengths) inputs.push_back(o.lengths->Reshape({o.x.Dim(1)}).Cast(DType::kInt32));
  const Tensors outputs = o.x.emit().AddNode(RecurrentOp{cell, o.reverse}, inputs);
  Tensors results;
  for (int i = 0; i < std::ssize(initial); ++i) results.push_back(outputs[1].Gather(0, i));
  results.push_back(outputs[0].Transpose({0, 2, 1, 3}));
  return results;
}

Tensors AsLoops(Node& node, const Layer& layer, std::span<const NamedActivation> functions,
                const LayerInputs& o) {
  const Tensor hidden = o.r.Dim(2);
  const Tensor linear = node.emit().Iota(o.r.Dim(1)) < hidden * layer.linear_gates;
  std::vector<Tensors> parts(layer.states + 1);
  for (int d = 0; d < o.directions; ++d) {
    const Direction direction = {d,
                                 hidden,
                                 o.r.Gather(0, d).Transpose({1, 0}),
                                 o.biases.Gather(0, d).Gather(0, 1),
                                 functions.subspan(d * layer.functions.size()),
                                 node.Find<float>("clip")};
    const Tensor bias =
        o.biases.Gather(0, d).Gather(0, 0) + Select(linear, direction.recurrent_bias, 0);
    Tensors initial;
    for (const Tensor state : o.initial) initial.push_back(state.Gather(0, d));
    const Tensors found = Unroll(MatMul(o.x, o.w.Gather(0, d).Transpose({1, 0})) + bias, initial,
                                 layer.make_cell(node, direction), o.lengths, d == 1 || o.reverse);
    for (size_t i = 0; i < found.size(); ++i) parts[i].push_back(found[i].Unsqueeze({-3}));
  }
  Tensors results;
  for (const Tensors& each : parts) results.push_back(Concat(-3, each));
  return results;
}

void LowerLayer(Node& node, const Layer& layer, Tensor w, Tensor r) {
  Emitter& emit = node.emit();
  const bool batch_first = node.Flag("layout");
  const auto time_first = [&](Tensor x) {
    return x.Transpose(batch_first ? Ints{1, 0, 2} : Ints{0, 1, 2});
  };
  const std::string_view way = node.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = way == "bidirectional" ? 2 : 1;
  const Tensor x = time_first(node.Input(0));
  w.RequireShape("input weights", {directions, -1, x.KnownDim(2).value_or(-1)});
  r.RequireShape("recurrence weights", {directions, -1, node.Int("hidden_size", -1)});
  const Tensor hidden = r.Dim(2);
  const Tensor width = hidden * layer.gates;
  const Tensor biases = node.OptionalInput(3)
                            .value_or(Zeros(emit, x.type(), {directions, 2 * width}))
                            .Reshape({directions, 2, width});
  const std::vector<NamedActivation> functions = ReadActivations(node, layer.functions, directions);
  const Sizes state_shape = {directions, x.Dim(1), hidden};
  Tensors initial;
  for (int i = 0; i < layer.states; ++i) {
    const std::optional<Tensor> given = node.OptionalInput(5 + i);
    initial.push_back(given ? time_first(*given).Reshape(state_shape)
                            : Zeros(emit, x.type(), state_shape));
  }
  const LayerInputs operands = {.directions = directions,
                                .reverse = way == "reverse",
                                .x = x,
                                .w = w,
                                .r = r.Reshape({directions, width, hidden}),
                                .biases = biases,
                                .initial = initial,
                                .lengths = ReadLengths(node, x.Dim(0))};
  const std::optional<RecurrentCell> cell = FindCoreCell(node, layer, functions);
  // The products of a single step fuse with their neighbours.
  const Tensors results = cell && AccumulatesInFloat32(x.type()) && x.KnownDim(0) != 1
                              ? AsOneOperator(*cell, operands)
                              : AsLoops(node, layer, functions, operands);
  node.Output(batch_first ? results.back().MoveAxis(2, 0) : results.back());
  // A row of no steps ends in zeros, and not in its initial states.
  const Tensor has_steps = 0 < operands.lengths.value_or(x.Dim(0));
  const bool all_have = has_steps.KnownInts() == Ints{1};
  for (int i = 0; i < layer.states; ++i)
    node.Output(time_first(all_have ? results[i] : Select(has_steps, results[i], 0)));
}

Cell PlainCell(Node& /*node*/, const Direction& d) {
  return [d](Tensor input, const Tensors& states) -> Tensors {
    return {d.Activate(0, MatMul(states[0], d.recurrence) + input)};
  };
}

Cell GruCell(Node& node, const Direction& d) {
  const bool reset_last = node.Flag("linear_before_reset");
  return [d, reset_last](Tensor input, const Tensors& states) -> Tensors {
    const Tensor h = states[0];
    const Tensor product = MatMul(h, reset_last ? d.recurrence : d.Gates(d.recurrence, 0, 2));
    const Tensor update = d.Activate(0, d.Gates(product, 0) + d.Gates(input, 0));
    const Tensor reset = d.Activate(0, d.Gates(product, 1) + d.Gates(input, 1));
    const Tensor bias = d.Gates(d.recurrent_bias, 2);
    const Tensor recalled = reset_last ? reset * (d.Gates(product, 2) + bias)
                                       : MatMul(reset * h, d.Gates(d.recurrence, 2)) + bias;
    return {(1 - update) * d.Activate(1, recalled + d.Gates(input, 2)) + update * h};
  };
}

Cell LstmCell(Node& node, const Direction& d) {
  const bool coupled = node.Flag("input_forget");
  std::optional<Tensor> peepholes = node.OptionalInput(7);
  if (peepholes) peepholes = peepholes->Gather(0, d.index);
  return [d, coupled, peepholes](Tensor input, const Tensors& states) -> Tensors {
    const Tensor sums = MatMul(states[0], d.recurrence) + input;
    // The gates are in the order input, output, forget, cell.
    const auto gate = [&](int index, Tensor memory) {
      const Tensor sum = d.Gates(sums, index);
      return d.Activate(0, peepholes ? sum + d.Gates(*peepholes, index) * memory : sum);
    };
    const Tensor admit = gate(0, states[1]);
    const Tensor keep = coupled ? 1 - admit : gate(2, states[1]);
    const Tensor memory = keep * states[1] + admit * d.Activate(1, d.Gates(sums, 3));
    return {gate(1, memory) * d.functions[2](memory), memory};
  };
}

void Rnn(Node& node) {
  LowerLayer(node, {1, 1, {"Tanh"}, PlainCell, RecurrentCell::kTanh}, node.Input(1), node.Input(2));
}

void Gru(Node& node) {
  std::optional<RecurrentCell> cell;
  if (node.Flag("linear_before_reset")) cell = RecurrentCell::kGru;
  LowerLayer(node, {3, 1, {"Sigmoid", "Tanh"}, GruCell, cell, 2}, node.Input(1), node.Input(2));
}

void Lstm(Node& node, Tensor w, Tensor r) {
  std::optional<RecurrentCell> cell;
  if (!node.Flag("input_forget") && !node.OptionalInput(7)) cell = RecurrentCell::kLstm;
  LowerLayer(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, LstmCell, cell}, w, r);
}

void DynamicQuantizeLstm(Node& node) {
  // The weights are transposed, with a scale for each direction or for each of its columns.
  const auto weights = [&](int index, int scale_index) {
    const Tensor q = node.Input(index);
    const auto spread = [&](int i) { return node.Input(i).Reshape({q.Dim(0), 1, -1}); };
    return Quantization{spread(scale_index), spread(scale_index + 1)}.Dequantize(q).MoveAxis(1, 2);
  };
  Lstm(node, weights(1, 8), weights(2, 10));
}

constexpr Operator kRecurrentOperators[] = {
    {"GRU", Gru},
    {"LSTM", [](Node& n) { Lstm(n, n.Input(1), n.Input(2)); }},
    {"RNN", Rnn},
    {"com.microsoft.DynamicQuantizeLSTM", DynamicQuantizeLstm, "Computes in floats"},
};

}  // namespace

Operators RecurrentOperators() { return kRecurrentOperators; }

}  // namespace tiercel::onnx
