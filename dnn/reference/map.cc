#include "dnn/reference/arithmetic.h"
#include "dnn/reference/kernels.h"

namespace tiercel::reference {

Status Compute(const MapOp& op, const Call& call) {
  const size_t count = call.inputs.size();
  const Tensor& y = call.outputs[0];
  TensorDesc walks[kMaxProgramInputs + 1];  // The inputs, then the output.
  for (size_t i = 0; i < count; ++i) walks[i] = Broadcasted(call.inputs[i], y.shape);
  walks[count] = y;
  CoalesceDims({walks, count + 1});

  const int last = walks[0].rank() - 1;
  const int64_t length = walks[0].shape[last];
  const bool copies = op.program.size() == 1 && op.program[0].opcode == Opcode::kInput;
  Interpreter interpreter(op.program);
  for (const Dims& row : Indices(Part(walks[0].shape, 0, last))) {
    int64_t firsts[kMaxProgramInputs + 1] = {};
    for (size_t i = 0; i <= count; ++i) {
      for (int axis = 0; axis < last; ++axis) firsts[i] += row[axis] * walks[i].strides[axis];
    }
    const auto line = [&](size_t i) {
      return Line{i < count ? call.inputs[i] : y, firsts[i], walks[i].strides[last]};
    };
    const Line target = line(count);
    if (copies) {
      CopyLine(line(op.program[0].immediate), target, length);
      continue;
    }
    for (int64_t column = 0; column < length && !Interrupted(1); ++column) {
      for (size_t i = 0; i < count; ++i) interpreter.SetInput(i, line(i)[column]);
      y.Store(target.first + column * target.stride, interpreter.Run());
    }
  }
  return {};
}

}  // namespace tiercel::reference
