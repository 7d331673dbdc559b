// Recurrent layers, and single steps of them.

#include "serialization/mge/node.h"

namespace tiercel::mge {
namespace {

// Each has a first axis of directions, and then one of all the gates' units.
struct CellWeights {
  Tensor of_input;
  Tensor of_state;
  Tensor bias;
};

RecurrentOp PlainCell(fb::CellActivation activation) {
  if (activation == fb::CellActivation::Tanh) return {RecurrentCell::kTanh};
  if (activation == fb::CellActivation::Relu) return {RecurrentCell::kRelu};
  Unsupported("expected the activation tanh or relu");
}

// x [T, B, features], initial [states, D, B, H] -> [T, B, D * H], and the last states.
Tensors RunLayer(const RecurrentOp& op, Tensor x, const CellWeights& weights, Tensor initial) {
  const Tensor directions = weights.of_state.Dim(0);
  const Tensor rows = weights.of_state.Dim(1);
  const Tensor units = weights.of_state.Dim(2);
  // MegEngine's gates are i, f, c and o.
  const auto reordered = [&](Tensor w) {
    if (op.gates() == 1) return w;
    const auto gate = [&](int index) { return w.Slice(1, units * index, units * (index + 1)); };
    return Concat(1, {gate(0), gate(3), gate(1), gate(2)});
  };
  const Tensor matrix =
      reordered(weights.of_input).Reshape({directions * rows, weights.of_input.Dim(2)});
  const Tensor sums =
      MatMul(x, matrix.Transpose({1, 0})).Reshape({x.Dim(0), x.Dim(1), directions, rows});
  const Tensors y =
      x.emit().AddNode(op, {sums, reordered(weights.of_state), reordered(weights.bias), initial});
  return {y[0].Reshape({x.Dim(0), x.Dim(1), directions * units}), y[1]};
}

// Those inputs, stacked.
Tensor StackStates(Node& node, const std::vector<int>& inputs) {
  Tensors states;
  for (const int input : inputs) states.push_back(node.Input(input).Real().Unsqueeze({0}));
  return Concat(0, states);
}

// Its inputs are x, that one's weights and bias, h, that one's weights and bias, and perhaps c.
void OutputStep(Node& node, const RecurrentOp& op, const std::vector<int>& states) {
  const auto lifted = [&](int input) { return node.Input(input).Real().Unsqueeze({0}); };
  const CellWeights weights = {lifted(1), lifted(4), (lifted(2) + lifted(5)).Reshape({1, -1})};
  const Tensor last = RunLayer(op, lifted(0), weights, StackStates(node, states).Unsqueeze({1}))[1];
  for (int state = 0; state < op.states(); ++state) node.Output(last.Gather(0, state).Squeeze({0}));
}

void RnnCell(Node& node) {
  OutputStep(node, PlainCell(node.Parameters<fb::RnnCell>().activation()), {3});
}

void LstmCell(Node& node) {
  OutputStep(node, {RecurrentCell::kLstm}, {3, 6});
  node.SkipOutput();
}

// Its inputs are x, the states, and all the weights. Those lie layer by layer and then direction
// by direction: the input's, the state's, and the two biases.
template <class Table>
void OutputLayers(Node& node, const Table& p, const RecurrentOp& op,
                  const std::vector<int>& states) {
  if (p.inference() == 0 && p.dropout() != 0) RefuseTraining("dropout between recurrent layers");
  if (p.layers() < 1) Invalid("expected at least one layer");
  Emitter& emit = node.emit();
  Tensor x = node.Input(0).Real();
  const Tensor initial = StackStates(node, states);
  const Tensor flat = node.Input(op.states() + 1).Real().Reshape({-1});
  const int64_t directions = p.bidirectional() ? 2 : 1;
  const int64_t rows = int64_t{op.gates()} * p.units();
  Tensor start = emit.Number(DType::kInt64, 0);
  Tensors last;
  for (int64_t layer = 0; layer < p.layers(); ++layer) {
    const Tensor input_end = emit.Number(DType::kInt64, rows) * x.FixedDim(2);
    const Tensor state_end = input_end + emit.Number(DType::kInt64, rows) * p.units();
    const Tensor size = state_end + (p.bias() ? 2 * rows : 0);
    const Tensor cells =
        flat.Slice(0, start, start + size * directions).Reshape({directions, size});
    start = start + size * directions;
    const CellWeights weights = {
        cells.Slice(1, 0, input_end).Reshape({directions, rows, -1}),
        cells.Slice(1, input_end, state_end).Reshape({directions, rows, -1}),
        p.bias() ? cells.Slice(1, state_end, size)
                       .Reshape({directions, 2, rows})
                       .Reduce(ReduceKind::kSum, {1})
                 : emit.Number(x.type(), 0).Broadcast({directions, rows})};
    const Tensors y =
        RunLayer(op, x, weights, initial.Slice(1, layer * directions, (layer + 1) * directions));
    x = y[0];
    last.push_back(y[1]);
  }
  node.Output(x);
  for (int state = 0; state < op.states(); ++state) node.Output(Concat(1, last).Gather(0, state));
  node.SkipOutput();
}

void Rnn(Node& node) {
  const auto& p = node.Parameters<fb::Rnn>();
  OutputLayers(node, p, PlainCell(p.activation()), {1});
}

void Lstm(Node& node) {
  const auto& p = node.Parameters<fb::Lstm>();
  if (p.projection() != 0) Unsupported("expected no projection, found one of %u", p.projection());
  OutputLayers(node, p, {RecurrentCell::kLstm}, {1, 2});
}

constexpr Operator kRecurrentOperators[] = {
    {"LSTMCellForward", 0, LstmCell},
    {"LSTMForward", 0, Lstm},
    {"RNNCellForward", 0, RnnCell},
    {"RNNForward", 0, Rnn},
};

}  // namespace

Operators RecurrentOperators() { return kRecurrentOperators; }

}  // namespace tiercel::mge
