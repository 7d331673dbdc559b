// Learning equalities, by binding an atom to a polynomial that does not contain it.

#include <algorithm>

#include "graph/ir/symbols.h"

namespace tiercel::graph {
namespace {

// Whether `matches` holds for an atom of `dim`, at any depth.
bool AnyAtom(const Symbols& symbols, const Dim& dim, const auto& matches) {
  for (const Dim::Term& term : dim.terms()) {
    for (const AtomId id : term.atoms) {
      if (matches(id)) return true;
      for (const Dim& operand : symbols.atom(id).operands) {
        if (AnyAtom(symbols, operand, matches)) return true;
      }
    }
  }
  return false;
}

}  // namespace

bool Symbols::Mentions(const Dim& dim, Scope scope) const {
  return AnyAtom(*this, dim, [&](AtomId id) { return atom(id).scope == scope; });
}

bool Symbols::Bind(AtomId id, const Dim& value, Scope scope) {
  if (atom(id).scope != scope || value.unknown() || entries_[id].binding) return false;
  if (AnyAtom(*this, value, [&](AtomId other) { return other == id; })) return false;
  if (atom(id).kind == Kind::kInput && !value.number()) {
    const std::optional<AtomId> other = value.atom();
    if (!other || atom(*other).kind != Kind::kInput) return false;
  }
  entries_[id].binding = value;
  ++epoch_;
  return true;
}

bool Symbols::RequireEqual(const Dim& a, const Dim& b, Scope scope) {
  const Dim x = Resolve(a);
  const Dim y = Resolve(b);
  if (x == y) return true;
  if (ProveDifferent(x, y)) return false;
  // What was broadcast to one of the two is, in effect, broadcast against the other.
  for (const auto& [joined, other] : {std::pair(x, y), std::pair(y, x)}) {
    const std::optional<AtomId> id = joined.atom();
    if (!id || atom(*id).kind != Kind::kBroadcast) continue;
    const int64_t before = epoch_;
    for (const Dim& part : std::vector(atom(*id).operands)) {
      LearnFromBroadcast(Resolve(part), Resolve(other), scope);
      LearnFromBroadcast(Resolve(other), Resolve(part), scope);
    }
    if (epoch_ != before) return RequireEqual(x, y, scope);
  }
  // The newest atom goes, so that sizes are told in terms of what comes first.
  const Dim difference = x - y;
  for (size_t i = difference.terms().size(); i-- > 0;) {
    const Dim::Term& term = difference.terms()[i];
    if (term.atoms.size() != 1) continue;
    const Dim rest = Dim::Of(term.atoms[0]) * term.coefficient - difference;
    const std::optional<Dim> value = DivideExactly(rest, term.coefficient);
    if (value && Bind(term.atoms[0], *value, scope)) break;
  }
  return true;
}

void Symbols::LearnFromBroadcast(const Dim& a, const Dim& b, Scope scope) {
  // Two caches of one declared length, each with the new tokens added, differ by just those two.
  const Dim difference = a - b;
  if (const std::span<const Dim::Term> terms = difference.terms(); terms.size() == 2) {
    const AtomId older = terms[0].atoms[0];
    const AtomId newer = terms[1].atoms[0];
    if (difference == Dim::Of(newer) - Dim::Of(older) && !atom(newer).name.empty() &&
        atom(newer).name == atom(older).name) {
      Bind(newer, Dim::Of(older), scope);
      return;
    }
  }
  const std::optional<AtomId> id = a.atom();
  if (!id) return;
  if (const Atom& first = atom(*id); first.kind == Kind::kMin) {
    // min(b, limit), as when a table of positions is cut to a sequence's length. Were b over the
    // limit, the two would differ and neither would be 1.
    for (const int k : {0, 1}) {
      if (first.operands[k] == b && ProveLessEqual(2, first.operands[1 - k])) Bind(*id, b, scope);
    }
  }
}

std::optional<Dim> Symbols::Broadcast(const Dim& a, const Dim& b, Scope scope) {
  LearnFromBroadcast(Resolve(a), Resolve(b), scope);
  LearnFromBroadcast(Resolve(b), Resolve(a), scope);
  if (ProveDifferent(Resolve(a), 1) && ProveDifferent(Resolve(b), 1) &&
      !RequireEqual(a, b, scope)) {
    return std::nullopt;
  }
  return JoinSizes(Resolve(a), Resolve(b));
}

Dim Symbols::ResolveAtom(AtomId id) {
  if (entries_[id].resolved_epoch == epoch_) return entries_[id].resolved;
  // Set first, in case rebuilding an atom leads back to this one.
  Dim result = Dim::Of(id);
  entries_[id].resolved = result;
  entries_[id].resolved_epoch = epoch_;

  const Kind kind = atom(id).kind;
  std::vector<Dim> operands = atom(id).operands;
  for (Dim& operand : operands) operand = Resolve(operand);
  if (const std::optional<Dim> binding = entries_[id].binding) {
    result = Resolve(*binding);
  } else if (operands != atom(id).operands) {
    result = operands[0];
    for (const Dim& operand : std::span(operands).subspan(1)) {
      result = kind == Kind::kFloorDiv ? FloorDiv(result, operand)
               : kind == Kind::kMin    ? Min(result, operand)
               : kind == Kind::kMax    ? Max(result, operand)
                                       : JoinSizes(result, operand);
    }
  }
  if (!result.unknown()) entries_[id].resolved = result;
  return entries_[id].resolved;
}

Dim Symbols::Resolve(const Dim& dim) {
  if (epoch_ == 0 || dim.terms().empty()) return dim;
  if (const std::optional<AtomId> id = dim.atom()) return ResolveAtom(*id);
  Dim sum = dim.offset();
  for (const Dim::Term& term : dim.terms()) {
    Dim product = term.coefficient;
    for (const AtomId id : term.atoms) product = product * ResolveAtom(id);
    sum = sum + product;
  }
  return sum.unknown() ? dim : sum;
}

}  // namespace tiercel::graph
