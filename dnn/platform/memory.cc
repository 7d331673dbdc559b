#include "dnn/platform/memory.h"

#include <sys/mman.h>

#include <cstdlib>

namespace tiercel::platform {

#ifdef __EMSCRIPTEN__

// WebAssembly's memory never shrinks, and its mmap is malloc with more steps.
void* AllocatePages(size_t bytes) { return AllocateAligned(bytes, 4096); }
void FreePages(void* block, size_t /*bytes*/) { FreeAligned(block); }

#else

void* AllocatePages(size_t bytes) {
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return nullptr;
#ifdef MADV_HUGEPAGE
  madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return block;
}

void FreePages(void* block, size_t bytes) { munmap(block, bytes); }

#endif

void* AllocateAligned(size_t bytes, size_t alignment) {
  void* block = nullptr;
  return posix_memalign(&block, alignment, bytes) == 0 ? block : nullptr;
}

void FreeAligned(void* block) { std::free(block); }

}  // namespace tiercel::platform
