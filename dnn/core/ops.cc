#include "dnn/core/ops.h"

#include <utility>

namespace tiercel {
namespace {

struct OpFacts {
  uint16_t id;
  const char* name;
  Operands operands;
  void (*make)(Op&);
};

template <class>
struct FactsTable;

template <class... Ops>
struct FactsTable<std::variant<Ops...>> {
  // Indexed by Op::index().
  static constexpr OpFacts kRows[] = {
      {Ops::kId, Ops::kName, Ops::kOperands, [](Op& op) { op = Ops{}; }}...};
};

const OpFacts& FactsOf(const Op& op) { return FactsTable<Op>::kRows[op.index()]; }

}  // namespace

uint16_t IdOf(const Op& op) { return FactsOf(op).id; }
const char* NameOf(const Op& op) { return FactsOf(op).name; }
Operands OperandsOf(const Op& op) { return FactsOf(op).operands; }

bool MakeOp(uint16_t id, Op& op) {
  for (const OpFacts& facts : FactsTable<Op>::kRows) {
    if (facts.id != id) continue;
    facts.make(op);
    return true;
  }
  return false;
}

ScalarProgram* EpilogueOf(Op& op) {
  return std::visit(
      [](auto& parameters) -> ScalarProgram* {
        if constexpr (requires { parameters.epilogue; }) return &parameters.epilogue;
        return nullptr;
      },
      op);
}

const ScalarProgram* EpilogueOf(const Op& op) { return EpilogueOf(const_cast<Op&>(op)); }

}  // namespace tiercel
