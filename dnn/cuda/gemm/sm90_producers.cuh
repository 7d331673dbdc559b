#pragma once

#include <cstdint>

#include "dnn/cuda/device/sm90_ptx.cuh"
#include "dnn/cuda/gemm/sm90_operands.cuh"
#include "dnn/cuda/gemm/sm90_params.h"
#include "dnn/cuda/gemm/sm90_pipeline.cuh"

// The threads that fill the GEMM kernel's rings.

namespace tiercel::cuda::gemm {

class RingWriter {
 public:
  __device__ RingWriter(const RingParams& ring, uint32_t full_barriers, int slice)
      : ring_(ring),
        at_(ring, full_barriers, SharedBase() + ring.offset + slice * ring.slice_bytes,
            ring.stage_bytes, 0) {}

  // Calls load(target, barrier) for each of the next `count` stages, as they become free.
  template <class Load>
  __device__ __forceinline__ void Fill(int count, Load load) {
    const auto fill = [&] {
      load(at_.data, at_.barrier);
      ArriveExpecting(at_.barrier, ring_.load_bytes);
      at_.Step();
    };
#pragma unroll 1
    while (count > 0) {
      const int run = min(count, at_.left);
      int i = run;
      if (at_.lap == 0) {
#pragma unroll 1
        do fill();
        while (--i > 0);
      } else {
#pragma unroll 1
        do {
          WaitUntilFree();
          fill();
        } while (--i > 0);
      }
      at_.EndRun(run);
      count -= run;
    }
  }

  // Keeps the block alive until the others of its cluster have signalled it for the last time.
  __device__ __forceinline__ void Drain() {
    if (ring_.sharers == 1) return;
#pragma unroll 1
    for (int i = 0; i < at_.stages; ++i) {
      if (at_.lap > 0) WaitUntilFree();
      at_.Step();
      at_.EndRun(1);
    }
  }

 private:
  __device__ void WaitUntilFree() const { Wait(at_.barrier + kEmptyBarrierDistance, ~at_.lap & 1); }

  const RingParams& ring_;
  RingCursor at_;
};

// Weights are constants, so this runs ahead while the previous kernel is still at work.
__device__ __forceinline__ void ProduceWeights(const GemmParams& p, const Work& work,
                                               int tile_columns) {
  const RingParams& ring = p.weight_ring;
  RingWriter writer(ring, Barriers(p, kWeightsFull), work.Slice(ring));
  const int blocks = work.steps * p.blocks_per_step;
  const int tiles = p.weights_stay ? 1 : work.tiles;
  for (int ordinal = 0; ordinal < tiles; ++ordinal) {
    const int2 place = work.Place(p, ordinal);
    int column = place.x * tile_columns;
    if (__builtin_expect(p.has_depth, false)) {
      const Divisor& tiled = p.groups.tiled_columns;
      column = tiled.Quotient(column) * Padded(p.epilogue.columns, kChunkColumns) +
               tiled.Remainder(column);
    }
    const char* source = p.weights + work.first_step * p.blocks_per_step * p.weight_block_bytes +
                         int64_t{column} * kRowBytes + work.Slice(ring) * ring.slice_bytes;
    writer.Fill(blocks, [&](uint32_t target, uint32_t barrier) {
      LoadBytes(target, source, ring.slice_bytes, barrier, ring.sharers);
      source += p.weight_block_bytes;
    });
  }
  writer.Drain();
}

// The taps of the window whose top left pixel belongs to `row`. A patch holds those of a line or of
// a plane at once.
struct WindowWalk {
  __device__ WindowWalk(const GemmParams& p, int row, int first_step) {
    const PixelGrid& grid = p.grid;
    const Pixel pixel = PixelOfRow(grid, row);
    corner = {pixel.image, pixel.y * grid.stride_y - grid.pad_y,
              pixel.x * grid.stride_x - grid.pad_x};
    const bool is_patch = p.blocks_per_step > 1;
    const int tap = p.steps_per_channel_block.Remainder(first_step);
    first_line = is_patch ? tap : grid.kernel_width.Quotient(tap);
    dx = is_patch ? 0 : grid.kernel_width.Remainder(tap) * grid.dilation_x;
    dy = first_line * grid.dilation_y;
    last_dx = is_patch ? 0 : (grid.kernel_width.value - 1) * grid.dilation_x;
    last_dy = (grid.kernel_height.value - 1) * grid.dilation_y;
  }

  // True if it starts over.
  __device__ bool Step(const PixelGrid& grid) {
    const bool ends_line = dx == last_dx;
    const bool ends_window = ends_line && dy == last_dy;
    dx = ends_line ? 0 : dx + grid.dilation_x;
    dy = ends_window ? 0 : dy + (ends_line ? grid.dilation_y : 0);
    return ends_window;
  }

  Pixel corner;
  int first_line;
  int dx;
  int dy;
  int last_dx;
  int last_dy;
};

// The same through each plane of the window in turn, for the tile that starts at `column`.
struct VolumeWalk {
  __device__ VolumeWalk(const GemmParams& p, int row, int column, int first_step)
      : plane(p, row, first_step) {
    const DepthAxis& depth = p.depth;
    const Pixel& first = plane.corner;
    corner = {depth.planes.Quotient(first.image) + p.groups.tiled_columns.Quotient(column),
              depth.planes.Remainder(first.image) * depth.stride - depth.pad, first.y, first.x};
    plane.dy = p.grid.kernel_height.Remainder(plane.first_line) * p.grid.dilation_y;
    dz = p.grid.kernel_height.Quotient(plane.first_line) * depth.dilation;
  }

  __device__ bool Step(const GemmParams& p) {
    const bool ends_plane = plane.Step(p.grid);
    const bool ends_window = ends_plane && dz == p.depth.reach;
    dz = ends_window ? 0 : dz + (ends_plane ? p.depth.dilation : 0);
    return ends_window;
  }

  WindowWalk plane;
  Voxel corner;
  int dz;
};

__device__ __forceinline__ void ProduceActivations(const GemmParams& p, const Work& work,
                                                   int tile_rows, int tile_columns) {
  const RingParams& ring = p.activation_ring;
  RingWriter writer(ring, Barriers(p, kActivationsFull), work.Slice(ring));
  const auto wait_once = [&](int ordinal) {
    if (ordinal > 0) return;
    AwaitEarlierKernels();
    ReleaseLaterKernels();
  };
  for (int ordinal = 0; ordinal < work.tiles; ++ordinal) {
    const int2 place = work.Place(p, ordinal);
    const int slice_offset = work.Slice(ring) * ring.slice_bytes;
    const int row = place.y * tile_rows + slice_offset / kRowBytes;
    int channel = p.steps_per_channel_block.Quotient(work.first_step) * kOperandsPerRow;
    if (!p.im2col) {
      wait_once(ordinal);
      writer.Fill(work.steps, [&](uint32_t target, uint32_t barrier) {
        LoadBox(target, &p.activations, channel, row, barrier, ring.sharers);
        channel += kOperandsPerRow;
      });
    } else if (!p.has_depth) {
      WindowWalk walk(p, row, work.first_step);
      wait_once(ordinal);
      writer.Fill(work.steps, [&](uint32_t target, uint32_t barrier) {
        LoadPixels(target, &p.activations, channel, walk.corner, walk.dx, walk.dy, barrier,
                   ring.sharers);
        channel += walk.Step(p.grid) ? kOperandsPerRow : 0;
      });
    } else {
      VolumeWalk walk(p, row, place.x * tile_columns, work.first_step);
      wait_once(ordinal);
      writer.Fill(work.steps, [&](uint32_t target, uint32_t barrier) {
        LoadVoxels(target, &p.activations, channel, walk.corner, walk.plane.dx, walk.plane.dy,
                   walk.dz, barrier, ring.sharers);
        channel += walk.Step(p) ? kOperandsPerRow : 0;
      });
    }
    int column = place.x * tile_columns;
    writer.Fill(p.residual_boxes, [&](uint32_t target, uint32_t barrier) {
      LoadBox(target - slice_offset, &p.residual, column, place.y * tile_rows, barrier, 1);
      column += p.box_columns;
    });
  }
  writer.Drain();
}

}  // namespace tiercel::cuda::gemm
