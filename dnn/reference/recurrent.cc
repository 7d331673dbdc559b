#include <cmath>

#include "dnn/reference/kernels.h"

namespace tiercel::reference {
namespace {

using enum RecurrentOp::Input;

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Gives one unit's next h. Only an LSTM has a `memory`.
double Advance(RecurrentCell cell, const double* x, const double* s, double h, double& memory) {
  const auto gate = [&](int index) { return Sigmoid(x[index] + s[index]); };
  switch (cell) {
    case RecurrentCell::kTanh:
      return std::tanh(x[0] + s[0]);
    case RecurrentCell::kRelu:
      return x[0] + s[0] < 0 ? 0 : x[0] + s[0];
    case RecurrentCell::kGru:
      return (1 - gate(0)) * std::tanh(x[2] + gate(1) * s[2]) + gate(0) * h;
    default:
      memory = gate(2) * memory + gate(0) * std::tanh(x[3] + s[3]);
      return gate(1) * std::tanh(memory);
  }
}

}  // namespace

size_t WorkspaceBytes(const RecurrentOp& /*op*/, const Call& call) {
  return 3 * call.inputs[kWeights].shape[2] * sizeof(double);
}

Status Compute(const RecurrentOp& op, const Call& call) {
  const Tensor& x = call.inputs[kX];
  const Tensor& w = call.inputs[kWeights];
  const Tensor& bias = call.inputs[kBias];
  const Tensor& initial = call.inputs[kInitial];
  const Tensor& y = call.outputs[0];
  const Tensor& last = call.outputs[1];
  const int64_t steps = x.shape[0];
  const int64_t units = w.shape[2];
  auto* const states = static_cast<double*>(call.workspace);
  double* const next = states + 2 * units;
  for (const Dims& lane : Indices({x.shape[2], x.shape[1]})) {
    const int64_t direction = lane[0];
    const int64_t row = lane[1];
    const Tensor& lengths = call.inputs.back();
    const int64_t length =
        call.inputs.size() > kLengths ? lengths.Load(lengths.Offset({row})).integer : steps;
    for (int64_t i = 0; i < op.states() * units; ++i)
      states[i] = initial.Real(initial.Offset({i / units, direction, row, i % units}));
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t time = op.TimeOf(step, steps, direction);
      for (int64_t unit = 0; unit < units && time < length; ++unit) {
        if (Interrupted(units)) return CheckInterrupt();
        double inputs[RecurrentOp::kMaxGates] = {};
        double sums[RecurrentOp::kMaxGates] = {};
        for (int gate = 0; gate < op.gates(); ++gate) {
          const int64_t column = gate * units + unit;
          const int64_t first = w.Offset({direction, column});
          inputs[gate] = x.Real(x.Offset({time, row, direction, column}));
          sums[gate] = bias.Real(bias.Offset({direction, column}));
          for (int64_t k = 0; k < units; ++k)
            sums[gate] += states[k] * w.Real(first + k * w.strides[2]);
        }
        next[unit] = Advance(op.cell, inputs, sums, states[unit], states[units + unit]);
      }
      for (int64_t unit = 0; unit < units; ++unit) {
        if (time < length) states[unit] = next[unit];
        y.Store(y.Offset({time, row, direction, unit}), {time < length ? next[unit] : 0});
      }
    }
    for (int64_t i = 0; i < op.states() * units; ++i)
      last.Store(last.Offset({i / units, direction, row, i % units}), {states[i]});
  }
  return {};
}

}  // namespace tiercel::reference
