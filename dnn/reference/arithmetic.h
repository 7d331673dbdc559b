#pragma once

#include <span>

#include "dnn/core/elements.h"
#include "dnn/core/ops.h"
#include "dnn/core/scalar_program.h"

namespace tiercel::reference {

// One arithmetic instruction or comparison on operands of `type`, neither rounded nor wrapped to
// it.
Scalar Apply(Opcode opcode, DType type, Scalar a, Scalar b);

Scalar Combined(Combine combine, DType type, Scalar held, Scalar update);

// The identities of Max and of Min: an infinity for floats.
Scalar Lowest(DType type);
Scalar Highest(DType type);

// Wraps an integer to `type`, and rounds a float to the type that computes with `type`.
Scalar Narrow(Scalar value, DType type);

// Runs one verified program on one element after another.
class Interpreter {
 public:
  explicit Interpreter(ScalarProgram program) : program_(program) {}

  void SetInput(size_t index, Scalar value) { inputs_[index] = value; }
  Scalar Run();

 private:
  Scalar Execute(const Instruction& instruction) const;

  ScalarProgram program_;
  Scalar inputs_[kMaxProgramInputs];
  Scalar registers_[kMaxProgramLength];
};

}  // namespace tiercel::reference
