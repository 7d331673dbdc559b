#include "graph/ir/dim.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tiercel::graph {
namespace {

// Real sizes have a handful of terms. The limits keep every operation's cost constant.
constexpr size_t kMaxTerms = 16;
constexpr size_t kMaxDegree = 12;

}  // namespace

Dim Dim::Of(AtomId atom) { return Sum({{{atom}, 1}}); }

Dim Dim::Unknown() {
  Dim dim;
  dim.unknown_ = true;
  return dim;
}

Dim Dim::Sum(std::vector<Term> terms) {
  std::ranges::sort(terms);
  Dim dim;
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.atoms.size() > kMaxDegree) return Unknown();
    if (!term.atoms.empty() && (merged.empty() || merged.back().atoms != term.atoms)) {
      merged.push_back(std::move(term));
      continue;
    }
    int64_t& total = term.atoms.empty() ? dim.offset_ : merged.back().coefficient;
    if (__builtin_add_overflow(total, term.coefficient, &total)) return Unknown();
  }
  std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
  if (merged.size() > kMaxTerms) return Unknown();
  if (!merged.empty()) dim.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return dim;
}

std::optional<int64_t> Dim::number() const {
  if (unknown_ || terms_) return std::nullopt;
  return offset_;
}

std::optional<AtomId> Dim::atom() const {
  if (offset_ != 0 || terms().size() != 1) return std::nullopt;
  const Term& term = terms()[0];
  if (term.coefficient != 1 || term.atoms.size() != 1) return std::nullopt;
  return term.atoms[0];
}

std::span<const Dim::Term> Dim::terms() const {
  if (!terms_) return {};
  return *terms_;
}

std::vector<Dim::Term> Dim::AllTerms() const {
  std::vector<Term> all(terms().begin(), terms().end());
  if (offset_ != 0) all.push_back({{}, offset_});
  return all;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.unknown_ || b.unknown_) return Dim::Unknown();
  if (!a.terms_ || !b.terms_) {
    Dim sum = a.terms_ ? a : b;
    return __builtin_add_overflow(a.offset_, b.offset_, &sum.offset_) ? Dim::Unknown() : sum;
  }
  std::vector<Dim::Term> terms = a.AllTerms();
  std::ranges::move(b.AllTerms(), std::back_inserter(terms));
  return Dim::Sum(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * Dim(-1); }

Dim operator*(const Dim& a, const Dim& b) {
  if (a.unknown_ || b.unknown_) return Dim::Unknown();
  if (a.number() == 1) return b;
  if (b.number() == 1) return a;
  if (!a.terms_ && !b.terms_) {
    int64_t product = 0;
    return __builtin_mul_overflow(a.offset_, b.offset_, &product) ? Dim::Unknown() : Dim(product);
  }
  std::vector<Dim::Term> terms;
  const std::vector<Dim::Term> right = b.AllTerms();
  for (const Dim::Term& x : a.AllTerms()) {
    for (const Dim::Term& y : right) {
      Dim::Term& term = terms.emplace_back();
      std::ranges::merge(x.atoms, y.atoms, std::back_inserter(term.atoms));
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient)) {
        return Dim::Unknown();
      }
    }
  }
  return Dim::Sum(std::move(terms));
}

bool operator==(const Dim& a, const Dim& b) {
  return !a.unknown_ && !b.unknown_ && a.offset_ == b.offset_ &&
         (a.terms_ == b.terms_ || std::ranges::equal(a.terms(), b.terms()));
}

bool operator<(const Dim& a, const Dim& b) {
  if (a.unknown_ != b.unknown_) return b.unknown_;
  if (a.offset_ != b.offset_) return a.offset_ < b.offset_;
  return std::ranges::lexicographical_compare(a.terms(), b.terms());
}

std::optional<Dim> DivideExactly(const Dim& a, const Dim& b) {
  const std::vector<Dim::Term> divisors = b.AllTerms();
  if (a.unknown() || divisors.empty()) return std::nullopt;
  if (a == b) return Dim(1);
  if (divisors.size() != 1) {
    const Dim first = Dim::Sum({b.terms()[0]});
    Dim factor = 0;
    for (const Dim::Term& term : a.terms())
      factor = factor + DivideExactly(Dim::Sum({term}), first).value_or(0);
    return factor * b == a ? std::optional(factor) : std::nullopt;
  }
  const Dim::Term& divisor = divisors[0];
  std::vector<Dim::Term> quotient;
  for (const Dim::Term& term : a.AllTerms()) {
    if (term.coefficient == INT64_MIN || term.coefficient % divisor.coefficient != 0 ||
        !std::ranges::includes(term.atoms, divisor.atoms)) {
      return std::nullopt;
    }
    quotient.push_back({{}, term.coefficient / divisor.coefficient});
    std::ranges::set_difference(term.atoms, divisor.atoms,
                                std::back_inserter(quotient.back().atoms));
  }
  return Dim::Sum(std::move(quotient));
}

Shape ToShape(std::span<const int64_t> dims) {
  Shape shape;
  for (const int64_t size : dims) shape.push_back(size);
  return shape;
}

std::optional<Dims> ToNumbers(const Shape& shape) {
  Dims dims;
  for (const Dim& dim : shape) {
    const std::optional<int64_t> size = dim.number();
    if (!size) return std::nullopt;
    dims.push_back(*size);
  }
  return dims;
}

Dim Product(std::span<const Dim> dims) {
  Dim product = 1;
  for (const Dim& dim : dims) product = product * dim;
  return product;
}

}  // namespace tiercel::graph
