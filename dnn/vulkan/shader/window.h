#pragma once

#include "dnn/core/window.h"
#include "dnn/vulkan/shader/shader.h"

namespace tiercel::vulkan {

// A window that slides over x [N, spatial..., C].
class SlidingWindow {
 public:
  SlidingWindow(Shader& shader, const WindowGeometry& geometry, const TensorDesc& x)
      : shader_(shader), geometry_(geometry), x_(x) {}

  // For an output pixel, numbered across images: the position of its first tap along each spatial
  // dimension, and then that tap's offset.
  Pack Corner(const Value& pixel) const {
    Pack corner(rank(), 0);
    Value rest = pixel;
    Value offset = 0;
    for (int axis = rank() - 1; axis >= 0; --axis) {
      const Value size = shader_.Number(geometry_.output[axis]);
      const Value outer = shader_.Quotient(rest, geometry_.output[axis]);
      corner[axis] = (rest - outer * size) * geometry_.strides[axis] - geometry_.pads_begin[axis];
      offset = offset + corner[axis] * shader_.Number(x_.strides[axis + 1]);
      rest = outer;
    }
    corner.push_back(x_.shape[0] == 1 ? offset : offset + rest * shader_.Number(x_.strides[0]));
    return corner;
  }

  struct Tap {
    Value offset;  // Of the pixel's first channel.
    Value inside;
    Value within_padding;
  };
  // `number` counts the taps in row-major order.
  Tap TapOf(const Pack& corner, const Value& number) const {
    Tap tap = {corner.back(), true, true};
    Value rest = number;
    for (int axis = rank() - 1; axis >= 0; --axis) {
      const int64_t size = geometry_.kernel[axis];
      const Value step = (axis == 0 && size > 1 ? rest : rest % size) * geometry_.dilations[axis];
      rest = rest / size;
      tap.offset = tap.offset + step * shader_.Number(x_.strides[axis + 1]);
      const Value position = corner[axis] + step;
      const Value extent = shader_.Number(geometry_.input[axis]);
      tap.inside = tap.inside & Below(position, extent);
      tap.within_padding = tap.within_padding & (position < extent + geometry_.pads_end[axis]);
    }
    return tap;
  }

  // A few taps are unrolled, so that their loads overlap.
  void ForTaps(FunctionRef<void(Value)> body) const {
    const int64_t taps = ElementCount(geometry_.kernel);
    const int64_t unrolled = taps <= 9                      ? taps
                             : geometry_.kernel.back() <= 9 ? geometry_.kernel.back()
                                                            : 1;
    For(shader_, 0, taps / unrolled, 1, [&](Value outer) {
      for (int64_t i = 0; i < unrolled; ++i) body(outer * unrolled + i);
    });
  }

  // Whether every position fits in the 32-bit arithmetic above.
  static bool Fits(const WindowGeometry& g) {
    for (int axis = 0; axis < g.input.size(); ++axis) {
      const int64_t sizes[] = {g.input[axis],     g.kernel[axis],     g.strides[axis],
                               g.dilations[axis], g.pads_begin[axis], g.pads_end[axis]};
      for (const int64_t size : sizes) {
        if (size > 1 << 28) return false;
      }
    }
    return ElementCount(g.kernel) <= 1 << 28;
  }

 private:
  int rank() const { return geometry_.input.size(); }

  Shader& shader_;
  const WindowGeometry& geometry_;
  const TensorDesc& x_;
};

}  // namespace tiercel::vulkan
