#include "lite/plan/kernel_memo.h"

#include <algorithm>

namespace tiercel::lite {
namespace {

constexpr size_t kEntries = 8;

// False for the operators that are not kept.
bool AreSame(const Op& a, const Op& b) {
  if (const auto* map = std::get_if<MapOp>(&a)) {
    const auto* other = std::get_if<MapOp>(&b);
    return other != nullptr && std::ranges::equal(map->program, other->program);
  }
  if (const auto* norm = std::get_if<NormOp>(&a)) {
    const auto* other = std::get_if<NormOp>(&b);
    return other != nullptr && norm->axis == other->axis && norm->epsilon == other->epsilon &&
           norm->center == other->center;
  }
  const auto* x = std::get_if<AttentionOp>(&a);
  const auto* y = std::get_if<AttentionOp>(&b);
  return x != nullptr && y != nullptr && x->scale == y->scale && x->causal == y->causal;
}

bool IsConstant(const Operand& x) { return static_cast<bool>(x.constant); }
bool IsUsedAsItLies(const Operand& x) { return !x.needs_copy && !x.unused; }

const Operand& OperandAt(const Problem& problem, int index) {
  return index == 0 ? problem.outputs()[0] : problem.inputs()[index - 1];
}

}  // namespace

bool KernelMemo::Entry::Matches(const Problem& problem) const {
  if (operands.size() != problem.input_count() + 1 || precision != problem.precision() ||
      !AreSame(op, problem.op())) {
    return false;
  }
  for (int i = 0; i < operands.size(); ++i) {
    const Operand& x = OperandAt(problem, i);
    const Layout& kept = operands[i];
    if (!IsUsedAsItLies(x) || IsConstant(x) != kept.is_constant || x.alignment != kept.alignment ||
        x.desc != kept.desc) {
      return false;
    }
  }
  return true;
}

const Choice* KernelMemo::Find(const Problem& problem) const {
  const Entry* found =
      std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.Matches(problem); });
  return found != entries_.end() ? &found->choice : nullptr;
}

Status KernelMemo::Keep(const Problem& problem, const Choice& choice) {
  if (!AreSame(problem.op(), problem.op()) ||
      problem.input_count() >= decltype(Entry::operands)::capacity() ||
      !std::ranges::all_of(problem.inputs(), IsUsedAsItLies) ||
      !IsUsedAsItLies(problem.outputs()[0]) ||
      (!choice.prepared.suits_any_constants && std::ranges::any_of(problem.inputs(), IsConstant))) {
    return {};
  }
  if (entries_.size() < kEntries) {
    next_ = entries_.size();
    TIERCEL_TRY(entries_.Resize(next_ + 1));
  }
  Entry& entry = entries_[next_++ % kEntries];
  entry.op = problem.op();
  entry.precision = problem.precision();
  entry.operands.clear();
  for (int i = 0; i <= problem.input_count(); ++i) {
    const Operand& x = OperandAt(problem, i);
    entry.operands.push_back({x.desc, x.alignment, IsConstant(x)});
  }
  entry.choice.algorithm = choice.algorithm;
  entry.choice.prepared.kernel = choice.prepared.kernel;
  entry.choice.prepared.workspace_bytes = choice.prepared.workspace_bytes;
  return {};
}

}  // namespace tiercel::lite
