#include <cmath>
#include <utility>

#include "dnn/reference/arithmetic.h"
#include "dnn/reference/kernels.h"

namespace tiercel::reference {
namespace {

// The instruction that a reduction folds with, and its identity.
std::pair<Opcode, Scalar> FoldOf(ReduceKind kind, DType type) {
  if (kind == ReduceKind::kMax) return {Opcode::kMax, Lowest(type)};
  if (kind == ReduceKind::kMin) return {Opcode::kMin, Highest(type)};
  if (kind == ReduceKind::kProduct) return {Opcode::kMul, {.real = 1, .integer = 1}};
  return {Opcode::kAdd, {}};
}

// Splits a shape into the one whose Indices are the groups, and the one within a group.
struct Grouping {
  explicit Grouping(const Dims& shape) : outer(shape), inner(shape.size(), 1) {}
  void Join(int64_t axis) { std::swap(outer[axis], inner[axis]); }

  Dims outer;
  Dims inner;
};

// What a norm subtracts, and what it then divides by.
std::pair<double, double> MomentsOf(const Indices& members, double count, auto at, float epsilon,
                                    bool center) {
  double sum = 0;
  for (const Dims& index : members) sum += at(index);
  const double mean = center ? sum / count : 0;
  double squares = 0;
  for (const Dims& index : members) squares += std::pow(at(index) - mean, 2);
  return {mean, std::sqrt(squares / count + epsilon)};
}

}  // namespace

Status Compute(const ReduceOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  Grouping groups(x.shape);
  for (const int64_t axis : call.inputs[1].host_values) {
    groups.Join(axis < 0 ? axis + x.rank() : axis);
  }
  const int64_t count = ElementCount(groups.inner);
  const auto [opcode, identity] = FoldOf(op.kind, x.type);
  int64_t next = 0;
  for (const Dims& group : Indices(groups.outer)) {
    const int64_t first = x.Offset(group);
    Scalar result = identity;
    for (const Dims& index : Indices(groups.inner)) {
      result = Apply(opcode, x.type, result, x.Load(first + x.Offset(index)));
    }
    if (op.kind == ReduceKind::kMean) {
      result = Apply(Opcode::kDiv, x.type, result, {static_cast<double>(count), count});
    }
    call.outputs[0].Store(next++, result);
  }
  return {};
}

Status Compute(const ScanOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  const auto axis = static_cast<int>((call.inputs[1].host_values[0] + x.rank()) % x.rank());
  const auto [opcode, identity] =
      FoldOf(op.product ? ReduceKind::kProduct : ReduceKind::kSum, x.type);
  for (const Dims& index : Indices(With(x.shape, axis, 1))) {
    const Line line = {x, x.Offset(index), x.strides[axis]};
    Scalar total = identity;
    for (int64_t i = 0, at = y.Offset(index); i < x.shape[axis] && !Interrupted(1);
         ++i, at += y.strides[axis]) {
      const Scalar before = std::exchange(total, Apply(opcode, x.type, total, line[i]));
      y.Store(at, op.exclusive ? before : total);
    }
  }
  return {};
}

Status Compute(const SoftmaxOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  const int64_t length = x.shape[op.axis];
  for (const Dims& index : Indices(With(x.shape, op.axis, 1))) {
    const Line row = {x, x.Offset(index), x.strides[op.axis]};
    double top = -INFINITY;
    for (int64_t i = 0; i < length && !Interrupted(1); ++i) top = std::fmax(top, row[i].real);
    // The maxima's terms are kept apart, so that the logarithm of a total near 1 keeps its digits.
    double maxima = 0;
    double rest = 0;
    for (int64_t i = 0; i < length && !Interrupted(1); ++i) {
      const double shifted = row[i].real - top;
      (shifted == 0 ? maxima : rest) += std::exp(shifted);
    }
    const double total = maxima + rest;
    const double log_total = std::log1p(maxima - 1 + rest);
    const int64_t first = y.Offset(index);
    for (int64_t i = 0; i < length && !Interrupted(1); ++i) {
      const double shifted = row[i].real - top;
      y.Store(first + i * y.strides[op.axis],
              {op.log ? shifted - log_total : std::exp(shifted) / total});
    }
  }
  return {};
}

Status Compute(const NormOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  Grouping groups(x.shape);
  for (int axis = op.axis; axis < x.rank(); ++axis) groups.Join(axis);
  const Indices members(groups.inner);
  const auto count = static_cast<double>(ElementCount(groups.inner));
  const auto parameter = [&](size_t input, const Dims& index, double absent) {
    if (input >= call.inputs.size()) return absent;
    return call.inputs[input].Load(call.inputs[input].BroadcastOffset(index)).real;
  };
  int64_t next = 0;
  for (const Dims& group : Indices(groups.outer)) {
    const int64_t first = x.Offset(group);
    const auto at = [&](const Dims& index) { return x.Load(first + x.Offset(index)).real; };
    const auto [mean, deviation] = MomentsOf(members, count, at, op.epsilon, op.center);
    for (const Dims& index : members) {
      const double normal = (at(index) - mean) / deviation;
      call.outputs[0].Store(next++, {normal * parameter(1, index, 1) + parameter(2, index, 0)});
    }
  }
  return {};
}

Status Compute(const GroupNormOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  const int last = x.rank() - 1;
  const int64_t width = x.shape[last] / op.groups;
  const Dims group = With(With(x.shape, 0, 1), last, width);
  const Indices members(group);
  const auto count = static_cast<double>(ElementCount(group));
  for (const Dims& which : Indices(Dims{x.shape[0], op.groups})) {
    const auto offset = [&](const Tensor& tensor, const Dims& index) {
      return which[0] * tensor.strides[0] + which[1] * width * tensor.strides[last] +
             tensor.Offset(index);
    };
    const auto at = [&](const Dims& index) { return x.Load(offset(x, index)).real; };
    const auto [mean, deviation] = MomentsOf(members, count, at, op.epsilon, true);
    for (const Dims& index : members) y.Store(offset(y, index), {(at(index) - mean) / deviation});
  }
  return {};
}

}  // namespace tiercel::reference
