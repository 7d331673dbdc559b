#include "dnn/platform/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

namespace tiercel::platform {

#ifdef __EMSCRIPTEN__

// WebAssembly's memory never shrinks, and its mmap is malloc with more steps.
void* AllocatePages(size_t bytes) { return AllocateAligned(bytes, 4096); }
void FreePages(void* block, size_t /*bytes*/) { FreeAligned(block); }

#else

void* AllocatePages(size_t bytes) {
  // Only aligned stretches get huge pages, and Linux aligns only a mapping of whole ones.
  constexpr size_t kHugePage = size_t{2} << 20;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (bytes > SIZE_MAX - 2 * kHugePage) return nullptr;
  bytes = (bytes + page - 1) / page * page;
  void* mapping =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const size_t before = -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  char* block = static_cast<char*>(mapping) + before;
  if (before > 0) munmap(mapping, before);
  munmap(block + bytes, kHugePage - before);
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
