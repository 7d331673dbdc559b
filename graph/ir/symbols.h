#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/ir/dim.h"

namespace tiercel::graph {

// The region in which a symbol was made or a fact was met.
using Scope = int32_t;
inline constexpr Scope kMainScope = 0;

// The atoms of one graph, and what has been learned about them.
//
// An operator that is valid only if two sizes are equal teaches that they are. A nested region may
// never run, so it teaches nothing about the symbols of other regions. A dimension of the graph's
// inputs is only ever equated with a number or with another such dimension, which the runtime can
// check before it runs anything (Graph::InputEqualities).
class Symbols {
 public:
  enum class Kind : uint8_t { kInput, kSymbol, kFloorDiv, kMin, kMax, kBroadcast };
  // Inclusive. The ends of int64 stand for no bound.
  struct Range {
    int64_t low = INT64_MIN;
    int64_t high = INT64_MAX;
  };
  struct Atom {
    Kind kind = Kind::kSymbol;
    std::vector<Dim> operands;  // Two; or, for kBroadcast, two or more.
    std::string name;
    Scope scope = kMainScope;
    Range range;
    int depth = 0;
  };

  // A dimension of a graph input. Sharing a name does not make two of them equal, since real files
  // reuse names, until an operator broadcasts one against the other.
  Dim NewInput(std::string name);
  Dim NewSize(Scope scope);
  Dim NewInteger(Scope scope);

  // These take and give resolved polynomials, and give Unknown where an atom would nest too deep.
  // Like the operators that divide sizes, FloorDiv takes a symbolic divisor not to be zero.
  Dim FloorDiv(const Dim& a, const Dim& b);
  Dim Min(const Dim& a, const Dim& b);
  Dim Max(const Dim& a, const Dim& b);
  // Nothing if the sizes provably clash. `scope` is that of the operator, which may teach.
  std::optional<Dim> Broadcast(const Dim& a, const Dim& b, Scope scope);

  Range RangeOf(const Dim& dim) const;
  bool ProveLessEqual(const Dim& a, const Dim& b) const;
  bool ProveDifferent(const Dim& a, const Dim& b) const;

  // Learns that a == b wherever `scope` runs. False if they provably differ.
  bool RequireEqual(const Dim& a, const Dim& b, Scope scope);
  // `dim` with all that has been learned applied.
  Dim Resolve(const Dim& dim);
  // Changes whenever something is learned.
  int64_t epoch() const { return epoch_; }

  // Whether `dim` depends on a symbol of that scope.
  bool Mentions(const Dim& dim, Scope scope) const;
  const Atom& atom(AtomId id) const { return entries_[id].atom; }
  std::string Text(const Dim& dim) const;
  std::string Text(std::span<const Dim> dims) const;

 private:
  struct Entry {
    Atom atom;
    std::optional<Dim> binding;
    Dim resolved;
    int64_t resolved_epoch = -1;
  };

  Dim Append(Atom atom);
  Dim Intern(Kind kind, std::vector<Dim> operands, Range range);
  Dim JoinSizes(const Dim& a, const Dim& b);
  Dim ResolveAtom(AtomId id);
  void LearnFromBroadcast(const Dim& a, const Dim& b, Scope scope);
  bool Bind(AtomId id, const Dim& value, Scope scope);
  bool ProveNonNegative(const Dim& dim, int budget) const;

  std::vector<Entry> entries_;
  std::map<std::pair<Kind, std::vector<Dim>>, AtomId> interned_;
  int64_t epoch_ = 0;
};

}  // namespace tiercel::graph
