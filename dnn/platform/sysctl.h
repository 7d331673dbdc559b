#pragma once

// For Apple's systems only.
#ifdef __APPLE__

#include <sys/sysctl.h>

#include <cstdint>

namespace tiercel::platform {

// A number of 32 or 64 bits that the kernel publishes. 0 if it has none of that name.
inline int64_t Sysctl(const char* name) {
  int64_t value = 0;
  size_t size = sizeof(value);
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? value : 0;
}

}  // namespace tiercel::platform

#endif
