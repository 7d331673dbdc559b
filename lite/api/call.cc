// The C API as a custom operator sees it.

#include "lite/api/handles.h"

namespace tiercel::lite {

// Inside a namespace, GCC does not give a definition the visibility of its declaration.
#pragma GCC visibility push(default)
extern "C" {

size_t tiercel_call_input_count(const tiercel_call* call) {
  return call != nullptr ? FromHandle(call)->input_count() : 0;
}

const tiercel_tensor* tiercel_call_input(const tiercel_call* call, size_t index) {
  return call != nullptr ? ToHandle(FromHandle(call)->input(index)) : nullptr;
}

const tiercel_tensor* tiercel_call_attribute(const tiercel_call* call, const char* name) {
  return call != nullptr && name != nullptr ? ToHandle(FromHandle(call)->attribute(name)) : nullptr;
}

const char* tiercel_call_attribute_name(const tiercel_call* call, size_t index) {
  return call != nullptr ? FromHandle(call)->attribute_name(index) : nullptr;
}

size_t tiercel_call_output_count(const tiercel_call* call) {
  return call != nullptr ? FromHandle(call)->output_count() : 0;
}

tiercel_error* tiercel_call_make_output(tiercel_call* call, size_t index, int32_t rank,
                                        const int64_t* shape, const tiercel_tensor** out) {
  return ToCError([&]() -> Status {
    TIERCEL_TRY(RequireArgument(call, "call"));
    TIERCEL_TRY(RequireArgument(out, "out"));
    TIERCEL_ASSIGN(const Dims dims, ReadShape(rank, shape));
    TIERCEL_ASSIGN(const Tensor* tensor, FromHandle(call)->MakeOutput(index, dims));
    *out = ToHandle(tensor);
    return {};
  }());
}

void* tiercel_call_cuda_stream(const tiercel_call* call) {
  return call != nullptr ? FromHandle(call)->stream() : nullptr;
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace tiercel::lite
