// Plays an old NVIDIA driver and an old cuDNN.

#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names.
extern "C" [[gnu::visibility("default")]] int cuDriverGetVersion(int* version) {
  *version = 12040;
  return 0;
}

extern "C" [[gnu::visibility("default")]] size_t cudnnGetVersion() { return 90100; }
// NOLINTEND(readability-identifier-naming)
