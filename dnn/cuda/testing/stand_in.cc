// Plays an old NVIDIA driver, and whichever cuDNN a test sets.

#include <cstddef>

#pragma GCC visibility push(default)
extern "C" {

size_t cudnn_version = 0;
size_t cudnn_cuda_version = 0;

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names.
int cuDriverGetVersion(int* version) {
  *version = 12040;
  return 0;
}
size_t cudnnGetVersion() { return cudnn_version; }
size_t cudnnGetCudartVersion() { return cudnn_cuda_version; }
// NOLINTEND(readability-identifier-naming)
}
#pragma GCC visibility pop
