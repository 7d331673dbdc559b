#pragma once

// Shared with generated kernels, so it includes nothing.

namespace tiercel::cuda {

// Host memory that the GPU can write. The first thread to set `claimed` fills in the rest.
struct FaultRecord {
  unsigned claimed;
  unsigned step;
  long long index;
  long long size;
};

}  // namespace tiercel::cuda
