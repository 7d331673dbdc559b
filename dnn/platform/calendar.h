#pragma once

#include <ctime>

namespace tiercel::platform {

// The date and time of day in the machine's time zone.
inline std::tm LocalTime() {
  const std::time_t now = std::time(nullptr);
  std::tm local = {};
#ifdef _WIN32
  localtime_s(&local, &now);
#else
  localtime_r(&now, &local);
#endif
  return local;
}

}  // namespace tiercel::platform
