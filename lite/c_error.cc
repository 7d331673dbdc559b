#include "lite/c_error.h"

#include <cstdlib>

namespace tiercel {

tiercel_error* ToCError(const Status& status) {
  if (status.ok()) return nullptr;
  const size_t length = std::strlen(status.message()) + 1;
  auto* error = static_cast<tiercel_error*>(std::malloc(sizeof(tiercel_error) + length));
  if (error == nullptr) {
    static tiercel_error no_memory = {TIERCEL_OUT_OF_MEMORY, false, "out of host memory"};
    return &no_memory;
  }
  auto* message = static_cast<const char*>(std::memcpy(error + 1, status.message(), length));
  *error = {static_cast<tiercel_code>(status.code()), true, message};
  return error;
}

Status FromCError(tiercel_error* error) {
  if (error == nullptr) return {};
  Status status = Error(static_cast<StatusCode>(error->code), "%s", error->message);
  if (error->allocated) std::free(error);
  return status;
}

Result<Precision> ParsePrecision(const char* name, Precision absent) {
  if (name == nullptr || name[0] == '\0') return absent;
  for (const Precision precision :
       {Precision::kFp32, Precision::kTf32, Precision::kFp16, Precision::kBf16}) {
    if (std::strcmp(name, NameOf(precision)) == 0) return precision;
  }
  return Error(StatusCode::kInvalidArgument,
               "expected the precision fp32, tf32, fp16 or bf16, found '%s'", name);
}

Status RequireArgument(const void* pointer, const char* name) {
  if (pointer != nullptr) return {};
  return Error(StatusCode::kInvalidArgument, "the argument '%s' is NULL", name);
}

}  // namespace tiercel
