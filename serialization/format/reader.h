#pragma once

#include <cstddef>
#include <span>

#include "dnn/core/pool.h"
#include "dnn/core/status.h"
#include "serialization/format/program.h"

namespace tiercel::format {

// Verifies an untrusted file and describes it. `file` is kAlignment-aligned; it and `pool` outlive
// the result. The weights are not touched unless `verify_weights` asks for their checksum.
//
// Types and shapes of intermediate values are not in the file: the planner works them out, and so
// checks each step, before any kernel sees it.
Result<Program> ReadProgram(std::span<const std::byte> file, bool verify_weights, Pool& pool);

}  // namespace tiercel::format
