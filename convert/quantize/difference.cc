#include "convert/quantize/difference.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace tiercel::quantize {
namespace {

// Exporters mask scores with -10,000 or less.
constexpr double kMinMask = 1e4;
// A squared error of this much of the mean square adds about as much to Relative as a miss does,
// when the error is near the usual budgets.
constexpr double kSquarePerMiss = 0.1;
// Limits the search for pairs. A narrower search can only overstate the error.
constexpr size_t kMaxComparisons = size_t{1} << 25;
constexpr size_t kMinReach = 16;

bool IsPlain(double x) { return std::isfinite(x) && x > -kMinMask; }

double MeanSquare(std::span<const Scalar> elements) {
  double sum = 0;
  for (const Scalar& x : elements) sum += IsPlain(x.real) ? x.real * x.real : 0;
  return sum > 0 ? sum / static_cast<double>(elements.size()) : 0;
}

bool HasNan(std::span<const Scalar> elements) {
  return std::ranges::any_of(elements, [](const Scalar& x) { return std::isnan(x.real); });
}

// What each item adds if it has no partner. One that is larger than usual weighs more.
std::vector<Difference> Strays(std::span<const Scalar> elements, size_t width, double usual_square,
                               bool is_exact) {
  std::vector<Difference> strays(elements.size() / width);
  for (size_t i = 0; i < strays.size(); ++i) {
    const auto item = elements.subspan(i * width, width);
    const double weight = usual_square > 0 ? std::max(1.0, MeanSquare(item) / usual_square) : 1;
    strays[i].count = static_cast<double>(width);
    strays[i].misses = weight * strays[i].count;
    for (const Scalar& x : item) strays[i].exact_count += is_exact && IsPlain(x.real) ? 1 : 0;
  }
  return strays;
}

}  // namespace

void Difference::AddFloats(double exact, double found) {
  // Masked scores would drown out the others.
  if ((exact == found && !IsPlain(exact)) || (std::isnan(exact) && std::isnan(found))) return;
  count += 1;
  exact_count += std::isfinite(exact) ? 1 : 0;
  if (std::isnan(found)) {
    error = INFINITY;
  } else if (std::isfinite(exact) && std::isfinite(found)) {
    error += (exact - found) * (exact - found);
    size += exact * exact;
  } else {
    misses += 1;
  }
}

void Difference::AddIntegers(int64_t exact, int64_t found) {
  misses += exact != found ? 1 : 0;
  count += 1;
  exact_count += 1;
}

Difference& Difference::operator+=(const Difference& other) {
  error += other.error;
  size += other.size;
  misses += other.misses;
  count += other.count;
  exact_count += other.exact_count;
  return *this;
}

double Difference::Relative() const {
  if (count == 0) return NAN;
  if (std::isinf(error)) return INFINITY;
  return (error == 0 ? 0 : std::sqrt(error / size)) + misses / count;
}

Difference AlignItems(std::span<const Scalar> exact, std::span<const Scalar> found, size_t width,
                      bool is_float) {
  const double usual_square = is_float ? MeanSquare(exact) : 0;
  const std::vector<Difference> lost = Strays(exact, width, usual_square, /*is_exact=*/true);
  const std::vector<Difference> gained = Strays(found, width, usual_square, /*is_exact=*/false);
  const size_t n = lost.size();
  const size_t m = gained.size();
  const double miss_cost = usual_square > 0 ? kSquarePerMiss * usual_square : 1;
  const auto cost = [&](const Difference& d) { return d.error + miss_cost * d.misses; };

  // An edit distance, in a band around the diagonal: best[j] is for the first i and j items.
  const size_t wanted = std::max(n, m) - std::min(n, m) + static_cast<size_t>(std::sqrt(m));
  const size_t reach =
      kMinReach + m / (n + 1) + std::min(wanted, kMaxComparisons / (exact.size() + 1));
  std::vector<Difference> best(m + 1);
  std::vector<Difference> above(m + 1);
  size_t above_first = 0;
  size_t above_last = 0;
  for (size_t i = 0; i <= n; ++i) {
    // Each band overlaps the one before it.
    const size_t first = std::max(i * m / (n + 1), reach) - reach;
    const size_t last = std::min(m, (i + 1) * m / (n + 1) + reach);
    for (size_t j = first; j <= last; ++j) {
      bool is_set = false;
      const auto offer = [&](Difference path, const Difference& step) {
        path += step;
        if (!is_set || cost(path) < cost(best[j])) best[j] = path;
        is_set = true;
      };
      if (i > 0 && j > above_first && j - 1 <= above_last) {
        Difference pair;
        for (size_t k = 0; k < width; ++k) {
          const Scalar& a = exact[(i - 1) * width + k];
          const Scalar& b = found[(j - 1) * width + k];
          is_float ? pair.AddFloats(a.real, b.real) : pair.AddIntegers(a.integer, b.integer);
        }
        offer(above[j - 1], pair);
      }
      if (i > 0 && j <= above_last) offer(above[j], lost[i - 1]);
      if (j > first) offer(best[j - 1], gained[j - 1]);
    }
    best.swap(above);
    above_first = first;
    above_last = last;
  }
  if (is_float && HasNan(found) && !HasNan(exact)) above[m].error = INFINITY;
  return above[m];
}

}  // namespace tiercel::quantize
