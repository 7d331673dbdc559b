#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "dnn/core/inline_vector.h"
#include "dnn/core/tensor_desc.h"

namespace tiercel::graph {

// Names a symbol, or an operation that no polynomial expresses, in a Symbols table.
using AtomId = int32_t;

// An integer polynomial over atoms, in a canonical form. One that overflows or grows too large
// becomes Unknown, as does everything computed from it.
class Dim {
 public:
  // coefficient * the product of `atoms`, which are sorted and may repeat.
  struct Term {
    auto operator<=>(const Term&) const = default;

    std::vector<AtomId> atoms;
    int64_t coefficient = 0;
  };

  Dim() = default;
  Dim(int64_t number) : offset_(number) {}
  static Dim Of(AtomId atom);
  static Dim Unknown();
  // The sum of any terms, with or without atoms.
  static Dim Sum(std::vector<Term> terms);

  bool unknown() const { return unknown_; }
  std::optional<int64_t> number() const;
  // Set if the polynomial is exactly one atom.
  std::optional<AtomId> atom() const;
  int64_t offset() const { return offset_; }
  // Those with atoms.
  std::span<const Term> terms() const;
  // With the offset too, unless it is zero.
  std::vector<Term> AllTerms() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  // True is a proof and false is not. Unknown equals nothing, itself included.
  friend bool operator==(const Dim& a, const Dim& b);
  // An arbitrary order, for sorting and for keys.
  friend bool operator<(const Dim& a, const Dim& b);

 private:
  std::shared_ptr<const std::vector<Term>> terms_;  // Null if there are none.
  int64_t offset_ = 0;
  bool unknown_ = false;
};

// a / b, if that is a polynomial. For a b of several terms, it is found only if the terms of a that
// b's first one divides tell it, as in batch * heads * (past + new).
std::optional<Dim> DivideExactly(const Dim& a, const Dim& b);

using Shape = InlineVector<Dim, kMaxRank>;

Shape ToShape(std::span<const int64_t> dims);
// Nothing unless every dimension is a number.
std::optional<Dims> ToNumbers(const Shape& shape);
Dim Product(std::span<const Dim> dims);

}  // namespace tiercel::graph
