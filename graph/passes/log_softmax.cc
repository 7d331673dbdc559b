#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

struct RowReduction {
  Value* x;
  int axis;
};

// A reduction of that kind along one axis, which it keeps.
std::optional<RowReduction> MatchRowReduction(const Value* value, ReduceKind kind) {
  const Node* reduce = MadeBy<ReduceOp>(value);
  if (reduce == nullptr || !value->has_rank()) return std::nullopt;
  const ReduceOp& op = *reduce->As<ReduceOp>();
  if (op.kind != kind || !op.keep_dims) return std::nullopt;
  const auto axes = AxesOf(reduce->input(1), value->rank());
  if (!axes || axes->size() != 1) return std::nullopt;
  return RowReduction{reduce->input(0), static_cast<int>(axes->front())};
}

}  // namespace

bool RecognizeLogSoftmax(Rewriter& r, Node& node) {
  if (PrimitiveOpcode(node) != Opcode::kSub) return false;
  const Node* shift = Primitive(node.input(0), Opcode::kSub);
  const Node* logarithm = Primitive(node.input(1), Opcode::kLog);
  // Rounding to 8 bits between the steps is a part of the result.
  if (shift == nullptr || logarithm == nullptr || IsNarrow(node.output()->type())) return false;
  const auto top = MatchRowReduction(shift->input(1), ReduceKind::kMax);
  const auto sum = MatchRowReduction(logarithm->input(0), ReduceKind::kSum);
  if (!top || !sum || top->axis != sum->axis || top->x != shift->input(0)) return false;
  const Node* powers = Primitive(sum->x, Opcode::kExp);
  return powers != nullptr && powers->input(0) == shift->output() &&
         r.Replace(node, r.Add(SoftmaxOp{top->axis, true}, {top->x}));
}

}  // namespace tiercel::graph
