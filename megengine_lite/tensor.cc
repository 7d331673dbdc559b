#include "megengine_lite/tensor.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "megengine_lite/errors.h"
#include "megengine_lite/layout.h"

namespace tiercel::megengine_lite {
namespace {

size_t ElementBytes(const LiteLayout& layout) {
  return tiercel_dtype_size(TypeOf(layout.data_type));
}

bool HaveOneShape(const LiteLayout& a, const LiteLayout& b) {
  return std::ranges::equal(std::span(a.shapes, a.ndim), std::span(b.shapes, b.ndim));
}

void RequireLayout(const LiteLayout& layout) {
  if (layout.ndim == 0) Fail("the tensor has no layout: none was set, or its run failed");
}

void RequireAxis(const LiteLayout& layout, size_t axis) {
  if (axis >= layout.ndim) {
    Fail("a tensor of " + Describe(layout) + " has no axis " + std::to_string(axis));
  }
}

}  // namespace

View View::Of(const v1::Tensor& tensor) {
  View view(LayoutOf(tensor.type(), tensor.shape()));
  view.Borrow(tensor.raw_data(), view.bytes());
  return view;
}

bool View::IsDense() const {
  size_t dense = ElementBytes(layout_);
  for (size_t axis = layout_.ndim; bytes_ != 0 && axis-- > 0;) {
    if (layout_.shapes[axis] != 1 && strides_[axis] != dense) return false;
    dense *= layout_.shapes[axis];
  }
  return true;
}

void View::MakeStridesDense() {
  size_t stride = ElementBytes(layout_);
  for (size_t axis = layout_.ndim; axis-- > 0;) {
    strides_[axis] = stride;
    stride *= layout_.shapes[axis];
  }
}

void View::SetLayout(const LiteLayout& layout) {
  const size_t bytes = BytesOf(layout);
  if (layout.data_type == layout_.data_type && HaveOneShape(layout, layout_)) return;
  if (bytes > capacity_) {
    owner_ = {};
    data_ = nullptr;
    capacity_ = 0;
    is_borrowed_ = false;
  }
  layout_ = layout;
  bytes_ = bytes;
  MakeStridesDense();
}

void View::Reshape(std::span<const int> shape) {
  RequireLayout(layout_);
  if (!IsDense()) Fail("a slice with gaps cannot be reshaped: copy it first");
  std::vector<int64_t> sizes(shape.begin(), shape.end());
  const auto open = std::ranges::find(sizes, -1);
  if (open != sizes.end()) *open = 1;
  if (sizes.empty() || std::ranges::min(sizes) <= 0) {
    Fail("expected sizes above 0, and at most one -1");
  }
  LiteLayout layout = LayoutOf(TypeOf(layout_.data_type), sizes);
  if (open != sizes.end()) layout.shapes[open - sizes.begin()] = bytes_ / BytesOf(layout);
  if (BytesOf(layout) != bytes_) {
    Fail("the new shape does not have the elements of " + Describe(layout_));
  }
  SetLayout(layout);
}

void View::Borrow(void* data, size_t bytes) {
  RequireLayout(layout_);
  if (bytes < bytes_) {
    Fail("expected " + std::to_string(bytes_) + " bytes for " + Describe(layout_) + ", found " +
         std::to_string(bytes));
  }
  data_ = static_cast<std::byte*>(bytes != 0 ? NotNull(data) : data);
  owner_ = {};
  capacity_ = bytes;
  is_borrowed_ = true;
  MakeStridesDense();
}

std::byte* View::Address(std::span<const size_t> index) {
  RequireLayout(layout_);
  if (data_ == nullptr) {
    const size_t bytes = std::max<size_t>(bytes_, 1);
    owner_ = v1::Tensor::Create(TIERCEL_UINT8, {static_cast<int64_t>(bytes)});
    data_ = static_cast<std::byte*>(std::memset(owner_.raw_data(), 0, bytes));
    capacity_ = bytes_;
  }
  std::byte* address = data_;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    RequireAxis(layout_, axis);
    if (index[axis] >= layout_.shapes[axis]) Fail("the index is outside " + Describe(layout_));
    address += index[axis] * strides_[axis];
  }
  return address;
}

View View::Share() {
  Address();
  return *this;
}

View View::Slice(size_t axis, int64_t start, int64_t end, int64_t step) {
  RequireAxis(layout_, axis);
  const auto size = static_cast<int64_t>(layout_.shapes[axis]);
  const int64_t first = start < 0 ? start + size : start;
  const int64_t stop = end < 0 ? end + size : std::min(end, size);
  if (first < 0 || first > stop || step <= 0) {
    Fail("axis " + std::to_string(axis) + " of " + Describe(layout_) + " has no slice " +
         std::to_string(start) + ":" + std::to_string(end) + ":" + std::to_string(step));
  }
  View slice = Share();
  const size_t count = first == stop ? 0 : (stop - first - 1) / step + 1;
  slice.layout_.shapes[axis] = count;
  slice.bytes_ = BytesOf(slice.layout_);
  if (slice.bytes_ != 0) slice.data_ += first * strides_[axis];
  if (count > 1) slice.strides_[axis] *= step;
  // A later layout must not reach the neighbours.
  slice.capacity_ = slice.IsDense() ? slice.bytes_ : 0;
  return slice;
}

template <class Visit>
void View::ForEachRun(const Visit& visit) {
  std::byte* const first = Address();
  if (bytes_ == 0) return;
  size_t outer = layout_.ndim;
  size_t run = ElementBytes(layout_);
  while (outer > 0 && (strides_[outer - 1] == run || layout_.shapes[outer - 1] == 1)) {
    run *= layout_.shapes[--outer];
  }
  for (size_t i = 0; i < bytes_ / run; ++i) {
    std::byte* address = first;
    for (size_t rest = i, axis = outer; axis-- > 0; rest /= layout_.shapes[axis]) {
      address += rest % layout_.shapes[axis] * strides_[axis];
    }
    visit(address, run);
  }
}

void View::FillZero() {
  ForEachRun([](std::byte* run, size_t bytes) { std::memset(run, 0, bytes); });
}

void View::CopyFrom(View& source) {
  View from = source.Share();
  if ((layout_.ndim != 0 && layout_.data_type != from.layout_.data_type) ||
      (!IsDense() && !HaveOneShape(layout_, from.layout_))) {
    Fail("expected a source of " + Describe(layout_) + ", found " + Describe(from.layout_));
  }
  SetLayout(from.layout_);
  const std::byte* next = from.data_;
  // Run by run, an overlap could overwrite what is still to be read.
  std::vector<std::byte> gathered;
  if (!IsDense() || !from.IsDense()) {
    gathered.reserve(bytes_);
    from.ForEachRun(
        [&](std::byte* run, size_t bytes) { gathered.insert(gathered.end(), run, run + bytes); });
    next = gathered.data();
  }
  ForEachRun([&](std::byte* run, size_t bytes) {
    std::memmove(run, std::exchange(next, next + bytes), bytes);
  });
}

v1::Tensor View::Wrap(bool as_scalar) {
  void* data = Address();
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  if (!as_scalar || bytes_ != ElementBytes(layout_)) shape = ShapeOf(layout_);
  for (size_t axis = 0; !IsDense() && axis < shape.size(); ++axis) {
    strides.push_back(static_cast<int64_t>(strides_[axis] / ElementBytes(layout_)));
  }
  const auto kept = std::make_shared<std::pair<v1::Tensor, v1::Tensor>>(
      v1::Tensor::Wrap(data, TypeOf(layout_.data_type), shape, strides), owner_);
  return v1::Tensor::Borrow(kept->first.get(), kept);
}

View Concatenate(std::span<View> parts, int axis) {
  if (parts.empty()) return View();
  LiteLayout layout = parts[0].layout();
  RequireAxis(layout, axis);
  size_t total = 0;
  for (const View& part : parts) {
    layout.shapes[axis] = part.layout().shapes[axis];
    if (part.layout().data_type != layout.data_type || !HaveOneShape(part.layout(), layout) ||
        __builtin_add_overflow(total, layout.shapes[axis], &total)) {
      Fail("cannot join " + Describe(parts[0].layout()) + " and " + Describe(part.layout()));
    }
  }
  layout.shapes[axis] = total;
  View whole(layout);
  int64_t start = 0;
  for (View& part : parts) {
    const int64_t end = start + static_cast<int64_t>(part.layout().shapes[axis]);
    whole.Slice(axis, std::exchange(start, end), end).CopyFrom(part);
  }
  return whole;
}

}  // namespace tiercel::megengine_lite
