#include "tools/quantize/drift.h"

#include <algorithm>
#include <cmath>

#include "dnn/core/elements.h"
#include "tools/quantize/runner.h"

namespace tiercel::quantize {
namespace {

// Exporters mask scores with -10,000 or less.
constexpr double kLeastMask = 1e4;

// A dense output, or an item of one. Null stands for one that the other model lacks.
struct Elements {
  explicit Elements(const tiercel_tensor* tensor) {
    if (tensor == nullptr) return;
    items = tiercel_tensor_item_count(tensor);
    if (tiercel_tensor_kind(tensor) != TIERCEL_TENSOR) return;
    type = static_cast<DType>(tiercel_tensor_type(tensor));
    data = tiercel_tensor_data(tensor);
    count = static_cast<int64_t>(tiercel_tensor_element_count(tensor));
    shape = ShapeOf(tensor);
  }
  Scalar At(int64_t i) const { return i < count ? LoadScalar(data, type, i) : Scalar(); }

  size_t items = 0;
  DType type = DType::kUndefined;
  const void* data = nullptr;
  int64_t count = 0;
  std::span<const int64_t> shape;
};

// Returns whether the two have one shape.
bool AddElements(const tiercel_tensor* exact_tensor, const tiercel_tensor* found_tensor,
                 Drift& drift) {
  const Elements exact(exact_tensor);
  const Elements found(found_tensor);
  bool alike = exact.items == found.items && std::ranges::equal(exact.shape, found.shape);
  for (size_t i = 0; i < std::max(exact.items, found.items); ++i) {
    alike &= AddElements(i < exact.items ? tiercel_tensor_item(exact_tensor, i) : nullptr,
                         i < found.items ? tiercel_tensor_item(found_tensor, i) : nullptr, drift);
  }
  // A map's keys.
  if (drift.is_float && !IsFloat(exact.type) && !IsFloat(found.type)) return alike;
  for (int64_t i = 0; i < std::max(exact.count, found.count); ++i) {
    if (!drift.is_float) {
      const bool in_both = i < std::min(exact.count, found.count);
      drift.error += in_both && exact.At(i).integer == found.At(i).integer ? 0 : 1;
      drift.size += 1;
      continue;
    }
    const double a = exact.At(i).real;
    const double b = found.At(i).real;
    // Masked scores would drown out the others.
    if ((a == b && (a <= -kLeastMask || std::isinf(a))) || (std::isnan(a) && std::isnan(b)))
      continue;
    drift.error += (a - b) * (a - b);
    drift.size += a * a;
  }
  return alike;
}

}  // namespace

void Drift::Add(const tiercel_tensor* exact, const tiercel_tensor* found) {
  ++samples;
  if (AddElements(exact, found, *this)) ++alike_samples;
}

double Drift::Relative() const {
  if (samples == 0) return NAN;
  if (error == 0) return 0;
  return is_float ? std::sqrt(error / size) : error / size;
}

std::vector<Drift> DriftsOf(const graph::Graph& graph) {
  std::vector<Drift> floats;
  std::vector<Drift> integers;
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    const DType type = graph.main().results()[i]->type();
    const std::string& name = graph.outputs()[i].name;
    if (IsFloat(InnermostType(type))) floats.push_back({name, true});
    if (IsInteger(type) || type == DType::kBool) integers.push_back({name, false});
  }
  return floats.empty() ? integers : floats;
}

double WorstOf(const std::vector<Drift>& drifts) {
  double worst = 0;
  for (const Drift& drift : drifts) {
    const double error = drift.Relative();
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

}  // namespace tiercel::quantize
