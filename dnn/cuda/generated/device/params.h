#pragma once

#include <cstdint>

#include "dnn/cuda/runtime/fault_record.h"

// The parameters of generated kernels, shared by the host and the GPU. Sizes travel here and not in
// a kernel's text, so that a new shape seldom needs a new kernel.

namespace tiercel::cuda::generated {

inline constexpr int kBlockThreads = 256;
// How many loads a thread issues before it uses the first, where it has that many.
inline constexpr int kLoadsInFlight = 8;
inline constexpr int kMaxAxes = 11;
inline constexpr int kMaxInputs = 8;

// The first parameter of every kernel.
struct Addresses {
  const void* inputs[kMaxInputs];
  void* outputs[2];
  void* workspace;
  FaultRecord* fault;
  uint32_t step;
};

// A size, and what divides 31-bit numbers by it without a division.
struct Extent {
  int64_t size;
  uint32_t multiplier;
  uint32_t shift;
};

// Numbers the positions in a shape that several tensors share, each with strides of its own.
template <int kTensors>
struct Walk {
  struct Axis {
    Extent extent;
    int64_t strides[kTensors];
  };

  int64_t count;
  int rank;
  Axis axes[kMaxAxes];  // The fastest first.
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
struct Teams {
  int lanes;  // The threads of one row: a power of two.
  // Whether neighbouring threads take neighbouring rows, not neighbouring elements of one.
  bool interleaved;
};

// The walk is over the output's elements, and the steps of inputs 0 and 1 are along the depth.
struct DotParams {
  Teams teams;
  int depth;
  MapParams map;
};

// A long reduction runs twice: into `parts` partial results for each row, and then over those.
enum class ReduceStage : uint8_t { kWhole, kIntoParts, kFromParts };

struct ReduceParams {
  Teams teams;
  ReduceStage stage;
  int parts;
  Walk<1> rows;
  Walk<1> members;
};

// For operators that work along one axis. The tensors are the input and the output.
struct RowParams {
  Teams teams;
  int64_t length;
  int64_t steps[2];
  Walk<2> rows;
};

struct NormParams {
  RowParams line;
  float epsilon;
};

struct TopKParams {
  RowParams line;
  int64_t k;
};

// Where the components of an index lead.
struct Indexing {
  int components;
  int64_t component_step;
  int64_t sizes[kMaxAxes];
  int64_t strides[kMaxAxes];
};

// The tensors are the output, the data less its indexed axes, and the indices.
struct GatherParams {
  Indexing indexing;
  Walk<3> walk;
};

// Of the updates to one slice the last wins, which takes a launch for each of these.
enum class ScatterStage : uint8_t { kClear, kClaim, kWrite };

// The walk is over the updates' slices, in the data less its indexed axes, and in the indices.
struct ScatterParams {
  ScatterStage stage;
  int64_t count;  // Of the output's elements.
  Extent slice;
  Indexing indexing;
  Walk<2> walk;
};

struct PadParams {
  struct Axis {
    Extent output;
    int64_t added;  // Before the first element that is kept.
    int64_t kept;
    int64_t stride;
  };

  int64_t count;
  int64_t first;  // The offset of the first element that is kept.
  int rank;
  Axis axes[kMaxAxes];  // The fastest first.
};

struct CountParams {
  int64_t count;
};

struct NonZeroParams {
  int64_t count;
  int rank;
  int64_t sizes[kMaxAxes];
};

inline constexpr int kMatMulTile = 64;

struct MatMulParams {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t a_strides[2];
  int64_t b_strides[2];
  Walk<2> batches;
};

// For Conv and Pool, on dense operands.
struct WindowParams {
  struct Axis {
    int64_t input;
    int64_t output;
    int64_t kernel;
    int64_t stride;
    int64_t dilation;
    int64_t pad_begin;
    int64_t pad_end;
  };

  int64_t count;
  int64_t taps;
  int64_t input_channels;
  int64_t output_channels;
  int64_t groups;
  int64_t pad_value;
  bool count_padding;
  int rank;
  Axis axes[kMaxAxes];  // The fastest first.
};

// Along each side of a cell. It bounds the time that an absurd box can take.
inline constexpr int kMaxRoiSamples = 1 << 13;

struct RoiPoolParams {
  int64_t count;
  int64_t images;
  int64_t height;
  int64_t width;
  int64_t channels;
  int64_t cells_down;
  int64_t cells_across;
  int samples;
};

enum class SuppressStage : uint8_t { kRank, kChoose, kList };

struct SuppressParams {
  SuppressStage stage;
  int64_t groups;  // Images times classes.
  int64_t classes;
  int64_t boxes;
  int64_t most;  // Boxes that a group may keep.
};

struct DftParams {
  int64_t count;  // Of complex numbers.
  int64_t length;
  bool inverse;
};

struct TreesParams {
  int64_t features;
  int64_t trees;
  int64_t nodes;
  int64_t leaves;
  int64_t outputs;
};

}  // namespace tiercel::cuda::generated
