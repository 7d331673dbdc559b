#pragma once

#include <cstdint>

#include "dnn/cpu/runtime/window_shape.h"
#include "dnn/cpu/simd/microkernels.h"

namespace tiercel::cpu {

// A Conv's outputs, cut into Winograd's tiles, which are numbered row by row through all planes.
// Under a dilation, a tile takes outputs that are that far apart.
struct WinogradTiling {
  // In a block, whose tiles are multiplied together.
  static constexpr int64_t kMaxTiles = 32;

  struct Corner {
    int64_t plane;
    int64_t y;
    int64_t x;
  };

  static const char* WhyNot(const WindowShape& shape) {
    const auto fits = [](const WindowAxis& axis) { return axis.kernel == 3 && axis.stride == 1; };
    return fits(shape.y) && fits(shape.x) && shape.groups == 1
               ? nullptr
               : "anything but a 3x3 window at stride 1, in one group";
  }

  explicit WinogradTiling(const WindowShape& shape)
      : down(TilesAlong(shape.y)),
        across(TilesAlong(shape.x)),
        count(shape.batch * shape.z.output * down * across) {}

  int64_t Blocks(int threads) const {
    const int64_t least = CeilDiv(count, kMaxTiles);
    return least > threads ? RoundUp<int64_t>(least, threads) : least;
  }

  Corner CornerOf(const WindowShape& shape, int64_t tile) const {
    const auto start = [](const WindowAxis& axis, int64_t index) {
      return index * kWinogradTile - index % axis.dilation * (kWinogradTile - 1);
    };
    const int64_t line = tile / across;
    return {line / down, start(shape.y, line % down), start(shape.x, tile % across)};
  }

  // The outputs along one side of a tile that starts there.
  static int64_t Extent(const WindowAxis& axis, int64_t start) {
    return std::min<int64_t>(kWinogradTile, CeilDiv(axis.output - start, axis.dilation));
  }

  // The 6x6 input pixels of a tile, under that plane of the filter.
  template <class T>
  void FindPixels(const WindowShape& shape, int64_t tile, int64_t z_tap, const void* images,
                  int64_t pixel_stride, const T* padding, const T** pixels) const {
    const Corner corner = CornerOf(shape, tile);
    const int64_t z = shape.z.Position(corner.plane % shape.z.output, z_tap);
    const int64_t plane = corner.plane / shape.z.output * shape.z.input + z;
    for (int row = 0; row < kWinogradSpan; ++row) {
      const int64_t y = shape.y.Position(corner.y, row);
      for (int column = 0; column < kWinogradSpan; ++column) {
        const int64_t x = shape.x.Position(corner.x, column);
        const int64_t pixel = (plane * shape.y.input + y) * shape.x.input + x;
        *pixels++ = shape.z.Contains(z) && shape.y.Contains(y) && shape.x.Contains(x)
                        ? static_cast<const T*>(images) + pixel * pixel_stride
                        : padding;
      }
    }
  }

  int64_t down;
  int64_t across;
  int64_t count;

 private:
  static int64_t TilesAlong(const WindowAxis& axis) {
    const int64_t period = kWinogradTile * axis.dilation;
    return axis.output / period * axis.dilation + std::min(axis.output % period, axis.dilation);
  }
};

}  // namespace tiercel::cpu
