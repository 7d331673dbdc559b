#include "dnn/core/epilogue.h"

#include <cmath>

#include "dnn/core/step_program.h"

namespace tiercel {
namespace {

bool IsNarrowFloat(DType type) { return IsFloat(type) && type != DType::kFloat64; }

bool AbsorbNumber(Opcode opcode, float value, StandardEpilogue& form) {
  if (std::isnan(value)) return false;
  const bool plain = form.activation == Activation::kNone;
  if (opcode == Opcode::kMul && plain && form.bias < 0 && form.residual < 0) {
    form.scale *= value;
    return true;
  }
  if (!plain && (form.activation != Activation::kClamp || form.residual_after_activation)) {
    return false;
  }
  form.activation = Activation::kClamp;
  if (opcode == Opcode::kMax) {
    form.low = std::fmax(form.low, value);
    form.high = std::fmax(form.high, value);
  } else {
    form.low = std::fmin(form.low, value);
    form.high = std::fmin(form.high, value);
  }
  return opcode == Opcode::kMax || opcode == Opcode::kMin;
}

bool AbsorbAddend(const Problem& problem, int input, StandardEpilogue& form) {
  const TensorDesc& addend = problem.input(input);
  const int64_t columns = problem.output().shape.back();
  if (!IsNarrowFloat(addend.type) || (addend.rank() == 0 ? 1 : addend.shape.back()) != columns) {
    return false;
  }
  const bool activated = form.activation != Activation::kNone;
  if (addend.elements() == columns && problem.IsConstant(input) && form.bias < 0 && !activated) {
    form.bias = input;
    return true;
  }
  if (form.residual >= 0) return false;
  form.residual = input;
  form.residual_after_activation = activated;
  return true;
}

bool Absorb(const StepProgram& program, const Stage& stage, StandardEpilogue& form) {
  if (!IsNarrowFloat(stage.type) || stage.form != Stage::Form::kPlain) return false;
  // Rounding is the store's job, so a narrowing cast fits only at the end.
  if (stage.opcode == Opcode::kCast) {
    return stage.type == DType::kFloat32 || stage.end + 1 == std::ssize(program.code);
  }
  if (OperandCount(stage.opcode) != 2) {
    if (form.activation != Activation::kNone) return false;
    form.activation = ActivationOf(stage.opcode);
    return form.activation != Activation::kNone;
  }
  if (stage.term.operand < 0) {
    return AbsorbNumber(stage.opcode, static_cast<float>(stage.term.number), form);
  }
  return stage.opcode == Opcode::kAdd && AbsorbAddend(program.problem, stage.term.operand, form);
}

}  // namespace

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

std::optional<StandardEpilogue> MatchStandardEpilogue(const Problem& problem) {
  if (!IsNarrowFloat(problem.input(0).type)) return std::nullopt;
  const StepProgram program = StepProgram::Of(problem);
  StandardEpilogue form;
  for (StageReader stages(program); !stages.done(); stages.Advance()) {
    if (stages.Peek() == nullptr || !Absorb(program, *stages.Peek(), form)) return std::nullopt;
  }
  return form;
}

}  // namespace tiercel
