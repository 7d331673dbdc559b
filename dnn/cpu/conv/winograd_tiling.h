#pragma once

#include <cstdint>

#include "dnn/cpu/runtime/window_shape.h"
#include "dnn/cpu/simd/microkernels.h"

namespace tiercel::cpu {

// A Conv's outputs, cut into Winograd's tiles, which are numbered row by row through all images.
struct WinogradTiling {
  // In a block, whose tiles are multiplied together.
  static constexpr int64_t kMaxTiles = 32;

  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  static const char* WhyNot(const WindowShape& shape) {
    const auto fits = [](const WindowAxis& axis) {
      return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
    };
    const bool plain = shape.IsPlanar() && fits(shape.y) && fits(shape.x) && shape.groups == 1;
    return plain ? nullptr : "anything but a plain 3x3 window";
  }

  explicit WinogradTiling(const WindowShape& shape)
      : down(CeilDiv<int64_t>(shape.y.output, kWinogradTile)),
        across(CeilDiv<int64_t>(shape.x.output, kWinogradTile)),
        count(shape.batch * down * across) {}

  int64_t Blocks(int threads) const {
    const int64_t least = CeilDiv(count, kMaxTiles);
    return least > threads ? RoundUp<int64_t>(least, threads) : least;
  }

  Corner CornerOf(int64_t tile) const {
    const int64_t line = tile / across;
    return {line / down, line % down * kWinogradTile, tile % across * kWinogradTile};
  }

  // The 6x6 input pixels of a tile.
  template <class T>
  void FindPixels(const WindowShape& shape, int64_t tile, const void* images, int64_t pixel_stride,
                  const T* padding, const T** pixels) const {
    const Corner corner = CornerOf(tile);
    for (int row = 0; row < kWinogradSpan; ++row) {
      const int64_t y = shape.y.Position(corner.y, row);
      for (int column = 0; column < kWinogradSpan; ++column) {
        const int64_t x = shape.x.Position(corner.x, column);
        const int64_t pixel = (corner.image * shape.y.input + y) * shape.x.input + x;
        *pixels++ = shape.y.Contains(y) && shape.x.Contains(x)
                        ? static_cast<const T*>(images) + pixel * pixel_stride
                        : padding;
      }
    }
  }

  int64_t down;
  int64_t across;
  int64_t count;
};

}  // namespace tiercel::cpu
