#include "graph/ir/symbols.h"

#include <algorithm>
#include <numeric>

namespace tiercel::graph {
namespace {

using Range = Symbols::Range;

// Bounds the cost of walking an atom, which may mention the one below it more than once.
constexpr int kMaxDepth = 6;
// How many Min and Max atoms a proof may open. A slice's length nests three.
constexpr int kProofBudget = 3;

int64_t Saturate(__int128 wide) {
  return static_cast<int64_t>(std::clamp<__int128>(wide, INT64_MIN, INT64_MAX));
}

Range Add(Range a, Range b) {
  const bool no_low = a.low == INT64_MIN || b.low == INT64_MIN;
  const bool no_high = a.high == INT64_MAX || b.high == INT64_MAX;
  return {no_low ? INT64_MIN : Saturate(__int128{a.low} + b.low),
          no_high ? INT64_MAX : Saturate(__int128{a.high} + b.high)};
}

Range Multiply(Range a, Range b) {
  // Widened, so that no bound times -1 is still no bound.
  const auto wide = [](int64_t end) { return __int128{end} + (end == INT64_MAX ? 1 : 0); };
  const auto [low, high] = std::minmax({wide(a.low) * wide(b.low), wide(a.low) * wide(b.high),
                                        wide(a.high) * wide(b.low), wide(a.high) * wide(b.high)});
  return {Saturate(low), Saturate(high)};
}

// For a positive divisor.
int64_t DivideDown(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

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

Dim Symbols::Append(Atom atom) {
  entries_.emplace_back().atom = std::move(atom);
  return Dim::Of(static_cast<AtomId>(entries_.size()) - 1);
}

Dim Symbols::NewInput(std::string name) {
  return Append(
      {.kind = Kind::kInput, .operands = {}, .name = std::move(name), .range = {0, kMaxElements}});
}

Dim Symbols::NewSize(Scope scope) {
  return Append({.operands = {}, .name = {}, .scope = scope, .range = {0, kMaxElements}});
}

Dim Symbols::NewInteger(Scope scope) {
  return Append({.operands = {}, .name = {}, .scope = scope, .range = {}});
}

Dim Symbols::Intern(Kind kind, std::vector<Dim> operands, Range range) {
  if (kind != Kind::kFloorDiv) std::sort(operands.begin(), operands.end());
  int depth = 1;
  for (const Dim& operand : operands) {
    if (operand.unknown()) return operand;
    for (const Dim::Term& term : operand.terms()) {
      for (const AtomId id : term.atoms) depth = std::max(depth, atom(id).depth + 1);
    }
  }
  if (depth > kMaxDepth) return Dim::Unknown();
  if (range.low == range.high) return range.low;
  const auto [entry, added] =
      interned_.try_emplace({kind, operands}, static_cast<AtomId>(entries_.size()));
  if (!added)
    return entries_[entry->second].binding ? ResolveAtom(entry->second) : Dim::Of(entry->second);
  return Append(
      {.kind = kind, .operands = std::move(operands), .name = {}, .range = range, .depth = depth});
}

Dim Symbols::FloorDiv(const Dim& a, const Dim& b) {
  if (a.unknown() || b.unknown()) return Dim::Unknown();
  if (b == 0) return 0;
  if (const std::optional<Dim> exact = DivideExactly(a, b)) return *exact;
  if (!b.number()) {
    const Range range = RangeOf(a);
    const bool natural = range.low >= 0 && RangeOf(b).low >= 0;
    return Intern(Kind::kFloorDiv, {a, b}, natural ? Range{0, range.high} : Range{});
  }
  int64_t divisor = b.offset();
  if (divisor < 0) return FloorDiv(Dim(0) - a, Dim(0) - b);

  // Whole multiples of the divisor move out, so that equal quotients look alike.
  std::vector<Dim::Term> whole;
  std::vector<Dim::Term> rest;
  int64_t common = divisor;
  for (const Dim::Term& term : a.terms()) {
    const bool multiple = term.coefficient % divisor == 0;
    if (multiple) whole.push_back({term.atoms, term.coefficient / divisor});
    if (!multiple) rest.push_back(term);
    common = std::gcd(common, term.coefficient % divisor);
  }
  Dim outside = Dim::Sum(std::move(whole)) + DivideDown(a.offset(), divisor);
  if (rest.empty()) return outside;
  for (Dim::Term& term : rest) term.coefficient /= common;
  const int64_t remainder = a.offset() % divisor;
  const int64_t offset = (remainder < 0 ? remainder + divisor : remainder) / common;
  divisor /= common;
  const Dim variable = Dim::Sum(std::move(rest));

  // floor((floor(x / c) + k) / d) is floor((x + k c) / (c d)), which keeps strided layers shallow.
  if (const auto id = variable.atom(); id && atom(*id).kind == Kind::kFloorDiv) {
    const std::vector<Dim> inner = atom(*id).operands;
    if (inner[1].number()) {
      return outside + FloorDiv(inner[0] + inner[1] * offset, inner[1] * divisor);
    }
  }
  Range range = RangeOf(variable + offset);
  if (range.low != INT64_MIN) range.low = DivideDown(range.low, divisor);
  if (range.high != INT64_MAX) range.high = DivideDown(range.high, divisor);
  return outside + Intern(Kind::kFloorDiv, {variable + offset, divisor}, range);
}

Dim Symbols::Min(const Dim& a, const Dim& b) {
  if (ProveLessEqual(a, b)) return a;
  if (ProveLessEqual(b, a)) return b;
  const Range x = RangeOf(a);
  const Range y = RangeOf(b);
  return Intern(Kind::kMin, {a, b}, {std::min(x.low, y.low), std::min(x.high, y.high)});
}

Dim Symbols::Max(const Dim& a, const Dim& b) {
  if (ProveLessEqual(a, b)) return b;
  if (ProveLessEqual(b, a)) return a;
  const Range x = RangeOf(a);
  const Range y = RangeOf(b);
  return Intern(Kind::kMax, {a, b}, {std::max(x.low, y.low), std::max(x.high, y.high)});
}

Dim Symbols::JoinSizes(const Dim& a, const Dim& b) {
  if (a == 1 || a == b) return b;
  if (b == 1) return a;
  if (b.number()) return b;
  if (ProveDifferent(a, 1)) return a;
  if (ProveDifferent(b, 1)) return b;
  std::vector<Dim> sizes;
  for (const Dim& size : {a, b}) {
    const std::optional<AtomId> id = size.atom();
    const bool joined = id && atom(*id).kind == Kind::kBroadcast;
    for (const Dim& part : joined ? atom(*id).operands : std::vector{size}) {
      if (std::ranges::count(sizes, part) == 0) sizes.push_back(part);
    }
  }
  if (sizes.size() > kMaxRank) return Dim::Unknown();
  return Intern(Kind::kBroadcast, std::move(sizes), {0, kMaxElements});
}

Range Symbols::RangeOf(const Dim& dim) const {
  if (dim.unknown()) return {};
  Range sum = {dim.offset(), dim.offset()};
  for (const Dim::Term& term : dim.terms()) {
    Range product = {term.coefficient, term.coefficient};
    for (const AtomId id : term.atoms) product = Multiply(product, atom(id).range);
    sum = Add(sum, product);
  }
  return sum;
}

bool Symbols::ProveNonNegative(const Dim& dim, int budget) const {
  const Range range = RangeOf(dim);
  if (range.low >= 0) return true;
  if (budget == 0 || range.high < 0) return false;
  for (const Dim::Term& term : dim.terms()) {
    const Atom& extreme = atom(term.atoms[0]);
    if (term.atoms.size() > 1 || (extreme.kind != Kind::kMin && extreme.kind != Kind::kMax)) {
      continue;
    }
    const auto holds_with = [&](const Dim& operand) {
      return ProveNonNegative(dim + (operand - Dim::Of(term.atoms[0])) * term.coefficient,
                              budget - 1);
    };
    // Where the atom takes whichever operand helps, one is enough.
    const bool helps = (extreme.kind == Kind::kMax) == (term.coefficient > 0);
    if (helps ? std::ranges::any_of(extreme.operands, holds_with)
              : std::ranges::all_of(extreme.operands, holds_with)) {
      return true;
    }
  }
  return false;
}

bool Symbols::ProveLessEqual(const Dim& a, const Dim& b) const {
  if (a.number() && b.number()) return a.offset() <= b.offset();
  return ProveNonNegative(b - a, kProofBudget);
}

bool Symbols::ProveDifferent(const Dim& a, const Dim& b) const {
  if (a.number() && b.number()) return a.offset() != b.offset();
  const Range range = RangeOf(a - b);
  return range.low > 0 || range.high < 0;
}

std::string Symbols::Text(const Dim& dim) const {
  if (dim.unknown()) return "?";
  if (dim.number()) return std::to_string(dim.offset());
  std::string text;
  for (const Dim::Term& term : dim.AllTerms()) {
    if (!text.empty() && term.coefficient > 0) text += "+";
    std::string factors = term.coefficient == 1 && !term.atoms.empty()
                              ? std::string()
                              : std::to_string(term.coefficient);
    for (const AtomId id : term.atoms) {
      constexpr const char* kFunctions[] = {"", "", "floordiv", "min", "max", "broadcast"};
      const Atom& factor = atom(id);
      if (!factors.empty()) factors += "*";
      if (factor.operands.empty()) {
        factors += factor.name.empty() ? "n" + std::to_string(id) : factor.name;
      } else {
        factors += kFunctions[static_cast<int>(factor.kind)] + Text(factor.operands);
      }
    }
    text += factors;
  }
  return text;
}

std::string Symbols::Text(std::span<const Dim> dims) const {
  std::string text = "[";
  for (const Dim& dim : dims) {
    if (text.size() > 1) text += ", ";
    text += Text(dim);
  }
  return text + "]";
}

// ---- Learning equalities, by binding an atom to a polynomial that does not contain it ----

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
