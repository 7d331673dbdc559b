#pragma once

#include "dnn/cuda/device/params.h"

// Needs Index, X, Y, Filler (the constant's type), kWidth and kFill, as PadFill numbers it.

namespace tiercel::cuda::indexing {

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

}  // namespace tiercel::cuda::indexing

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::indexing {

enum { kConstant, kReflect, kEdge, kWrap };

// Where a position reads from; -1 for the constant.
Index Inside(Index position, Index size) {
  if (position >= 0 && position < size) return position;
  if (kFill == kConstant) return -1;
  if (kFill == kEdge || size == 1) return position < 0 ? 0 : size - 1;
  const int64_t period = kFill == kWrap ? size : 2 * (int64_t{size} - 1);
  const int64_t phase = (position % period + period) % period;
  return static_cast<Index>(phase < size ? phase : period - phase);
}

TIERCEL_KERNEL(pad, PadParams) {
  ReleaseLaterKernels();
  const Index position = ThreadNumber<Index>();
  Index rest = position;
  int64_t offset = p.first;
  bool inside = true;
#pragma unroll 1
  for (int i = 0; i < p.rank; ++i) {
    const PadParams::Axis& axis = p.axes[i];
    const Index source = Inside(Split(rest, axis.output) - axis.added, axis.kept);
    inside = inside && source >= 0;
    offset += source * axis.stride;
  }
  AwaitEarlierKernels();
  if (position >= p.count) return;

  Pack<Y, kWidth> results;
  if (inside) {
    const Pack<X, kWidth> found = LoadPack<kWidth>(static_cast<const X*>(at.inputs[0]) + offset);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) results.items[i] = Convert<Y>(found.items[i]);
  } else {
    const Y filler = Convert<Y>(*static_cast<const Filler*>(at.inputs[1]));
#pragma unroll
    for (int i = 0; i < kWidth; ++i) results.items[i] = filler;
  }
  StorePack(static_cast<Y*>(at.outputs[0]) + position * kWidth, results);
}

}  // namespace tiercel::cuda::indexing

#endif  // __CUDACC_RTC__
