#pragma once

#include "dnn/cuda/device/params.h"

namespace tiercel::cuda {

// For Conv and Pool, on dense operands.
struct DenseWindowParams {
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

}  // namespace tiercel::cuda

#ifdef __CUDACC_RTC__

namespace tiercel::cuda {

struct Tap {
  int64_t pixel;  // Of the input, counted over the whole batch.
  bool inside;
  bool within_padding;
};

// What tap number `tap` of the output's pixel number `pixel` reads.
inline Tap FindTap(const DenseWindowParams& p, int64_t pixel, int64_t tap) {
  Tap found = {0, true, true};
  int64_t pitch = 1;
#pragma unroll 1
  for (int i = 0; i < p.rank; ++i) {
    const DenseWindowParams::Axis& axis = p.axes[i];
    const int64_t position = Split(pixel, axis.output) * axis.stride +
                             Split(tap, axis.kernel) * axis.dilation - axis.pad_begin;
    found.inside = found.inside && position >= 0 && position < axis.input;
    found.within_padding = found.within_padding && position < axis.input + axis.pad_end;
    found.pixel += position * pitch;
    pitch *= axis.input;
  }
  found.pixel += pixel * pitch;
  return found;
}

}  // namespace tiercel::cuda

#endif  // __CUDACC_RTC__
