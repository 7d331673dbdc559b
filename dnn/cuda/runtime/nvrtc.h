#pragma once

#include "dnn/core/allocator.h"
#include "dnn/core/status.h"
#include "dnn/gpu/source.h"

namespace tiercel::cuda {

// Compiles `source` to machine code for GPUs of that capability. For a GPU that the installed NVRTC
// does not know, it gives PTX, which the driver compiles. Needs no GPU. Thread-safe.
// Beside `includes` there is <cstdint>, with only its types of exact width.
Result<Buffer> CompileForGpu(const char* source, gpu::Includes includes, int capability,
                             Allocator& host);

}  // namespace tiercel::cuda
