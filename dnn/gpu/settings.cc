#include "dnn/gpu/settings.h"

#include <charconv>
#include <cstdio>
#include <cstring>

#include "dnn/platform/process.h"

namespace tiercel::gpu {

Result<int> ReadSetting(const char* name, int lowest, int highest, int usual) {
  const char* text = platform::EnvironmentVariable(name);
  if (text == nullptr) return usual;
  const char* end = text + std::strlen(text);
  int value = -1;
  if (std::from_chars(text, end, value).ptr != end || value < lowest || value > highest) {
    return Error(StatusCode::kInvalidArgument, "%s must be a whole number from %d to %d, not '%s'",
                 name, lowest, highest, text);
  }
  return value;
}

void FindCacheFolder(const char* variable, const char* backend, std::span<char> folder) {
  const char* const places[][3] = {{variable, "", ""},
                                   {"XDG_CACHE_HOME", "/tiercel/", backend},
                                   {"HOME", "/.cache/tiercel/", backend},
                                   {"LOCALAPPDATA", "/tiercel/", backend}};
  for (const auto& [name, below, last] : places) {
    const char* base = platform::EnvironmentVariable(name);
    if (base == nullptr) continue;
    if (std::strcmp(base, "none") == 0) return;
    const int length = std::snprintf(folder.data(), folder.size(), "%s%s%s", base, below, last);
    // A shortened path would name some other folder.
    if (length >= std::ssize(folder)) folder[0] = '\0';
    return;
  }
}

}  // namespace tiercel::gpu
