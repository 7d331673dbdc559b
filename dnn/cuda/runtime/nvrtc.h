#pragma once

#include <span>

#include "dnn/core/allocator.h"
#include "dnn/core/status.h"

namespace tiercel::cuda {

// A file that generated kernels may include.
struct Include {
  const char* path;
  const char* text;
};
using Includes = std::span<const Include>;

// Compiles `source` to machine code for GPUs of that capability. For a GPU that the installed NVRTC
// does not know, it gives PTX, which the driver compiles. Needs no GPU. Thread-safe.
// Beside `includes` there is <cstdint>, with only its types of exact width.
Result<Buffer> CompileForGpu(const char* source, Includes includes, int capability,
                             Allocator& host);

}  // namespace tiercel::cuda
