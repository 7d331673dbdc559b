#pragma once

#include "dnn/core/bump_allocator.h"
#include "dnn/core/status.h"
#include "serialization/format/file_bytes.h"
#include "serialization/format/program.h"

namespace tiercel::format {

// Verifies an untrusted file and describes it. `pool` outlives the result, and `file` need not. The
// weights are not touched: see WeightSection.
//
// Types and shapes of intermediate values are not in the file: the planner works them out, and so
// checks each step, before any kernel sees it.
Result<Program> ReadProgram(const FileBytes& file, BumpAllocator& pool);

}  // namespace tiercel::format
