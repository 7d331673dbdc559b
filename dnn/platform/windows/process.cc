#include "dnn/platform/process.h"

#include <io.h>
#include <malloc.h>

#include <cstdio>
#include <cstdlib>

namespace tiercel::platform {

const char* EnvironmentVariable(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr || *text == '\0' ? nullptr : text;
}

bool StandardInputIsTerminal() { return _isatty(_fileno(stdin)) != 0; }
bool StandardErrorIsTerminal() { return _isatty(_fileno(stderr)) != 0; }

void TrimHeap() { _heapmin(); }

}  // namespace tiercel::platform
