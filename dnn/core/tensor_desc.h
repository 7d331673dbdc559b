#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "dnn/core/dtype.h"
#include "dnn/core/inline_vector.h"

namespace tiercel {

// Video transformers split patches at rank 9; no model that we know goes higher.
inline constexpr int kMaxRank = 10;
// Leaves room for byte counts and sums of them in an int64, and for one byte count in a size_t.
inline constexpr int64_t kMaxElements = int64_t{1} << (sizeof(size_t) == 8 ? 48 : 28);

using Dims = InlineVector<int64_t, kMaxRank>;

// For a shape that has passed IsValidShape, as every shape that reaches a kernel has.
int64_t ElementCount(std::span<const int64_t> shape);
// No negative dimension, and at most kMaxElements when the zeros are left out.
bool IsValidShape(std::span<const int64_t> shape);

// How a tensor lies in memory, relative to the address of its element [0, ..., 0]. Strides count
// elements and may be zero or negative. The stride of a dimension of size 1 means nothing.
struct TensorDesc {
  static TensorDesc Dense(DType type, const Dims& shape);

  int rank() const { return shape.size(); }
  int64_t elements() const { return ElementCount(shape); }
  size_t dense_bytes() const { return static_cast<size_t>(elements()) * SizeOf(type); }
  // Row-major with no gaps.
  bool IsDense() const;

  bool operator==(const TensorDesc&) const = default;

  DType type = DType::kUndefined;
  Dims shape;
  Dims strides;
};

// The same elements seen in the shape `target`, to which `desc.shape` broadcasts.
TensorDesc Broadcasted(const TensorDesc& desc, const Dims& target);
// Dimension i of the result is dimension permutation[i] of `desc`.
TensorDesc Transposed(const TensorDesc& desc, const Dims& permutation);
// The same elements in row-major order under another shape, if strides can express that.
std::optional<TensorDesc> Reshaped(const TensorDesc& desc, const Dims& target);

// Drops the unit dimensions of tensors of one shape, and merges neighbours that all of them can
// walk with one stride. Leaves at least one dimension.
void CoalesceDims(std::span<TensorDesc> descs);

// "[2, 3]", for messages.
class DimsText {
 public:
  explicit DimsText(std::span<const int64_t> dims);
  const char* c_str() const { return text_; }

 private:
  char text_[24 * kMaxRank];
};

}  // namespace tiercel
