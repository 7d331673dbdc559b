#include "dnn/core/backend.h"

#include <cinttypes>
#include <cstring>

#include "dnn/platform/clock.h"

namespace tiercel {

Status IndexOutOfRange(int64_t index, int64_t size) {
  return Error(StatusCode::kInvalidArgument,
               "index %" PRId64 " is out of range for a dimension of size %" PRId64, index, size);
}

Status Stream::Copy(void* target, const void* source, size_t bytes, CopyDirection /*direction*/) {
  if (bytes != 0) std::memcpy(target, source, bytes);
  return {};
}

Status Stream::Time(FunctionRef<Status(size_t)> launch, std::span<double> milliseconds) {
  for (size_t i = 0; i < milliseconds.size(); ++i) {
    const double start = platform::Seconds();
    TIERCEL_TRY(launch(i));
    TIERCEL_TRY(Synchronize());
    milliseconds[i] = 1e3 * (platform::Seconds() - start);
  }
  return {};
}

}  // namespace tiercel
