// Owners of the runtime's objects.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>

#include "lite/c_error.h"
#include "tiercel/tiercel.h"

namespace tiercel::text {

template <auto kFree>
struct Freed {
  void operator()(auto* object) const { kFree(object); }
};
using ModelHandle = std::unique_ptr<tiercel_model, Freed<tiercel_model_free>>;
using SessionHandle = std::unique_ptr<tiercel_session, Freed<tiercel_session_free>>;
using TensorHandle = std::unique_ptr<tiercel_tensor, Freed<tiercel_tensor_free>>;

// A dense tensor of one or two dimensions. `device` is as for tiercel_tensor_wrap.
inline Result<TensorHandle> Wrap(void* data, tiercel_dtype type,
                                 std::initializer_list<size_t> shape, const char* device) {
  const int64_t dims[] = {static_cast<int64_t>(*shape.begin()),
                          static_cast<int64_t>(*(shape.end() - 1))};
  tiercel_tensor* tensor = nullptr;
  TIERCEL_TRY(FromCError(tiercel_tensor_wrap(data, type, static_cast<int32_t>(shape.size()), dims,
                                             nullptr, device, &tensor)));
  return TensorHandle(tensor);
}

// A vector, by tiercel_tensor_create_on_device or tiercel_tensor_create_pinned.
inline Result<TensorHandle> NewVector(decltype(tiercel_tensor_create_pinned)* create,
                                      const tiercel_model* model, tiercel_dtype type, size_t size) {
  const auto count = static_cast<int64_t>(size);
  tiercel_tensor* tensor = nullptr;
  TIERCEL_TRY(FromCError(create(model, type, 1, &count, &tensor)));
  return TensorHandle(tensor);
}

}  // namespace tiercel::text
