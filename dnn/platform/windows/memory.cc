#include "dnn/platform/memory.h"

#include <malloc.h>

#include "dnn/platform/windows/win32.h"

namespace tiercel::platform {

void* AllocatePages(size_t bytes) {
  return VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void FreePages(void* block, size_t /*bytes*/) { VirtualFree(block, 0, MEM_RELEASE); }

void* AllocateAligned(size_t bytes, size_t alignment) { return _aligned_malloc(bytes, alignment); }

void FreeAligned(void* block) { _aligned_free(block); }

}  // namespace tiercel::platform
