#include "dnn/cpu/elementwise/quantizer.h"

#include "dnn/core/elements.h"

namespace tiercel::cpu {
namespace {

// If `index` is `opcode` on some register and a Uniform, moves it to that register.
bool Peel(const StepProgram& program, Opcode opcode, int& index, Uniform& uniform) {
  const Instruction& instruction = program.code[index];
  if (instruction.opcode != opcode || instruction.type != DType::kFloat32) return false;
  const bool commutes = opcode != Opcode::kSub && opcode != Opcode::kDiv;
  for (int side = 1; side >= (commutes ? 0 : 1); --side) {
    if (const auto found = Uniform::Match(program, instruction.operands[side])) {
      uniform = *found;
      index = instruction.operands[1 - side];
      return true;
    }
  }
  return false;
}

}  // namespace

int StepProgram::OperandIn(int index) const {
  const Instruction& instruction = code[index];
  if (instruction.opcode != Opcode::kInput) return -1;
  const auto input = static_cast<int>(instruction.immediate);
  if (!is_epilogue) return input;
  return input == 0 ? -1 : input - 1 + kFirstEpilogueOperand;
}

int StepProgram::BeforeWidening(int index) const {
  const Instruction& cast = code[index];
  const bool widens = cast.opcode == Opcode::kCast && IsByte(code[cast.operands[0]].type) &&
                      (cast.type == DType::kFloat32 || cast.type == DType::kInt32);
  return widens ? cast.operands[0] : index;
}

std::optional<Uniform> Uniform::Match(const StepProgram& program, int index) {
  index = program.BeforeWidening(index);
  const Instruction& instruction = program.code[index];
  if (instruction.opcode == Opcode::kConstant) {
    const Scalar value = instruction.constant();
    return Uniform{IsFloat(instruction.type) ? value.real : static_cast<double>(value.integer)};
  }
  const int operand = program.OperandIn(index);
  if (operand < 0 || program.problem.input(operand).elements() != 1) return std::nullopt;
  return Uniform{0, operand, program.problem.input(operand).type};
}

double Uniform::Get(const RunArgs& args) const {
  if (operand < 0) return constant;
  const Scalar value = LoadScalar(args.inputs[operand], type, 0);
  return IsFloat(type) ? value.real : static_cast<double>(value.integer);
}

std::optional<Quantizer> Quantizer::MatchQuantize(const StepProgram& program, int index) {
  const Instruction& cast = program.code[index];
  if (cast.opcode != Opcode::kCast || !IsByte(cast.type)) return std::nullopt;
  Quantizer found = {.source = cast.operands[0]};
  Uniform low;
  Uniform high;
  const bool high_last = Peel(program, Opcode::kMin, found.source, high);
  if (!Peel(program, Opcode::kMax, found.source, low)) return std::nullopt;
  if (!high_last && !Peel(program, Opcode::kMin, found.source, high)) return std::nullopt;
  const int lowest = cast.type == DType::kInt8 ? INT8_MIN : 0;
  const bool bounded = low.constant >= lowest && low.constant <= high.constant &&
                       high.constant <= lowest + UINT8_MAX && low.operand < 0 && high.operand < 0;
  if (!bounded) return std::nullopt;
  found.form.low = static_cast<float>(low.constant);
  found.form.high = static_cast<float>(high.constant);

  Peel(program, Opcode::kAdd, found.source, found.zero);
  const Instruction& round = program.code[found.source];
  if (round.opcode != Opcode::kRound) return std::nullopt;
  found.source = round.operands[0];
  found.form.divides = Peel(program, Opcode::kDiv, found.source, found.scale);
  if (!found.form.divides) Peel(program, Opcode::kMul, found.source, found.scale);
  return found;
}

std::optional<Quantizer> Quantizer::MatchDequantize(const StepProgram& program, int index) {
  if (program.code[index].type != DType::kFloat32) return std::nullopt;
  Quantizer found;
  Peel(program, Opcode::kMul, index, found.scale);
  // The optimizer spells the subtraction of a constant as an addition.
  if (Peel(program, Opcode::kAdd, index, found.zero)) {
    if (found.zero.operand >= 0) return std::nullopt;
    found.zero.constant = -found.zero.constant;
  } else {
    Peel(program, Opcode::kSub, index, found.zero);
  }
  found.source = program.BeforeWidening(index);
  if (found.source == index) return std::nullopt;
  found.form.is_signed = program.code[found.source].type == DType::kInt8;
  return found;
}

Quantization Quantizer::Resolve(const RunArgs& args) const {
  Quantization resolved = form;
  resolved.scale = static_cast<float>(scale.Get(args));
  resolved.zero = static_cast<float>(zero.Get(args));
  return resolved;
}

}  // namespace tiercel::cpu
