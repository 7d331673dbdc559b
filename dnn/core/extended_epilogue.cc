#include "dnn/core/extended_epilogue.h"

#include <algorithm>
#include <cmath>

#include "dnn/core/step_program.h"

namespace tiercel {
namespace {

using enum Opcode;

// Three instructions that make an activation of register `x`.
struct Spelling {
  ParametricActivation activation;
  float slope;
  int x;
  int inner[2];
};

std::optional<double> NumberAt(const StepProgram& program, int index) {
  const std::optional<Term> term = program.TermAt(index);
  return term && term->operand < 0 ? std::optional(term->number) : std::nullopt;
}

// The finite number by which register `product` multiplies register `x`.
std::optional<float> FactorOf(const StepProgram& program, int product, int x) {
  const auto& [opcode, type, operands, immediate] = program.code[product];
  if (opcode != kMul || (operands[0] != x && operands[1] != x)) return std::nullopt;
  const auto factor =
      static_cast<float>(NumberAt(program, operands[operands[0] == x]).value_or(NAN));
  return std::isfinite(factor) ? std::optional(factor) : std::nullopt;
}

std::optional<Spelling> SpellingThatEndsAt(const StepProgram& program, int end) {
  const uint8_t* operands = program.code[end].operands;
  if (program.code[end].opcode == kSelect) {
    const Instruction& test = program.code[operands[0]];
    const int x = operands[2];
    const std::optional<float> slope = FactorOf(program, operands[1], x);
    if (slope && test.opcode == kLess && test.operands[0] == x &&
        NumberAt(program, test.operands[1]) == 0) {
      return Spelling{ParametricActivation::kLeakyRelu, *slope, x, {operands[0], operands[1]}};
    }
  }
  for (int side = 0; side < 2 && program.code[end].opcode == kMul; ++side) {
    const Instruction& gate = program.code[operands[side]];
    if (gate.opcode != kSigmoid) continue;
    const int x = operands[1 - side];
    const float slope = FactorOf(program, gate.operands[0], x).value_or(0);
    if (slope > 0) {
      return Spelling{ParametricActivation::kSwish, slope, x, {operands[side], gate.operands[0]}};
    }
  }
  return std::nullopt;
}

bool IsRead(ScalarProgram code, int index) {
  return std::ranges::any_of(code, [&](const Instruction& each) {
    return std::count(each.operands, each.operands + OperandCount(each.opcode), index) > 0;
  });
}

// Has the standard matcher read the program with a one-instruction activation in its place.
std::optional<ExtendedEpilogue> MatchAround(const Problem& problem, const Spelling& spelling,
                                            int end) {
  const ScalarProgram original = *EpilogueOf(problem.op());
  Instruction copy[kMaxProgramLength];
  const std::span<Instruction> code(copy, std::ranges::copy(original, copy).out);
  code[end] = {kSilu, code[end].type, {static_cast<uint8_t>(spelling.x)}};
  for (const int inner : spelling.inner) {
    if (IsRead(code, inner)) return std::nullopt;
    code[inner] = Instruction::Constant(code[inner].type, {});
  }
  Op op = problem.op();
  *EpilogueOf(op) = code;
  std::optional<StandardEpilogue> standard = MatchStandardEpilogue(
      Problem(problem.context(), op, problem.precision(), problem.inputs(), problem.outputs()));
  // A spelling that nothing reads is not the activation that was found.
  const bool is_only = std::ranges::count(code, kSilu, &Instruction::opcode) == 1;
  if (!standard || standard->activation != Activation::kSilu || !is_only) return std::nullopt;
  standard->activation = Activation::kNone;
  return ExtendedEpilogue{*standard, spelling.activation, spelling.slope};
}

}  // namespace

std::optional<ExtendedEpilogue> MatchExtendedEpilogue(const Problem& problem) {
  if (const std::optional<StandardEpilogue> standard = MatchStandardEpilogue(problem)) {
    return ExtendedEpilogue{*standard};
  }
  const StepProgram program = StepProgram::Of(problem);
  for (int end = 0; end < std::ssize(program.code); ++end) {
    if (const std::optional<Spelling> spelling = SpellingThatEndsAt(program, end)) {
      return MatchAround(problem, *spelling, end);
    }
  }
  return std::nullopt;
}

}  // namespace tiercel
