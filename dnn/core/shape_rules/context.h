#pragma once

#include <cinttypes>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>

#include "dnn/core/inline_vector.h"
#include "dnn/core/ops.h"
#include "dnn/core/status.h"
#include "dnn/core/tensor_desc.h"

// Each shape rule is written once, as a template over a context. The runtime's context computes
// with numbers (shape_inference.h) and the compiler's with symbols (graph).

namespace tiercel {

template <class Dim>
using ShapeOf = InlineVector<Dim, kMaxRank>;

// Dim is constructible from an int64, and its +, - and * never overflow into a small number.
template <class C>
concept ShapeContext =
    requires(C& c, const typename C::Dim& d, int i, const ShapeOf<typename C::Dim>& shape) {
      { c.input_count() } -> std::same_as<int>;
      { c.type(i) } -> std::same_as<DType>;  // As the model states it.
      { c.shape(i) } -> std::convertible_to<const ShapeOf<typename C::Dim>&>;
      // Element k of host operand i; a new unknown if the context cannot tell.
      { c.Value(i, /*k=*/i) } -> std::same_as<typename C::Dim>;
      { c.AddOutput(DType::kFloat32, shape) };

      { c.Known(d) } -> std::same_as<std::optional<int64_t>>;
      // What can be proved; nothing if it depends on the unknowns.
      { c.IsNegative(d) } -> std::same_as<std::optional<bool>>;
      // The operator is valid only if the two are equal. False if they provably differ.
      { c.RequireEqual(d, d) } -> std::same_as<bool>;
      // The size of two dimensions broadcast together; nothing if they provably clash.
      { c.Broadcast(d, d) } -> std::same_as<std::optional<typename C::Dim>>;
      { c.FloorDiv(d, d) } -> std::same_as<typename C::Dim>;  // 0 for a zero divisor.
      { c.Min(d, d) } -> std::same_as<typename C::Dim>;
      { c.Max(d, d) } -> std::same_as<typename C::Dim>;
      // A size about which nothing is known. Never called when all else is Known.
      { c.Fresh() } -> std::same_as<typename C::Dim>;
      // For messages; the results have c_str().
      { c.Text(shape).c_str() };
    };

namespace shape_rules {

inline constexpr StatusCode kInvalid = StatusCode::kInvalidModel;

template <class C>
using Shape = ShapeOf<typename C::Dim>;

template <class C>
Status Mismatch(C& c, const char* expected, int input) {
  return Error(kInvalid, "expected %s, found input %d of shape %s", expected, input,
               c.Text(c.shape(input)).c_str());
}

template <class C>
Status Mismatch(C& c, const char* expected, int first, int second) {
  return Error(kInvalid, "expected %s, found shapes %s and %s", expected,
               c.Text(c.shape(first)).c_str(), c.Text(c.shape(second)).c_str());
}

template <class C>
Status RequireSameType(C& c, int input) {
  if (c.type(input) == c.type(0)) return {};
  return Error(kInvalid, "expected input %d to be %s like input 0, found %s", input,
               NameOf(c.type(0)), NameOf(c.type(input)));
}

template <class C>
Status RequireFloat(C& c) {
  if (IsFloat(c.type(0))) return {};
  return Error(kInvalid, "expected a floating-point input, found %s", NameOf(c.type(0)));
}

template <class C>
Status RequireIndices(C& c, int input) {
  if (c.type(input) == DType::kInt32 || c.type(input) == DType::kInt64) return {};
  return Error(kInvalid, "expected int32 or int64 indices, found %s", NameOf(c.type(input)));
}

template <class C>
Status RequireAxis(C& c, int axis) {
  if (axis >= 0 && axis < c.shape(0).size()) return {};
  return Error(kInvalid, "axis %d is out of range for shape %s", axis, c.Text(c.shape(0)).c_str());
}

inline Status RequireRank(int64_t rank) {
  if (rank <= kMaxRank) return {};
  return Error(StatusCode::kUnsupported, "a result of rank %" PRId64 " is over the limit of %d",
               rank, kMaxRank);
}

template <class C>
bool IsKnown(C& c, const typename C::Dim& dim, int64_t value) {
  return c.Known(dim) == std::optional<int64_t>(value);
}

template <class C>
typename C::Dim Product(C& /*c*/, const Shape<C>& shape) {
  typename C::Dim product(1);
  for (const auto& dim : shape) product = product * dim;
  return product;
}

template <class C>
Shape<C> FreshShape(C& c, int rank) {
  Shape<C> shape;
  for (int i = 0; i < rank; ++i) shape.push_back(c.Fresh());
  return shape;
}

// NumPy's broadcasting; nothing if the shapes clash.
template <class C>
std::optional<Shape<C>> BroadcastShapes(C& c, const Shape<C>& a, const Shape<C>& b) {
  const Shape<C>& shorter = a.size() < b.size() ? a : b;
  Shape<C> result = a.size() < b.size() ? b : a;
  const int offset = result.size() - shorter.size();
  for (int i = 0; i < shorter.size(); ++i) {
    const auto dim = c.Broadcast(result[offset + i], shorter[i]);
    if (!dim) return std::nullopt;
    result[offset + i] = *dim;
  }
  return result;
}

// Requires that an input broadcasts to `target` without enlarging it.
template <class C>
Status RequireBroadcastsTo(C& c, int input, const Shape<C>& target) {
  const Shape<C>& shape = c.shape(input);
  const int offset = target.size() - shape.size();
  bool fits = offset >= 0;
  for (int i = 0; fits && i < shape.size(); ++i) {
    const std::optional<int64_t> size = c.Known(shape[i]);
    fits = !size || *size == 1 || c.RequireEqual(shape[i], target[offset + i]);
  }
  if (fits) return {};
  return Error(kInvalid, "expected input %d to broadcast to %s, found shape %s", input,
               c.Text(target).c_str(), c.Text(shape).c_str());
}

// The number of elements of a host operand, which decides ranks and so must be known.
template <class C>
Result<int> HostLength(C& c, int input) {
  const std::optional<int64_t> length = c.Known(Product(c, c.shape(input)));
  if (!length) {
    return Error(StatusCode::kUnsupported, "the length of input %d is not known before the run",
                 input);
  }
  if (*length > 2 * kMaxRank) return RequireRank(*length);
  return static_cast<int>(*length);
}

// A host operand's distinct axes of a tensor of `rank`, counted from the front.
struct Axes {
  bool Has(int axis) const { return ((mask >> axis) & 1) != 0; }

  int count = 0;
  bool known = true;  // If not, only `count` is set.
  Dims list;
  uint32_t mask = 0;
};

template <class C>
Result<Axes> ReadAxes(C& c, int input, int rank) {
  Axes axes;
  TIERCEL_ASSIGN(axes.count, HostLength(c, input));
  if (axes.count > rank) {
    return Error(kInvalid, "expected at most %d axes, found %d", rank, axes.count);
  }
  for (int k = 0; k < axes.count; ++k) {
    const std::optional<int64_t> given = c.Known(c.Value(input, k));
    if (!given) return Axes{.count = axes.count, .known = false, .list = {}};
    const int64_t axis = *given < 0 ? *given + rank : *given;
    if (axis < 0 || axis >= rank || axes.Has(static_cast<int>(axis))) {
      return Error(kInvalid, "axis %" PRId64 " is repeated or out of range for rank %d", *given,
                   rank);
    }
    axes.list.push_back(axis);
    axes.mask |= uint32_t{1} << axis;
  }
  return axes;
}

template <class C>
bool HasShape(C& c, int input, const Shape<C>& expected) {
  const Shape<C>& shape = c.shape(input);
  bool fits = shape.size() == expected.size();
  for (int i = 0; fits && i < shape.size(); ++i) fits = c.RequireEqual(shape[i], expected[i]);
  return fits;
}

template <class C>
Result<Shape<C>> ReadShape(C& c, int input) {
  TIERCEL_ASSIGN(const int rank, HostLength(c, input));
  TIERCEL_TRY(RequireRank(rank));
  Shape<C> shape;
  for (int k = 0; k < rank; ++k) shape.push_back(c.Value(input, k));
  return shape;
}

template <class C>
Result<typename C::Dim> ReadCount(C& c, int input) {
  TIERCEL_ASSIGN(const int length, HostLength(c, input));
  if (length != 1) return Mismatch(c, "one count", input);
  return c.Value(input, 0);
}

}  // namespace shape_rules
}  // namespace tiercel
