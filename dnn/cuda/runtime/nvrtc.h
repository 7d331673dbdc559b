#pragma once

#include <span>

#include "dnn/core/allocator.h"
#include "dnn/core/status.h"

namespace tiercel::cuda {

// The files that a generated kernel may include, as two lists of one length.
struct Includes {
  std::span<const char* const> paths;
  std::span<const char* const> texts;
};

// Compiles `source` to machine code for GPUs of that capability. Needs no GPU. Thread-safe.
Result<Buffer> CompileCubin(const char* source, const Includes& includes, int capability,
                            Allocator& host);

}  // namespace tiercel::cuda
