#pragma once

#include "dnn/core/status.h"
#include "lite/c_error.h"
#include "lite/exec/session.h"
#include "tiercel/tiercel.h"

// The C API's opaque handles are the runtime's objects under another name.

namespace tiercel::lite {

inline Model* FromHandle(const tiercel_model* model) {
  return reinterpret_cast<Model*>(const_cast<tiercel_model*>(model));
}
inline Session* FromHandle(const tiercel_session* session) {
  return reinterpret_cast<Session*>(const_cast<tiercel_session*>(session));
}
inline Tensor* FromHandle(const tiercel_tensor* tensor) {
  return reinterpret_cast<Tensor*>(const_cast<tiercel_tensor*>(tensor));
}

inline CustomCall* FromHandle(const tiercel_call* call) {
  return reinterpret_cast<CustomCall*>(const_cast<tiercel_call*>(call));
}
inline const tiercel_tensor* ToHandle(const Tensor* tensor) {
  return reinterpret_cast<const tiercel_tensor*>(tensor);
}

// A caller's shape, checked.
Result<Dims> ReadShape(int32_t rank, const int64_t* shape);

// Stores the object that `make` gives, as a Result<Shared<T>>, in `*out`.
template <class Handle, class Make>
tiercel_error* MakeHandle(Handle** out, const Make& make) {
  if (out == nullptr) return ToCError(RequireArgument(out, "out"));
  auto made = make();
  if (made.ok()) *out = reinterpret_cast<Handle*>(made->Release());
  return ToCError(made.status());
}

}  // namespace tiercel::lite
