#include <algorithm>

#include "dnn/vulkan/recurrent/algorithms.h"
#include "dnn/vulkan/shader/math.h"
#include "dnn/vulkan/shader/teams.h"

// A workgroup takes one row of one direction through all its steps, with the states in shared
// memory: h twice, which the steps read and write by turns, and then an LSTM's c.

namespace tiercel::vulkan {
namespace {

using enum RecurrentOp::Input;

// Gives one unit's next states.
Pack ApplyCell(RecurrentCell cell, const Pack& x, const Pack& s, const Pack& states) {
  const auto tanh = [](const Value& a) { return ApplyToFloats(Opcode::kTanh, a, a); };
  const auto gate = [&](int index) {
    const Value sum = x[index] + s[index];
    return ApplyToFloats(Opcode::kSigmoid, sum, sum);
  };
  if (cell == RecurrentCell::kLstm) {
    const Value memory = gate(2) * states[1] + gate(0) * tanh(x[3] + s[3]);
    return {gate(1) * tanh(memory), memory};
  }
  if (cell == RecurrentCell::kGru) {
    const Value update = gate(0);
    return {(1.0 - update) * tanh(x[2] + gate(1) * s[2]) + update * states[0]};
  }
  const Value sum = x[0] + s[0];
  return {cell == RecurrentCell::kTanh ? tanh(sum) : Select(sum < 0.0, 0.0, sum)};
}

}  // namespace

Prepared PrepareRecurrent(Problem& problem) {
  const auto& op = problem.op<RecurrentOp>();
  const Limits& limits = LimitsOf(problem);
  const Dims& y = problem.output().shape;
  if (y[3] > limits.shared_bytes) return Decline("so many units");
  for (int input = 0; input < problem.input_count(); ++input) problem.RequireInput(input);

  Shader shader(problem, Teams::Threads(limits));
  shader.Launch(y[1] * y[2], 2 * problem.input(kX).elements() * y[3]);
  shader.LimitGroupWork(y[0] * op.gates() * y[3] * y[3]);
  const Value steps = shader.Number(y[0]);
  const Value units = shader.Number(y[3]);
  const Value rows = shader.Number(y[1]);
  const Value row = shader.group() % rows;
  const Value direction = shader.group() / rows;
  const Value length =
      problem.input_count() > kLengths ? shader.Input(kLengths).Load(row)[0] : steps;
  const Shared shared(shader, (op.states() + 1) * y[3], 1);
  const auto cell_of = [&](int state, const Value& step, const Value& unit) {
    return (state == 0 ? step & 1 : Value(2)) * units + unit;
  };
  const auto state_at = [&](int state, const Value& unit) {
    return (shader.group() + shader.Number(state * y[1] * y[2])) * units + unit;
  };
  const auto for_units = [&](FunctionRef<void(Value)> body) {
    For(shader, shader.thread(), units, shader.threads(), body);
  };

  for_units([&](Value unit) {
    for (int i = 0; i < op.states(); ++i)
      shared.Store(cell_of(i, 0, unit), shader.Input(kInitial).Load(state_at(i, unit)));
  });
  For(shader, 0, steps, 1, [&](Value step) {
    shader.Barrier();
    const Value time = Select(Equal(direction & 1, op.reverse ? 1 : 0), step, steps - 1 - step);
    const Value place = (time * rows + row) * shader.Number(y[2]) + direction;
    for_units([&](Value unit) {
      const auto column = [&](int gate) { return (direction * op.gates() + gate) * units + unit; };
      Variable totals[RecurrentOp::kMaxGates];
      for (int gate = 0; gate < op.gates(); ++gate)
        totals[gate] = {shader, shader.Input(kBias).Load(column(gate))[0]};
      For(shader, 0, units, 1, [&](Value k) {
        const Value h = shared.Load(cell_of(0, step, k), Type::kFloat)[0];
        for (int gate = 0; gate < op.gates(); ++gate) {
          const Value weight = shader.Input(kWeights).Load(column(gate) * units + k)[0];
          totals[gate].Set(Fma(h, weight, totals[gate]));
        }
      });
      Pack x, sums, states;
      for (int gate = 0; gate < op.gates(); ++gate) {
        x.push_back(shader.Input(kX).Load((place * op.gates() + gate) * units + unit)[0]);
        sums.push_back(totals[gate]);
      }
      for (int i = 0; i < op.states(); ++i)
        states.push_back(shared.Load(cell_of(i, step, unit), Type::kFloat)[0]);
      const Pack next = ApplyCell(op.cell, x, sums, states);
      for (int i = 0; i < op.states(); ++i)
        shared.Store(cell_of(i, step + 1, unit), {Select(time < length, next[i], states[i])});
      shader.Output(0).Store(place * units + unit, {Select(time < length, next[0], 0.0)});
    });
  });
  for_units([&](Value unit) {
    for (int i = 0; i < op.states(); ++i)
      shader.Output(1).Store(state_at(i, unit), shared.Load(cell_of(i, steps, unit), Type::kFloat));
  });
  return MakeKernel({&shader});
}

}  // namespace tiercel::vulkan
