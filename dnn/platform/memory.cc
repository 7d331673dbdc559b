#include "dnn/platform/memory.h"

#include <sys/mman.h>

#include <cstdlib>

namespace tiercel::platform {

void* AllocatePages(size_t bytes) {
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return nullptr;
  madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}

void FreePages(void* block, size_t bytes) { munmap(block, bytes); }

void* AllocateAligned(size_t bytes, size_t alignment) {
  void* block = nullptr;
  return posix_memalign(&block, alignment, bytes) == 0 ? block : nullptr;
}

void FreeAligned(void* block) { std::free(block); }

}  // namespace tiercel::platform
