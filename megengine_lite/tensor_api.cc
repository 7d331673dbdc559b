#include <span>
#include <vector>

#include "lite-c/tensor_c.h"
#include "megengine_lite/errors.h"
#include "megengine_lite/handles.h"
#include "megengine_lite/tensor.h"

using namespace tiercel::megengine_lite;  // NOLINT(google-build-using-namespace): C functions.

namespace {

Handles<Tensor>& Tensors() { return Handles<Tensor>::Get(); }

// Calls body(tensor) under Guarded.
template <class Body>
int With(const char* function, LiteTensor handle, const Body& body) {
  return Guarded(function, [&] { body(*Tensors().At(handle)); });
}

bool IsCpu(LiteDeviceType device) { return device == LITE_CPU || device == LITE_DEVICE_DEFAULT; }

LiteTensor Make(const View& view, LiteDeviceType device, int device_id, bool is_pinned) {
  if (!IsCpu(device) && !(device == LITE_CUDA && is_pinned)) {
    Fail(
        "Tiercel keeps Lite's tensors on the host: use LITE_CPU, which a network on a GPU takes "
        "too");
  }
  return Tensors().Add(std::make_shared<Tensor>(view, is_pinned, device_id));
}

template <class T>
std::span<T> ListOf(T* items, int64_t count) {
  if (count < 0) Fail("expected a count of 0 or more, found " + std::to_string(count));
  return {count != 0 ? NotNull(items) : items, static_cast<size_t>(count)};
}

}  // namespace

const LiteLayout default_layout = {};
const LiteTensorDesc default_desc = {};

int LITE_make_tensor(LiteTensorDesc description, LiteTensor* tensor) {
  return Guarded(__func__, [&] {
    NotNull(tensor);
    *tensor = Make(View(description.layout), description.device_type, description.device_id,
                   description.is_pinned_host != 0);
  });
}

int LITE_destroy_tensor(LiteTensor tensor) {
  return Guarded(__func__, [&] {
    const auto found = Tensors().Find(tensor);
    if (found && !found->belongs_to_network) Tensors().Remove(tensor);
  });
}

int LITE_set_tensor_layout(LiteTensor tensor, LiteLayout layout) {
  return With(__func__, tensor, [&](Tensor& t) { t.view.SetLayout(layout); });
}

int LITE_tensor_reshape(LiteTensor tensor, const int* shape, int rank) {
  return With(__func__, tensor, [&](Tensor& t) { t.view.Reshape(ListOf(shape, rank)); });
}

int LITE_reset_tensor_memory(LiteTensor tensor, void* data, size_t bytes) {
  return With(__func__, tensor, [&](Tensor& t) { t.view.Borrow(data, bytes); });
}

int LITE_reset_tensor(LiteTensor tensor, LiteLayout layout, void* data) {
  return With(__func__, tensor, [&](Tensor& t) {
    View view(layout);
    view.Borrow(data, view.bytes());
    t.view = view;
  });
}

int LITE_tensor_share_memory_with(LiteTensor target, LiteTensor source) {
  return With(__func__, target, [&](Tensor& t) { t.view = Tensors().At(source)->view.Share(); });
}

int LITE_tensor_slice(LiteTensor tensor, const size_t* start, const size_t* end, const size_t* step,
                      size_t count, LiteTensor* slice) {
  return With(__func__, tensor, [&](Tensor& t) {
    NotNull(slice);
    View view = t.view.Share();
    for (size_t axis = 0; axis < count; ++axis) {
      view = view.Slice(axis, static_cast<int64_t>(NotNull(start)[axis]),
                        static_cast<int64_t>(NotNull(end)[axis]),
                        step != nullptr ? static_cast<int64_t>(step[axis]) : 1);
    }
    *slice = Make(view, LITE_CPU, t.device_id, t.is_pinned);
  });
}

int LITE_tensor_fill_zero(LiteTensor tensor) {
  return With(__func__, tensor, [](Tensor& t) { t.view.FillZero(); });
}

int LITE_tensor_copy(LiteTensor target, LiteTensor source) {
  return With(__func__, target, [&](Tensor& t) { t.view.CopyFrom(Tensors().At(source)->view); });
}

int LITE_tensor_concat(LiteTensor* tensors, int count, int axis, LiteDeviceType device,
                       int device_id, LiteTensor* result) {
  return Guarded(__func__, [&] {
    NotNull(result);
    std::vector<View> parts;
    for (LiteTensor part : ListOf(tensors, count))
      parts.push_back(Tensors().At(part)->view.Share());
    const Tensor first = count != 0 ? *Tensors().At(tensors[0]) : Tensor{View()};
    *result = Make(Concatenate(parts, axis), device, device_id == -1 ? first.device_id : device_id,
                   first.is_pinned);
  });
}

int LITE_get_tensor_memory(LiteTensor tensor, void** data) {
  return With(__func__, tensor, [&](Tensor& t) { *NotNull(data) = t.view.Address(); });
}

int LITE_get_tensor_memory_with_index(LiteTensor tensor, const size_t* index, size_t count,
                                      void** data) {
  return With(__func__, tensor, [&](Tensor& t) {
    *NotNull(data) = t.view.Address(ListOf(index, static_cast<int64_t>(count)));
  });
}

int LITE_get_tensor_total_size_in_byte(LiteTensor tensor, size_t* bytes) {
  return With(__func__, tensor, [&](Tensor& t) { *NotNull(bytes) = t.view.bytes(); });
}

int LITE_get_tensor_layout(LiteTensor tensor, LiteLayout* layout) {
  return With(__func__, tensor, [&](Tensor& t) { *NotNull(layout) = t.view.layout(); });
}

int LITE_get_tensor_device_type(LiteTensor tensor, LiteDeviceType* device) {
  return With(__func__, tensor, [&](Tensor& /*t*/) { *NotNull(device) = LITE_CPU; });
}

int LITE_get_tensor_device_id(LiteTensor tensor, int* device_id) {
  return With(__func__, tensor, [&](Tensor& t) { *NotNull(device_id) = t.device_id; });
}

int LITE_is_pinned_host(LiteTensor tensor, int* is_pinned) {
  return With(__func__, tensor, [&](Tensor& t) { *NotNull(is_pinned) = t.is_pinned ? 1 : 0; });
}

int LITE_is_memory_continue(LiteTensor tensor, int* is_dense) {
  return With(__func__, tensor, [&](Tensor& t) { *NotNull(is_dense) = t.view.IsDense() ? 1 : 0; });
}
