#include "dnn/core/step_program.h"

#include <algorithm>

#include "dnn/core/elements.h"

namespace tiercel {
namespace {

using enum Opcode;

double ValueOf(Scalar scalar, DType type) { return CastScalar(scalar, type, DType::kFloat64).real; }

bool IsExactCast(DType from, DType to) {
  if (to == DType::kFloat32) return IsByte(from) || (IsFloat(from) && from != DType::kFloat64);
  return to == DType::kInt32 && IsByte(from);
}

bool IsCommutative(Opcode opcode) {
  return opcode == kAdd || opcode == kMul || opcode == kMin || opcode == kMax;
}

}  // namespace

StepProgram StepProgram::Of(const Problem& problem) {
  const ScalarProgram* epilogue = EpilogueOf(problem.op());
  if (epilogue != nullptr) return {problem, *epilogue, true};
  return {problem, problem.op<MapOp>().program, false};
}

std::optional<Term> StepProgram::TermAt(int index) const {
  const Instruction* at = &code[index];
  while (at->opcode == kCast && IsExactCast(code[at->operands[0]].type, at->type)) {
    at = &code[at->operands[0]];
  }
  if (at->opcode == kConstant) return Term{ValueOf(at->constant(), at->type)};
  if (at->opcode != kInput || (is_epilogue && at->immediate == 0)) return std::nullopt;
  const int skipped = is_epilogue ? kFirstEpilogueOperand - 1 : 0;
  return Term{.operand = static_cast<int>(at->immediate) + skipped};
}

bool StepProgram::IsUniform(const Term& term) const {
  return term.operand < 0 || problem.input(term.operand).elements() == 1;
}

std::optional<double> StepProgram::KnownValue(const Term& term) const {
  if (term.operand < 0) return term.number;
  const Constant& constant = problem.inputs()[term.operand].constant;
  if (!IsUniform(term) || constant.data == nullptr) return std::nullopt;
  return ValueOf(LoadScalar(constant.data, constant.type, 0), constant.type);
}

std::optional<LinearQuantization> StepProgram::QuantizationAt(int index) const {
  const Instruction& instruction = code[index];
  if (instruction.opcode != kQuantize && instruction.opcode != kDequantize) return std::nullopt;
  const auto uniform = [&](int at) {
    const std::optional<Term> term = TermAt(at);
    return term && IsUniform(*term) ? term : std::nullopt;
  };
  const std::optional<Term> scale = uniform(instruction.operands[1]);
  const std::optional<Term> zero = uniform(instruction.operands[2]);
  if (!scale || !zero) return std::nullopt;
  const int source = instruction.operands[0];
  const Instruction& before = code[source];
  if (instruction.opcode == kDequantize) {
    return LinearQuantization{source, before.type, *scale, *zero};
  }
  const bool unscaled = scale->operand < 0 && scale->number == 1;
  const int sides = !unscaled ? 0 : before.opcode == kMul ? 2 : before.opcode == kDiv ? 1 : 0;
  for (int side = 0; side < sides; ++side) {
    if (const std::optional<Term> outer = uniform(before.operands[1 - side])) {
      return LinearQuantization{before.operands[side], instruction.type, *outer, *zero,
                                before.opcode == kMul};
    }
  }
  return LinearQuantization{source, instruction.type, *scale, *zero, unscaled};
}

StageReader::StageReader(const StepProgram& program) : program_(&program) {
  const auto is_first = [](const Instruction& i) { return i.opcode == kInput && i.immediate == 0; };
  if (std::ranges::count_if(program.code, is_first) != 1) return;
  position_ = static_cast<int>(std::ranges::find_if(program.code, is_first) - program.code.begin());
  next_ = ReadNext();
}

const Stage* StageReader::Peek(Opcode opcode, Stage::Form form) const {
  return next_ && next_->opcode == opcode && next_->form == form ? &*next_ : nullptr;
}

void StageReader::Advance() {
  if (!next_) return;
  position_ = next_->end;
  next_ = ReadNext();
}

std::optional<Stage> StageReader::Take(Opcode opcode) {
  if (Peek(opcode) == nullptr) return std::nullopt;
  const std::optional<Stage> taken = next_;
  Advance();
  return taken;
}

int StageReader::OnlyUserOf(int index) const {
  int user = -1;
  int64_t uses = 0;
  for (int i = index + 1; i < std::ssize(program_->code); ++i) {
    const Instruction& other = program_->code[i];
    const auto count =
        std::count(other.operands, other.operands + OperandCount(other.opcode), index);
    if (count > 0) user = i;
    uses += count;
  }
  return uses == 1 ? user : -1;
}

std::optional<Stage> StageReader::ReadNext() const {
  const int user = OnlyUserOf(position_);
  if (user < 0) return std::nullopt;
  const Instruction& instruction = program_->code[user];
  const int count = OperandCount(instruction.opcode);
  // A scaling may be part of the Quantize after it.
  for (const int end : {user, count == 2 ? OnlyUserOf(user) : -1}) {
    const auto found = end >= 0 ? program_->QuantizationAt(end) : std::nullopt;
    if (found && found->source == position_) {
      const Instruction& last = program_->code[end];
      return Stage{.opcode = last.opcode, .type = last.type, .end = end, .quantization = *found};
    }
  }
  Stage stage = {.opcode = instruction.opcode, .type = instruction.type, .end = user};
  if (count == 1) return stage;
  const bool first = instruction.operands[0] == position_;
  if (count != 2 || (!first && !IsCommutative(instruction.opcode)) ||
      !ReadOperand(instruction.operands[first ? 1 : 0], stage)) {
    return std::nullopt;
  }
  return stage;
}

bool StageReader::ReadOperand(int index, Stage& stage) const {
  const Instruction& instruction = program_->code[index];
  if (const std::optional<LinearQuantization> quantization = program_->QuantizationAt(index);
      quantization && instruction.opcode == kDequantize) {
    stage.form = Stage::Form::kDequantized;
    stage.quantization = *quantization;
    index = quantization->source;
  } else if (instruction.opcode == kMul) {
    const std::optional<Term> factor = program_->TermAt(instruction.operands[1]);
    if (!factor) return false;
    stage.form = Stage::Form::kProduct;
    stage.factor = *factor;
    index = instruction.operands[0];
  }
  const std::optional<Term> term = program_->TermAt(index);
  stage.term = term.value_or(Term());
  return term.has_value();
}

}  // namespace tiercel
