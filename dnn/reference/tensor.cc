#include "dnn/reference/tensor.h"

#include <cstring>

#include "dnn/core/interrupt.h"

namespace tiercel::reference {
namespace {

// Tests and constant folding spend their time in these two loops, so they skip LoadScalar.
double SumFloatProducts(Line a, Line b, int64_t count) {
  const float* x = static_cast<const float*>(a.tensor.data) + a.first;
  const float* y = static_cast<const float*>(b.tensor.data) + b.first;
  const auto product = [&](int64_t i) { return double{x[i * a.stride]} * y[i * b.stride]; };
  double sum = 0;
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    sum += (product(i) + product(i + 1)) + (product(i + 2) + product(i + 3));
  }
  for (; i < count; ++i) sum += product(i);
  return sum;
}

template <int64_t kWidth>
void CopyBytes(Line source, Line target, int64_t count) {
  const auto* from = static_cast<const std::byte*>(source.tensor.data) + source.first * kWidth;
  auto* to = static_cast<std::byte*>(target.tensor.data) + target.first * kWidth;
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * target.stride * kWidth, from + i * source.stride * kWidth, kWidth);
  }
}

}  // namespace

int64_t Tensor::Offset(const Dims& index) const {
  int64_t offset = 0;
  for (int i = 0; i < index.size(); ++i) offset += index[i] * strides[i];
  return offset;
}

int64_t Tensor::BroadcastOffset(const Dims& index) const {
  int64_t offset = 0;
  for (int i = 0; i < rank(); ++i) {
    if (shape[i] != 1) offset += index[index.size() - rank() + i] * strides[i];
  }
  return offset;
}

void AddProducts(Line a, Line b, int64_t count, Scalar& sum) {
  if (Interrupted(count)) return;
  if (count > 0 && a.tensor.type == DType::kFloat32 && b.tensor.type == DType::kFloat32) {
    sum.real += SumFloatProducts(a, b, count);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    const Scalar x = a[i];
    const Scalar y = b[i];
    sum.real += x.real * y.real;
    sum.integer = static_cast<int64_t>(sum.integer + static_cast<uint64_t>(x.integer) * y.integer);
  }
}

void CopyLine(Line source, Line target, int64_t count) {
  if (Interrupted(count)) return;
  const size_t width = source.tensor.type == target.tensor.type ? SizeOf(target.tensor.type) : 0;
  if (width == 2) return CopyBytes<2>(source, target, count);
  if (width == 4) return CopyBytes<4>(source, target, count);
  for (int64_t i = 0; i < count; ++i) {
    target.tensor.Store(target.first + i * target.stride, source[i]);
  }
}

void Indices::operator++() {
  left_ = Interrupted(1) ? 0 : left_ - 1;
  for (int i = shape_.size() - 1; i >= 0 && ++index_[i] == shape_[i]; --i) index_[i] = 0;
}

Dims With(Dims dims, int axis, int64_t value) {
  dims[axis] = value;
  return dims;
}

Dims Part(const Dims& dims, int begin, int end) {
  return Dims(std::span<const int64_t>(dims).subspan(begin, end - begin));
}

}  // namespace tiercel::reference
