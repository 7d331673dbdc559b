#pragma once

#include <algorithm>
#include <cstdint>

#include "dnn/core/function_ref.h"
#include "dnn/core/problem.h"
#include "dnn/cpu/runtime/workspace.h"

namespace tiercel::cpu {

// One spatial dimension of a Conv or Pool.
struct WindowAxis {
  int64_t Position(int64_t index, int64_t tap) const {
    return index * stride + tap * dilation - pad;
  }
  bool Contains(int64_t position) const { return position >= 0 && position < input; }
  // The taps of an output whose positions lie in [begin, end).
  Part TapsWithin(int64_t index, int64_t begin, int64_t end) const {
    const auto taps_before = [&](int64_t limit) {
      return std::min(CeilDiv(std::max<int64_t>(limit - Position(index, 0), 0), dilation), kernel);
    };
    return {taps_before(begin), taps_before(end) - taps_before(begin)};
  }
  Part TapsInside(int64_t index) const { return TapsWithin(index, 0, input); }
  // Each output reads just the input at its own position.
  bool IsIdentity() const { return kernel == 1 && stride == 1 && pad == 0 && input == output; }

  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad = 0;
  int64_t pad_end = 0;
};

// A Conv or Pool of up to three spatial dimensions; those that it lacks have size 1.
struct WindowShape {
  // Null, or the reason to decline a step that has more.
  static const char* WhyNotRank(const Problem& problem);
  // Likewise, or one that fails WhyNotFloatStep.
  static const char* WhyNot(const Problem& problem);
  static WindowShape Of(const Problem& problem);

  int64_t taps() const { return z.kernel * y.kernel * x.kernel; }
  int64_t output_pixels() const { return batch * z.output * y.output * x.output; }
  bool IsPlanar() const { return z.IsIdentity() && z.input == 1; }
  bool IsPointwise() const { return z.IsIdentity() && y.IsIdentity() && x.IsIdentity(); }
  bool IsDepthwise() const { return groups == channels && filters == channels; }
  // For a kernel that goes by output rows and mixes no channels. A signal is one long row, so it
  // looks for an interrupt after this many pixels. That is about a millisecond's work.
  int64_t PixelsBetweenInterrupts() const {
    return 1 + (int64_t{1} << 23) / (taps() * std::max<int64_t>(channels, 32));
  }

  // Calls visit(run, column, tap, line) for each run of `pixels` within an output row, and each row
  // of the kernel. The run starts in that output column, and the kernel row with that tap. `line`
  // numbers the first pixel of the input row beneath it, and is negative in the padding.
  void ForEachKernelRow(Part pixels,
                        FunctionRef<void(Part, int64_t, int64_t, int64_t)> visit) const;

  int64_t batch;
  WindowAxis z;
  WindowAxis y;
  WindowAxis x;
  int64_t channels;
  int64_t filters;
  int64_t groups;
};

// Fills [pixels, taps] with the input pixel that each tap of those outputs reads, for
// GemmArgs::a_table. Taps in the padding get `zeros`.
void FillPixelTable(const WindowShape& shape, const float* image, int64_t pixel_stride,
                    const float* zeros, Part pixels, const float** table);

}  // namespace tiercel::cpu
