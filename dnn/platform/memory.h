#pragma once

#include <cstddef>
#include <cstdint>

namespace tiercel::platform {

// For large blocks: huge pages where the system has them, which go back to it as soon as they are
// freed. Null if there is no memory.
void* AllocatePages(size_t bytes);
void FreePages(void* block, size_t bytes);

// `alignment` is a power of two. Null if there is no memory.
void* AllocateAligned(size_t bytes, size_t alignment);
void FreeAligned(void* block);

// The machine's memory in bytes, or the least limit of this process's cgroup and its ancestors if
// that is less. `root` is put before /proc and /sys.
uint64_t UsableMemory(const char* root = "");

}  // namespace tiercel::platform
