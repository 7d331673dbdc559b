#include "dnn/platform/small_pages.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace tiercel::platform {

// The system refuses a block that does not start on a page, and that is no huge one anyway.
void UseSmallPages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef __linux__
  madvise(block, bytes, MADV_NOHUGEPAGE);
#endif
}

}  // namespace tiercel::platform
