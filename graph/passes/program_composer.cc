#include "graph/passes/program_composer.h"

#include <algorithm>

#include "dnn/core/elements.h"

namespace tiercel::graph {

ProgramComposer ProgramComposer::ForEpilogue(DType operand_type) {
  ProgramComposer composer;
  composer.accumulator_ = AccumulatorType(operand_type);
  composer.widens_ = SizeOf(operand_type) > 1;
  return composer;
}

int ProgramComposer::Append(const Instruction& instruction) {
  const auto index = static_cast<int>(std::ranges::find(program_, instruction) - program_.begin());
  if (index == kMaxProgramLength) {
    overflowed_ = true;
    return 0;
  }
  if (index == std::ssize(program_)) program_.push_back(instruction);
  return index;
}

int ProgramComposer::Load(Value* value) {
  const DType declared = value->type();
  const DType type = widens_ && IsFloat(declared) ? DType::kFloat32 : declared;
  if (value->is_constant() && value->rank() == 0) {
    return Append(Instruction::Constant(type, LoadScalar(value->data(), declared, 0)));
  }
  const int64_t index = std::ranges::find(inputs_, value) - inputs_.begin();
  if (index == std::ssize(inputs_)) inputs_.push_back(value);
  return Cast(Append({.type = declared, .immediate = index + first_operand()}), type);
}

int ProgramComposer::Sum() { return Append({.type = accumulator_}); }

int ProgramComposer::Cast(int source, DType type) {
  if (program_[source].type == type) return source;
  return Append(
      {.opcode = Opcode::kCast, .type = type, .operands = {static_cast<uint8_t>(source), 0, 0}});
}

int ProgramComposer::Inline(ScalarProgram program, std::span<const int> arguments) {
  std::vector<int> registers;
  for (Instruction instruction : program) {
    for (int k = 0; k < OperandCount(instruction.opcode); ++k) {
      instruction.operands[k] = static_cast<uint8_t>(registers[instruction.operands[k]]);
    }
    if (widens_ && IsFloat(instruction.type)) instruction.type = DType::kFloat32;
    if (instruction.opcode == Opcode::kInput) {
      registers.push_back(arguments[instruction.immediate]);
    } else if (widens_ && instruction.opcode == Opcode::kCast) {
      registers.push_back(Cast(instruction.operands[0], instruction.type));
    } else {
      registers.push_back(Append(instruction));
    }
  }
  return registers.back();
}

ScalarProgram ProgramComposer::Finish(int result) {
  const size_t count = inputs_.size() + first_operand();
  if (overflowed_ || count == 0 || count > kMaxProgramInputs) return {};
  return std::span(program_).first(result + 1);
}

}  // namespace tiercel::graph
