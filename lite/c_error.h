#pragma once

#include <algorithm>
#include <cstring>

#include "dnn/core/dtype.h"
#include "dnn/core/status.h"
#include "tiercel/tiercel.h"

// What the C APIs of the runtime and of the converter share.

// One block from malloc, with the message after it, so that one library can free another's.
struct tiercel_error {
  tiercel_code code;
  bool allocated;  // False for the one that stands in when there is no memory.
  const char* message;
};

namespace tiercel {

// Null for success.
tiercel_error* ToCError(const Status& status);
// Frees the error.
Status FromCError(tiercel_error* error);

// A caller's options struct, whichever release it was compiled against. Null gives the defaults.
template <class Options>
Result<Options> ReadOptions(const Options* given) {
  Options options = {};
  if (given == nullptr) return options;
  // No options struct comes near this; a larger number is an uninitialised one.
  constexpr size_t kLargestPlausibleSize = 4096;
  const size_t size = given->struct_size;
  if (size < sizeof(size_t) || size > kLargestPlausibleSize) {
    return Error(StatusCode::kInvalidArgument,
                 "expected the options' struct_size to be their sizeof, %zu, found %zu",
                 sizeof(Options), size);
  }
  const auto* bytes = reinterpret_cast<const unsigned char*>(given);
  const size_t known = std::min(size, sizeof(Options));
  if (std::any_of(bytes + known, bytes + size, [](unsigned char byte) { return byte != 0; })) {
    return Error(StatusCode::kUnsupported, "an option is set that needs a newer Tiercel");
  }
  std::memcpy(&options, given, known);
  return options;
}

// "fp16" and so on; null or "" gives `absent`.
Result<Precision> ParsePrecision(const char* name, Precision absent);

// Fails, naming the argument, if the pointer is null.
Status RequireArgument(const void* pointer, const char* name);

}  // namespace tiercel
