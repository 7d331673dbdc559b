#include "dnn/core/epilogue.h"

#include <cmath>

namespace tiercel {
namespace {

bool IsNarrowFloat(DType type) { return IsFloat(type) && type != DType::kFloat64; }

Activation ActivationOf(Opcode opcode) {
  constexpr std::pair<Opcode, Activation> kActivations[] = {
      {Opcode::kGelu, Activation::kGelu},       {Opcode::kGeluTanh, Activation::kGeluTanh},
      {Opcode::kSilu, Activation::kSilu},       {Opcode::kHardSwish, Activation::kHardSwish},
      {Opcode::kSigmoid, Activation::kSigmoid}, {Opcode::kTanh, Activation::kTanh}};
  for (const auto& [candidate, activation] : kActivations) {
    if (candidate == opcode) return activation;
  }
  return Activation::kNone;
}

// Follows the sum through the program, one instruction at a time.
class Matcher {
 public:
  Matcher(const Problem& problem, ScalarProgram program) : problem_(problem), program_(program) {}

  std::optional<StandardEpilogue> Match() {
    int sum = -1;
    for (int i = 0; i < static_cast<int>(program_.size()); ++i) {
      const Instruction& instruction = program_[i];
      if (!IsNarrowFloat(instruction.type)) return std::nullopt;
      if (instruction.opcode == Opcode::kInput && instruction.immediate == 0 && sum < 0) {
        sum = i;
      } else if (Leaf(i) == nullptr) {
        if (!Absorb(instruction, sum)) return std::nullopt;
        sum = i;
      }
    }
    if (sum != static_cast<int>(program_.size()) - 1) return std::nullopt;
    return form_;
  }

 private:
  // The constant or epilogue operand that a register holds, seen through widening casts.
  const Instruction* Leaf(int index) const {
    const Instruction* instruction = &program_[index];
    while (instruction->opcode == Opcode::kCast && instruction->type == DType::kFloat32) {
      instruction = &program_[instruction->operands[0]];
    }
    const bool operand = instruction->opcode == Opcode::kInput && instruction->immediate != 0;
    return operand || instruction->opcode == Opcode::kConstant ? instruction : nullptr;
  }

  bool Absorb(const Instruction& instruction, int sum) {
    const int count = OperandCount(instruction.opcode);
    if (count == 1 && instruction.operands[0] == sum) {
      // Rounding is the store's job, so a narrowing cast fits only at the end.
      if (instruction.opcode == Opcode::kCast) {
        return instruction.type == DType::kFloat32 || &instruction == &program_.back();
      }
      if (form_.activation != Activation::kNone) return false;
      form_.activation = ActivationOf(instruction.opcode);
      return form_.activation != Activation::kNone;
    }
    if (count != 2 || (instruction.operands[0] != sum && instruction.operands[1] != sum)) {
      return false;
    }
    const Instruction* other = Leaf(instruction.operands[instruction.operands[0] == sum ? 1 : 0]);
    if (other == nullptr) return false;
    if (other->opcode == Opcode::kConstant) {
      return AbsorbConstant(instruction.opcode, static_cast<float>(other->constant().real));
    }
    return instruction.opcode == Opcode::kAdd &&
           AbsorbAddend(static_cast<int>(other->immediate) - 1 + kFirstEpilogueOperand);
  }

  bool AbsorbConstant(Opcode opcode, float value) {
    if (std::isnan(value)) return false;
    const bool plain = form_.activation == Activation::kNone;
    if (opcode == Opcode::kMul && plain && form_.bias < 0 && form_.residual < 0) {
      form_.scale *= value;
      return true;
    }
    if (!plain && (form_.activation != Activation::kClamp || form_.residual_after_activation)) {
      return false;
    }
    form_.activation = Activation::kClamp;
    if (opcode == Opcode::kMax) {
      form_.low = std::fmax(form_.low, value);
      form_.high = std::fmax(form_.high, value);
    } else {
      form_.low = std::fmin(form_.low, value);
      form_.high = std::fmin(form_.high, value);
    }
    return opcode == Opcode::kMax || opcode == Opcode::kMin;
  }

  bool AbsorbAddend(int input) {
    const TensorDesc& addend = problem_.input(input);
    const int64_t columns = problem_.output().shape.back();
    if ((addend.rank() == 0 ? 1 : addend.shape.back()) != columns) return false;
    const bool activated = form_.activation != Activation::kNone;
    if (addend.elements() == columns && form_.bias < 0 && !activated) {
      form_.bias = input;
      return true;
    }
    if (form_.residual >= 0) return false;
    form_.residual = input;
    form_.residual_after_activation = activated;
    return true;
  }

  const Problem& problem_;
  ScalarProgram program_;
  StandardEpilogue form_;
};

}  // namespace

std::optional<StandardEpilogue> MatchStandardEpilogue(const Problem& problem) {
  if (!IsNarrowFloat(problem.input(0).type)) return std::nullopt;
  const ScalarProgram program = *EpilogueOf(problem.op());
  if (program.empty()) return StandardEpilogue();
  return Matcher(problem, program).Match();
}

}  // namespace tiercel
