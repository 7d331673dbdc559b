#include "dnn/core/scalar_program.h"

#include <cinttypes>
#include <iterator>

namespace tiercel {
namespace {

enum class OperandClass : uint8_t { kAny, kNumber, kCompared, kBits, kFloat };

struct OpcodeFacts {
  const char* name;
  int operands;
  OperandClass operand_class;
};

// Indexed by Opcode.
constexpr OpcodeFacts kOpcodes[] = {{"Unknown", 0, OperandClass::kAny},
#define TIERCEL_OPCODE_FACTS(name, number, operands, operand_class) \
  {#name, operands, OperandClass::operand_class},
                                    TIERCEL_OPCODES(TIERCEL_OPCODE_FACTS)
#undef TIERCEL_OPCODE_FACTS
};

const OpcodeFacts& FactsOf(Opcode opcode) {
  const auto index = static_cast<size_t>(opcode);
  return kOpcodes[index < std::size(kOpcodes) ? index : 0];
}

bool Accepts(OperandClass operand_class, DType type) {
  if (IsOpaque(type)) return operand_class == OperandClass::kAny;
  if (operand_class == OperandClass::kNumber) return type != DType::kBool;
  if (operand_class == OperandClass::kBits) return !IsFloat(type);
  return operand_class != OperandClass::kFloat || IsFloat(type);
}

Status VerifyInput(const Instruction& instruction, std::span<const DType> input_types) {
  if (static_cast<uint64_t>(instruction.immediate) >= input_types.size()) {
    return Error(StatusCode::kInvalidModel, "reads input %" PRId64 " of %zu", instruction.immediate,
                 input_types.size());
  }
  const DType found = input_types[instruction.immediate];
  if (found == instruction.type) return {};
  return Error(StatusCode::kInvalidModel, "expected input %" PRId64 " to be %s, found %s",
               instruction.immediate, NameOf(instruction.type), NameOf(found));
}

// Kernels hold an integer in its own width or in a wider one, and must find the same in both.
Status VerifyConstant(const Instruction& instruction) {
  const DType type = instruction.type;
  if (IsFloat(type) || IsOpaque(type) ||
      CastScalar(instruction.constant(), DType::kInt64, type).integer == instruction.immediate) {
    return {};
  }
  return Error(StatusCode::kInvalidModel, "%" PRId64 " is outside the range of %s",
               instruction.immediate, NameOf(type));
}

Status VerifyQuantization(const Instruction& instruction, ScalarProgram earlier) {
  const auto type_of = [&](int operand) { return earlier[instruction.operands[operand]].type; };
  const bool quantizes = instruction.opcode == Opcode::kQuantize;
  const DType quantized = quantizes ? instruction.type : type_of(0);
  if (quantizes ? !IsQuantized(quantized) : !Accepts(OperandClass::kNumber, quantized)) {
    return Error(StatusCode::kInvalidModel, "is not defined for %s", NameOf(quantized));
  }
  for (const DType real : {quantizes ? type_of(0) : instruction.type, type_of(1), type_of(2)}) {
    if (real != DType::kFloat32) {
      return Error(StatusCode::kInvalidModel, "expected float32, found %s", NameOf(real));
    }
  }
  return {};
}

Status VerifyInstruction(const Instruction& instruction, ScalarProgram earlier,
                         std::span<const DType> input_types) {
  const OpcodeFacts& facts = FactsOf(instruction.opcode);
  if (&facts == kOpcodes || !IsValid(instruction.type)) {
    return Error(StatusCode::kInvalidModel, "unknown opcode %d or type %d",
                 static_cast<int>(instruction.opcode), static_cast<int>(instruction.type));
  }
  for (int i = 0; i < 3; ++i) {
    if (instruction.operands[i] >= (i < facts.operands ? earlier.size() : 1)) {
      return Error(StatusCode::kInvalidModel, "reads register %d, which is not defined before it",
                   instruction.operands[i]);
    }
  }
  if (instruction.opcode == Opcode::kInput) return VerifyInput(instruction, input_types);
  if (instruction.opcode == Opcode::kConstant) return VerifyConstant(instruction);
  if (instruction.opcode == Opcode::kCast) return {};
  if (instruction.opcode == Opcode::kQuantize || instruction.opcode == Opcode::kDequantize) {
    return VerifyQuantization(instruction, earlier);
  }

  const bool compares = facts.operand_class == OperandClass::kCompared;
  if (compares ? instruction.type != DType::kBool
               : !Accepts(facts.operand_class, instruction.type)) {
    return Error(StatusCode::kInvalidModel, "is not defined for %s", NameOf(instruction.type));
  }
  for (int i = 0; i < facts.operands; ++i) {
    DType expected = compares ? earlier[instruction.operands[0]].type : instruction.type;
    if (instruction.opcode == Opcode::kSelect && i == 0) expected = DType::kBool;
    const DType found = earlier[instruction.operands[i]].type;
    if (found != expected) {
      return Error(StatusCode::kInvalidModel, "expected operand %d to be %s, found %s", i,
                   NameOf(expected), NameOf(found));
    }
  }
  return {};
}

}  // namespace

const char* NameOf(Opcode opcode) { return FactsOf(opcode).name; }
int OperandCount(Opcode opcode) { return FactsOf(opcode).operands; }

Status VerifyProgram(ScalarProgram program, std::span<const DType> input_types) {
  if (program.empty() || program.size() > kMaxProgramLength) {
    return Error(StatusCode::kInvalidModel, "expected 1 to %d scalar instructions, found %zu",
                 kMaxProgramLength, program.size());
  }
  for (size_t i = 0; i < program.size(); ++i) {
    Status status = VerifyInstruction(program[i], program.first(i), input_types);
    if (!status.ok()) return std::move(status).In("%s", NameOf(program[i].opcode));
  }
  return {};
}

int ProgramBuilder::Input(int index, DType type) {
  return Append({.opcode = Opcode::kInput, .type = type, .immediate = index});
}

int ProgramBuilder::Constant(DType type, double value) {
  return Append(Instruction::Constant(type, CastScalar({.real = value}, DType::kFloat64, type)));
}

int ProgramBuilder::Cast(int source, DType type) {
  return Append(
      {.opcode = Opcode::kCast, .type = type, .operands = {static_cast<uint8_t>(source), 0, 0}});
}

int ProgramBuilder::Quantize(int x, int scale, int zero, DType type) {
  const int result = Apply(Opcode::kQuantize, x, scale, zero);
  instructions_[result].type = type;
  return result;
}

int ProgramBuilder::Apply(Opcode opcode, int a, int b, int c) {
  DType type = instructions_[opcode == Opcode::kSelect ? b : a].type;
  if (FactsOf(opcode).operand_class == OperandClass::kCompared) type = DType::kBool;
  if (opcode == Opcode::kDequantize) type = DType::kFloat32;
  return Append(
      {.opcode = opcode,
       .type = type,
       .operands = {static_cast<uint8_t>(a), static_cast<uint8_t>(b), static_cast<uint8_t>(c)}});
}

int ProgramBuilder::Append(const Instruction& instruction) {
  instructions_.push_back(instruction);
  return instructions_.size() - 1;
}

}  // namespace tiercel
