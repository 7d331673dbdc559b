#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include "lite-c/tensor_c.h"
#include "tiercel/tensor.hpp"

namespace tiercel::megengine_lite {

// What a Lite tensor is, apart from its identity: a layout over host memory that its copies share.
// The memory stays where it is for as long as the layouts fit, since callers keep its address.
class View {
 public:
  explicit View(const LiteLayout& layout = {}) { SetLayout(layout); }
  // Over the memory of a dense host tensor, which must outlive it.
  static View Of(const v1::Tensor& tensor);

  const LiteLayout& layout() const { return layout_; }
  size_t bytes() const { return bytes_; }
  bool IsDense() const;
  // Whether the memory is the caller's, and too small for so many bytes.
  bool WouldOutgrowLoan(size_t bytes) const { return is_borrowed_ && bytes > capacity_; }

  void SetLayout(const LiteLayout& layout);
  void Reshape(std::span<const int> shape);
  void Borrow(void* data, size_t bytes);

  // These need a layout, and allocate the memory if there is none yet.
  std::byte* Address(std::span<const size_t> index = {});
  View Share();
  // As in Python, a negative bound counts from the end, and an end past the last element is cut.
  View Slice(size_t axis, int64_t start, int64_t end, int64_t step = 1);
  void FillZero();
  // The two may overlap.
  void CopyFrom(View& source);
  // Keeps the memory alive, unless it is the caller's.
  v1::Tensor Wrap(bool as_scalar);

 private:
  void MakeStridesDense();
  // Calls visit(address, bytes) for each unbroken run of elements, in row-major order.
  template <class Visit>
  void ForEachRun(const Visit& visit);

  LiteLayout layout_ = {};
  size_t bytes_ = 0;
  std::array<size_t, LAYOUT_MAX_DIM> strides_ = {};  // In bytes.
  v1::Tensor owner_;
  std::byte* data_ = nullptr;
  size_t capacity_ = 0;  // How many bytes from `data_` a dense layout may take.
  bool is_borrowed_ = false;
};

View Concatenate(std::span<View> parts, int axis);

// What a LiteTensor handle names.
struct Tensor {
  View view;
  bool is_pinned = false;
  int device_id = 0;
  bool belongs_to_network = false;
};

}  // namespace tiercel::megengine_lite
