#pragma once

#include <cstdint>

#include "dnn/cuda/device/basics.h"
#include "dnn/gpu/walk_params.h"

// The parameters that the kernels of several operators share. Sizes travel here and not in
// a kernel's text, so that a new shape seldom needs a new kernel.

namespace tiercel::cuda {

using gpu::Extent;
using gpu::kMaxAxes;
using gpu::Walk;

// The block size of every kernel that TIERCEL_KERNEL declares.
inline constexpr int kBlockThreads = 256;
// How many loads a thread issues before it uses the first, where it has that many.
inline constexpr int kLoadsInFlight = 8;
inline constexpr int kMaxInputs = 8;

// Host memory that the GPU can write. The first thread to set `claimed` fills in the rest.
struct FaultRecord {
  unsigned claimed;
  unsigned step;
  long long index;
  long long size;
};

// The first parameter of every kernel that NVRTC compiles. Absent inputs are null.
struct Addresses {
  const void* inputs[kMaxInputs];
  void* outputs[2];  // The first and the last, which are the same if there is only one.
  void* workspace;
  FaultRecord* fault;
  uint32_t step;
};

inline constexpr int kLooseElements = 4;

// The output is tensor 0, and input i is tensor i + 1.
struct MapParams {
  // Each position is a pack of neighbours along the output's last dimension, or else up to
  // kLooseElements of that dimension, as far apart as the walk's first axis is long.
  bool packed;
  int64_t length;                 // Of that dimension.
  int64_t steps[kMaxInputs + 1];  // Along it.
  Walk<kMaxInputs + 1> walk;
};

// How a block's threads are shared out among rows.
struct ThreadGroups {
  int lanes;  // The threads of one row: a power of two.
  // Whether neighbouring threads take neighbouring rows, not neighbouring elements of one.
  bool interleaved;
};

// For operators that work along one axis. The tensors are the input and the output.
struct RowParams {
  ThreadGroups thread_groups;
  int64_t length;
  int64_t steps[2];
  Walk<2> rows;
};

// Where the components of an index lead.
struct Indexing {
  int components;
  int64_t component_step;
  int64_t sizes[kMaxAxes];
  int64_t strides[kMaxAxes];
};

// The range of a clamp.
struct Bounds {
  float low;
  float high;
};

// One spatial dimension of a sliding window: what a kernel is compiled for, and what it is told.
struct Taps {
  constexpr int Reach(int outputs) const {
    return (outputs - 1) * stride + (count - 1) * dilation + 1;
  }

  int count;
  int stride;
  int dilation;
};

struct PlaneAxis {
  int input;
  int output;
  int pad_begin;
  int pad_end;
};

// A window that slides over dense channels-last images. A matrix has an image for each row.
struct Planes {
  Taps taps_y;
  Taps taps_x;
  PlaneAxis y;
  PlaneAxis x;
  int channels;
};

// min(max(round(x * factor) + zero, low), high). A float8 needs only the factor.
struct Quantizing {
  float factor = 1;
  float zero = 0;
  Bounds bounds = {};
};

}  // namespace tiercel::cuda
