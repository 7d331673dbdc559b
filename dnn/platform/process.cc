#include "dnn/platform/process.h"

#include <unistd.h>

#include <cstdlib>

#ifdef __linux__
#include <malloc.h>
#include <sys/auxv.h>
#endif

namespace tiercel::platform {

const char* EnvironmentVariable(const char* name) {
#if defined(__linux__)
  if (getauxval(AT_SECURE) != 0) return nullptr;
#elif defined(__APPLE__)
  if (issetugid() != 0) return nullptr;
#endif
  const char* text = std::getenv(name);
  return text == nullptr || *text == '\0' ? nullptr : text;
}

bool StandardInputIsTerminal() { return isatty(STDIN_FILENO) != 0; }
bool StandardErrorIsTerminal() { return isatty(STDERR_FILENO) != 0; }

void TrimHeap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace tiercel::platform
