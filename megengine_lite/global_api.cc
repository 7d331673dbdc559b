#include <algorithm>
#include <atomic>
#include <thread>

#include "dnn/platform/library.h"
#include "lite-c/global_c.h"
#include "megengine_lite/ciphers.h"
#include "megengine_lite/errors.h"
#include "megengine_lite/parsers.h"

using namespace tiercel::megengine_lite;  // NOLINT(google-build-using-namespace): C functions.

namespace {

std::atomic<LiteLogLevel> log_level = WARN;

// Tiercel's API reaches a GPU only through a Model, so this asks the driver.
size_t CountGpus() {
  namespace platform = tiercel::platform;
  const char* failure = nullptr;
  void* driver = platform::OpenLibrary("libcuda.so.1", failure);
  if (driver == nullptr) return 0;
  const auto start = reinterpret_cast<int (*)(unsigned)>(platform::FindSymbol(driver, "cuInit"));
  const auto ask =
      reinterpret_cast<int (*)(int*)>(platform::FindSymbol(driver, "cuDeviceGetCount"));
  int count = 0;
  return start != nullptr && ask != nullptr && start(0) == 0 && ask(&count) == 0 ? count : 0;
}

ByteSpan KeyOf(const uint8_t* key, size_t size) { return {size != 0 ? NotNull(key) : key, size}; }

}  // namespace

int LITE_get_version(int* major, int* minor, int* patch) {
  return Guarded(__func__, [&] {
    *NotNull(major) = 1;
    *NotNull(minor) = 13;
    *NotNull(patch) = 0;
  });
}

int LITE_get_device_count(LiteDeviceType device, size_t* count) {
  return Guarded(__func__, [&] {
    *NotNull(count) = 0;
    if (device == LITE_CPU) *count = std::max(std::thread::hardware_concurrency(), 1U);
    if (device == LITE_CUDA) *count = CountGpus();
  });
}

int LITE_register_decryption_and_key(const char* name, LiteDecryptionFunc decrypt,
                                     const uint8_t* key, size_t key_size) {
  return Guarded(__func__, [&] { RegisterCipher(NotNull(name), decrypt, KeyOf(key, key_size)); });
}

int LITE_update_decryption_or_key(const char* name, LiteDecryptionFunc decrypt, const uint8_t* key,
                                  size_t key_size) {
  return Guarded(__func__, [&] { UpdateCipher(NotNull(name), decrypt, KeyOf(key, key_size)); });
}

int LITE_register_parse_info_func(const char* name, LiteParseInfoFunc parse) {
  return Guarded(__func__, [&] { RegisterParser(NotNull(name), parse); });
}

int LITE_set_log_level(LiteLogLevel level) {
  log_level = level;
  return 0;
}

int LITE_get_log_level(LiteLogLevel* level) {
  return Guarded(__func__, [&] { *NotNull(level) = log_level; });
}

int LITE_try_coalesce_all_free_memory() { return 0; }

int LITE_set_persistent_cache(const char* /*path*/, int /*always_sync*/) { return 0; }
