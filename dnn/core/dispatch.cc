#include "dnn/core/dispatch.h"

#include <algorithm>
#include <cstring>

#include "dnn/core/groups.h"

namespace tiercel {
namespace {

// The operators with kernels have few operands; those with many are carried out by the planner.
constexpr size_t kMaxKernelOperands = kMaxProgramInputs + 4;

template <class Visit>
void ForEachOperandList(std::span<Problem> problems, Visit visit) {
  for (const Problem& problem : problems) {
    visit(problem.inputs());
    visit(problem.outputs());
  }
}

Prepared UndoUnlessPrepared(std::span<Problem> problems, FunctionRef<Prepared()> prepare) {
  // Raw bytes, because constructing this many Operands would cost more than most algorithms do.
  std::byte saved[kMaxGroupSize * kMaxKernelOperands * sizeof(Operand)];
  size_t used = 0;
  ForEachOperandList(problems, [&](std::span<Operand> list) { used += list.size_bytes(); });
  if (used > sizeof(saved)) return Decline("too many operands");
  used = 0;
  ForEachOperandList(problems, [&](std::span<Operand> list) {
    used = std::ranges::copy(std::as_bytes(list), saved + used).out - saved;
  });
  Prepared prepared = prepare();
  if (prepared.kernel != nullptr) return prepared;
  used = 0;
  ForEachOperandList(problems, [&](std::span<Operand> list) {
    std::copy_n(saved + used, list.size_bytes(), std::as_writable_bytes(list).data());
    used += list.size_bytes();
  });
  return prepared;
}

bool HasRareType(const Problem& problem) {
  const auto rare = [](DType type) { return IsNarrow(type) || IsOpaque(type); };
  const auto rare_operand = [&](const Operand& operand) { return rare(operand.desc.type); };
  const auto* map = std::get_if<MapOp>(&problem.op());
  const ScalarProgram* program = map != nullptr ? &map->program : EpilogueOf(problem.op());
  return std::ranges::any_of(problem.inputs(), rare_operand) ||
         std::ranges::any_of(problem.outputs(), rare_operand) ||
         (program != nullptr && std::ranges::any_of(*program, rare, &Instruction::type));
}

template <class Entry, class Subject, class Applies>
Choice FirstAccepting(std::span<const Entry> algorithms, Subject& subject, Applies applies) {
  Choice choice = {Decline("this operator")};
  for (const Entry& algorithm : algorithms) {
    if (!applies(algorithm)) continue;
    choice = {TryAlgorithm(algorithm, subject), algorithm.name};
    if (choice.prepared.declined == nullptr) break;
  }
  return choice;
}

}  // namespace

Prepared TryAlgorithm(const Algorithm& algorithm, Problem& problem) {
  return UndoUnlessPrepared({&problem, 1}, [&] {
    const bool takes_gaps = (algorithm.takes & kOutputGaps) != 0 || algorithm.op_id == MapOp::kId ||
                            OperandsOf(problem.op()).in_place;
    if (!takes_gaps && !problem.output().IsDense()) problem.RequireOutput(0, problem.output().type);
    return algorithm.prepare(problem);
  });
}

Prepared TryAlgorithm(const GroupAlgorithm& algorithm, std::span<Problem> members) {
  return UndoUnlessPrepared(members, [&] { return algorithm.prepare(members); });
}

Choice Dispatch(std::span<const Algorithm> algorithms, Problem& problem) {
  const uint16_t id = IdOf(problem.op());
  const bool open_to_all = problem.context().device == nullptr || !HasRareType(problem);
  return FirstAccepting(algorithms, problem, [&](const Algorithm& a) {
    return a.op_id == id && (open_to_all || (a.takes & kNarrowTypes) != 0);
  });
}

Choice Dispatch(std::span<const GroupAlgorithm> algorithms, GroupKind kind,
                std::span<Problem> members) {
  // The algorithms for these check the 8-bit type themselves.
  const bool quantizes = kind == GroupKind::kQuantizedResult || kind == GroupKind::kQuantizedCopy;
  if (std::ranges::any_of(members.first(members.size() - (quantizes ? 1 : 0)), HasRareType))
    return {Decline("these types")};
  return FirstAccepting(algorithms, members,
                        [kind](const GroupAlgorithm& a) { return a.kind == kind; });
}

}  // namespace tiercel
