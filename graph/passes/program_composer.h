#pragma once

#include <span>
#include <vector>

#include "dnn/core/scalar_program.h"
#include "graph/ir/builder.h"

namespace tiercel::graph {

// Joins scalar programs into one, in which no input or instruction appears twice and constants of
// rank 0 are immediates. Methods give registers.
class ProgramComposer {
 public:
  // For a Map.
  ProgramComposer() = default;
  // For an epilogue, whose input 0 is the accumulator. After operands of 16 or 32-bit floats it
  // computes in float32 whatever float type the programs state, so they must hold no Cast that
  // rounds.
  static ProgramComposer ForEpilogue(DType operand_type);

  int Load(Value* value);
  int Sum();
  int Cast(int source, DType type);
  // Runs `program` with these registers as its inputs.
  int Inline(ScalarProgram program, std::span<const int> arguments);

  // The program that gives `result`; empty if it is over the limits or has no inputs.
  ScalarProgram Finish(int result);
  // What Load was given, less the immediates.
  const Values& inputs() const { return inputs_; }

 private:
  int first_operand() const { return accumulator_ != DType::kUndefined ? 1 : 0; }
  int Append(const Instruction& instruction);

  DType accumulator_ = DType::kUndefined;  // Of an epilogue.
  bool widens_ = false;
  bool overflowed_ = false;
  std::vector<Instruction> program_;
  Values inputs_;
};

}  // namespace tiercel::graph
