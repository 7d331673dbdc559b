#include "dnn/testing/tolerance.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>

#include "dnn/core/elements.h"

namespace tiercel::check {
namespace {

double FractionFor(DType type) {
  if (type == DType::kBFloat16) return 4 * 0x1p-8;
  if (type == DType::kFloat16) return 4 * 0x1p-11;
  if (type == DType::kFloat32) return 1e-5;
  return type == DType::kFloat64 ? 1e-12 : 0;
}

bool OnlySelects(const Op& op) {
  if (const auto* pool = std::get_if<PoolOp>(&op)) return pool->kind == PoolKind::kMax;
  if (const auto* reduce = std::get_if<ReduceOp>(&op)) {
    return reduce->kind == ReduceKind::kMax || reduce->kind == ReduceKind::kMin;
  }
  return IdOf(op) == PadOp::kId || IdOf(op) == GatherOp::kId || IdOf(op) == AppendPagesOp::kId;
}

bool Multiplies(const Op& op) {
  constexpr uint16_t kOthers[] = {AttentionOp::kId, PackedAttentionOp::kId, PagedAttentionOp::kId,
                                  ExpertMatMulOp::kId, RecurrentOp::kId};
  return EpilogueOf(op) != nullptr || std::ranges::count(kOthers, IdOf(op)) != 0;
}

// Winograd's transforms add and subtract terms that are several times larger than the products.
double AmplificationIn(std::string_view algorithm) { return algorithm == "conv.winograd" ? 5 : 1; }

double Fraction(const Sample& sample, std::string_view algorithm) {
  const Case& source = sample.source();
  double fraction = 0;
  for (size_t i = 0; i < source.steps.size(); ++i) {
    const Op& op = source.steps[i].op();
    if (OnlySelects(op)) continue;
    const Sample::Member& member = sample.members()[i];
    const Precision precision = Multiplies(op) && source.precision == Precision::kTf32
                                    ? Precision::kFp16
                                    : source.precision;
    double own = FractionFor(member.outputs[0].desc.type);
    for (const Sample::Input& input : member.inputs) {
      // Pages hold 16 bits whatever the arithmetic is.
      if (IdOf(op) == PagedAttentionOp::kId && &input == &member.inputs[1]) continue;
      own = std::max(own, FractionFor(StorageType(input.values.type, precision)));
    }
    fraction += own == FractionFor(DType::kFloat32) ? AmplificationIn(algorithm) * own : own;
  }
  return fraction;
}

// Over the finite elements.
double RootMeanSquare(const HostTensor& tensor) {
  const int64_t count = ElementCount(tensor.shape);
  double squares = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double value = LoadScalar(tensor.bytes.data(), tensor.type, i).real;
    if (std::isfinite(value)) squares += value * value;
  }
  return std::sqrt(squares / std::max<int64_t>(count, 1));
}

// The size of the terms that may have cancelled in a small element.
double TypicalSize(const Sample& sample, const HostTensor& expected) {
  const Op& op = sample.source().steps.back().op();
  const std::vector<Sample::Input>& inputs = sample.members().back().inputs;
  const HostTensor& x = inputs[0].values;
  const double result = RootMeanSquare(expected);
  if (IdOf(op) == MapOp::kId) return std::min(result, 1.0);
  if (EpilogueOf(op) != nullptr) {
    const HostTensor& w = inputs[1].values;
    const int64_t terms =
        IdOf(op) == ConvOp::kId ? ElementCount(w.shape) / w.shape[0] : x.shape.back();
    return std::max(result, std::sqrt(terms) * RootMeanSquare(x) * RootMeanSquare(w));
  }
  const auto* reduce = std::get_if<ReduceOp>(&op);
  if (reduce == nullptr || reduce->kind == ReduceKind::kProduct) return result;
  const double spread = std::sqrt(std::max<double>(
      1, static_cast<double>(ElementCount(x.shape)) / ElementCount(expected.shape)));
  return RootMeanSquare(x) * (reduce->kind == ReduceKind::kSum ? spread : 1 / spread);
}

Dims IndexOf(int64_t position, const Dims& shape) {
  Dims index = shape;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

}  // namespace

Status RequireClose(const Sample& sample, std::string_view algorithm, const HostTensor& expected,
                    const HostTensor& found) {
  const int64_t count = ElementCount(expected.shape);
  if (count == 0) return {};
  const double fraction = Fraction(sample, algorithm);
  const double typical = fraction == 0 ? 0 : TypicalSize(sample, expected);
  // The step between subnormal float16 values.
  const double floor = fraction != 0 && found.type == DType::kFloat16 ? 0x1p-24 : 0;
  Status first;
  int64_t wrong = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Scalar want =
        CastScalar(LoadScalar(expected.bytes.data(), expected.type, i), expected.type, found.type);
    const Scalar got = LoadScalar(found.bytes.data(), found.type, i);
    const double allowed = fraction * (std::abs(want.real) + typical) + floor;
    const bool close = std::isfinite(want.real) ? std::abs(got.real - want.real) <= allowed
                       : std::isnan(want.real)  ? std::isnan(got.real)
                                                : got.real == want.real;
    if ((close && got.integer == want.integer) || wrong++ > 0) continue;
    first = Error(StatusCode::kInternal, "first at %s: expected %.9g within %.2g, found %.9g",
                  DimsText(IndexOf(i, expected.shape)).c_str(), want.real + want.integer, allowed,
                  got.real + got.integer);
  }
  return std::move(first).In("%" PRId64 " elements of %s are wrong", wrong,
                             DimsText(expected.shape).c_str());
}

}  // namespace tiercel::check
