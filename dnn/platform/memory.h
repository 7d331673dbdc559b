#pragma once

#include <cstddef>

namespace tiercel::platform {

// For large blocks: huge pages where the system has them, which go back to it as soon as they are
// freed. Null if there is no memory.
void* AllocatePages(size_t bytes);
void FreePages(void* block, size_t bytes);

// `alignment` is a power of two. Null if there is no memory.
void* AllocateAligned(size_t bytes, size_t alignment);
void FreeAligned(void* block);

}  // namespace tiercel::platform
