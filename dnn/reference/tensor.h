#pragma once

#include <cstdint>
#include <iterator>
#include <span>

#include "dnn/core/elements.h"
#include "dnn/core/tensor_desc.h"

namespace tiercel::reference {

// An operand during a run. Offsets count elements from element [0, ..., 0].
struct Tensor : TensorDesc {
  // `index` may leave out trailing dimensions.
  int64_t Offset(const Dims& index) const;
  // Of the element that broadcasts to `index`, which has this rank or more.
  int64_t BroadcastOffset(const Dims& index) const;

  Scalar Load(int64_t offset) const { return LoadScalar(data, type, offset); }
  // Of a float tensor, and quick for float32.
  double Real(int64_t offset) const {
    return type == DType::kFloat32 ? static_cast<const float*>(data)[offset] : Load(offset).real;
  }
  void Store(int64_t offset, Scalar value) const { StoreScalar(data, type, offset, value); }

  void* data = nullptr;
  std::span<const int64_t> host_values;
};

// Evenly spaced elements of a tensor.
struct Line {
  Scalar operator[](int64_t i) const { return tensor.Load(first + i * stride); }

  const Tensor& tensor;
  int64_t first;
  int64_t stride;
};

// Adds the products of `count` pairs to `sum`, in double or in wrapping int64.
void AddProducts(Line a, Line b, int64_t count, Scalar& sum);

// Copies `count` elements, which may change from one float type to another.
void CopyLine(Line source, Line target, int64_t count);

// The indices of a shape in row-major order: for (const Dims& index : Indices(shape)). They
// end early if the run is interrupted.
class Indices {
 public:
  explicit Indices(const Dims& shape)
      : shape_(shape), index_(shape.size(), 0), left_(ElementCount(shape)) {}

  Indices begin() const { return *this; }
  std::default_sentinel_t end() const { return {}; }
  bool operator==(std::default_sentinel_t /*end*/) const { return left_ == 0; }
  const Dims& operator*() const { return index_; }
  void operator++();

 private:
  Dims shape_;
  Dims index_;
  int64_t left_;
};

// `dims` with another value at `axis`. With 1, the Indices of a shape are its lines along the axis.
Dims With(Dims dims, int axis, int64_t value);
// Entries [begin, end).
Dims Part(const Dims& dims, int begin, int end);

}  // namespace tiercel::reference
