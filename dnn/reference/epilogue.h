#pragma once

#include "dnn/reference/arithmetic.h"
#include "dnn/reference/kernels.h"

namespace tiercel::reference {

// Turns the accumulators of a MatMul or Conv into its output.
class Epilogue {
 public:
  Epilogue(ScalarProgram program, const Call& call)
      : call_(call), interpreter_(program), present_(!program.empty()) {}

  void Store(const Dims& index, Scalar sum) {
    Scalar value = Narrow(sum, AccumulatorType(call_.inputs[0].type));
    if (present_) {
      interpreter_.SetInput(0, value);
      for (size_t i = kFirstEpilogueOperand; i < call_.inputs.size(); ++i) {
        const Tensor& operand = call_.inputs[i];
        interpreter_.SetInput(i - 1, operand.Load(operand.BroadcastOffset(index)));
      }
      value = interpreter_.Run();
    }
    call_.outputs[0].Store(call_.outputs[0].Offset(index), value);
  }

 private:
  const Call& call_;
  Interpreter interpreter_;
  bool present_;
};

}  // namespace tiercel::reference
