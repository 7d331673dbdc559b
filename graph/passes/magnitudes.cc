#include "graph/passes/magnitudes.h"

#include <algorithm>

#include "dnn/core/elements.h"
#include "graph/passes/match.h"

namespace tiercel::graph {
namespace {

// A float32 sum has steps of 2^-16 at the first size and 2^-8 at the second. A trained bias or
// mean may reach the first in some channels, but not in all.
constexpr double kThroughout = 0x1p7;
constexpr double kAnywhere = 0x1p15;

int64_t CountOf(const Value* constant) {
  return static_cast<int64_t>(constant->byte_size() / SizeOf(constant->type()));
}

}  // namespace

Magnitudes Magnitudes::Of(const Value* value) {
  Magnitudes found;
  if (!value->is_constant() || !IsFloat(value->type())) return found;
  for (int64_t i = 0, count = CountOf(value); i < count; ++i) {
    const double x = LoadScalar(value->data(), value->type(), i).real;
    if (!std::isfinite(x)) continue;
    found.least = std::min(found.least, std::abs(x));
    if (x != 0) found.least_but_zero = std::min(found.least_but_zero, std::abs(x));
    found.greatest = std::max(found.greatest, std::abs(x));
    found.greatest_positive = std::max(found.greatest_positive, x);
  }
  return found;
}

bool IsRoundingAddend(const Value* value) {
  const Magnitudes found = Magnitudes::Of(value);
  return found.greatest >= (found.least >= kThroughout ? kThroughout : kAnywhere);
}

bool IsRoundingImmediate(double value) {
  return std::isfinite(value) && std::abs(value) >= kThroughout;
}

bool IsMeantToRound(const Value* sum, const Value* addend) {
  const Magnitudes added = Magnitudes::Of(addend);
  if (added.greatest == 0) return false;
  return added.least >= kThroughout || std::ranges::any_of(sum->uses(), [&](const Use& use) {
           const std::optional<Opcode> opcode = PrimitiveOpcode(*use.node);
           return (opcode == Opcode::kAdd || opcode == Opcode::kSub) &&
                  Magnitudes::Of(use.node->input(1 - use.index)).greatest == added.greatest;
         });
}

bool UnderflowsHalf(const Value* value) {
  if (!value->is_constant() || value->type() != DType::kFloat32) return false;
  const std::span elements = FloatsOf(value);
  return std::ranges::all_of(elements, [](float x) { return std::abs(x) < kHalfMinNormal; }) &&
         std::ranges::any_of(elements, [](float x) { return x != 0; });
}

std::vector<float> PeaksByColumn(const Value* weights, const Shape& columns) {
  std::vector<float> peaks(Product(columns).offset());
  const int64_t count = CountOf(weights);
  if (count == 0) return peaks;
  const int64_t width = weights->shape().back().offset();
  const int64_t across = columns.back().offset();
  const int64_t groups = std::ssize(peaks) / across;
  int64_t run = count;  // Of the elements of one group that lie together.
  for (int axis = 0; axis + 1 < columns.size(); ++axis) {
    if (columns[axis] != 1) run = Product(std::span(weights->shape()).subspan(axis + 1)).offset();
  }
  std::vector<float> row(width);
  for (int64_t first = 0; first < count; first += width) {
    ConvertElements(weights->data() + first * SizeOf(weights->type()), weights->type(), row.data(),
                    DType::kFloat32, width);
    float* peak = &peaks[first / run % groups * across];
    for (const float x : row) {
      if (std::abs(x) > *peak && std::isfinite(x)) *peak = std::abs(x);
      peak += across > 1 ? 1 : 0;
    }
  }
  return peaks;
}

}  // namespace tiercel::graph
