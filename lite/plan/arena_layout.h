#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dnn/core/allocator.h"
#include "dnn/core/status.h"

namespace tiercel::lite {

// Memory that is needed from one launch to another, both included.
struct ArenaBlock {
  size_t bytes = 0;
  uint32_t first_use = 0;
  uint32_t last_use = 0;
  size_t offset = 0;  // Set by LayOutArena.
};

// Gives each block an offset, a multiple of `alignment`, so that no two overlap while both are
// needed, and returns the arena's size. `blocks` are in order of first use.
Result<size_t> LayOutArena(std::span<ArenaBlock> blocks, size_t alignment, Allocator& scratch);

}  // namespace tiercel::lite
