#include "dnn/platform/process.h"

#include <malloc.h>
#include <unistd.h>

#include <cstdlib>

namespace tiercel::platform {

const char* EnvironmentVariable(const char* name) {
  const char* text = secure_getenv(name);
  return text == nullptr || *text == '\0' ? nullptr : text;
}

bool StandardInputIsTerminal() { return isatty(STDIN_FILENO) != 0; }
bool StandardErrorIsTerminal() { return isatty(STDERR_FILENO) != 0; }

void TrimHeap() { malloc_trim(0); }

}  // namespace tiercel::platform
