#pragma once

#include <cstdint>

#include "dnn/cuda/conv/sm90_stem_params.h"
#include "dnn/cuda/device/sm90_ptx.cuh"
#include "dnn/cuda/gemm/sm90_epilogue.cuh"
#include "dnn/cuda/gemm/sm90_pipeline.cuh"
#include "dnn/cuda/gemm/sm90_wgmma.cuh"

// Convolutions of images with few channels, read in whatever layout they come in.

namespace tiercel::cuda::conv {

// One plane of LoadPatch. Its `height` is 0 if it lies outside the volume.
template <class Load, class Pack>
__device__ __forceinline__ void LoadPlane(const StemParams& p, const void* data, uint32_t height,
                                          Pixel corner, uint32_t target, Load load, Pack pack) {
  // Enough loads in flight for the usual patch to take one trip to memory.
  constexpr int kBatch = 4;
  const ImageParams& image = p.image;
#pragma unroll 1
  for (int first = threadIdx.x; first < p.patch_cells; first += kBatch * kStemThreads) {
    decltype(load(true, data, 0)) values[kBatch][kCellElements];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int cell = first + i * kStemThreads;
      if (cell >= p.patch_cells) break;
      const uint32_t y = corner.y + p.patch_width.Quotient(cell);
      const uint32_t x = corner.x + p.patch_width.Remainder(cell) * p.grid.stride_x;
      const uint32_t width = y < height ? image.width : 0;
      const uint32_t offset = y * image.stride_y + x * image.stride_x;
#pragma unroll
      for (int e = 0; e < kCellElements; ++e) {
        values[i][e] =
            load(x + p.element_x[e] < width, data, static_cast<int>(offset + p.element_offset[e]));
      }
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int cell = first + i * kStemThreads;
      if (cell >= p.patch_cells) break;
      StoreShared(target + cell * kCellBytes, pack(values[i]));
    }
  }
}

// Converts the input of a tile to cells. `corner` is its top left input pixel, and counts the
// output's planes. load(inside, image, index) gives an element, and pack(elements) a cell.
template <class Load, class Pack>
__device__ __forceinline__ void LoadPatch(const StemParams& p, Pixel corner, int element_bytes,
                                          Load load, Pack pack) {
  const ImageParams& image = p.image;
  const gemm::DepthAxis& depth = p.depth;
  const int64_t volume = depth.planes.Quotient(corner.image) * image.image_stride;
  const int front = depth.planes.Remainder(corner.image) * depth.stride - depth.pad;
#pragma unroll 1
  for (int plane = 0; plane < p.patch_planes; ++plane) {
    const uint32_t z = front + plane * depth.dilation;
    const int64_t first = volume + static_cast<int>(z * image.height * image.stride_y);
    LoadPlane(p, static_cast<const char*>(image.data) + first * element_bytes,
              z < p.input_planes ? image.height : 0, corner,
              SharedBase() + p.patch_offset + plane * p.patch_cells * kCellBytes, load, pack);
  }
}

// Neighbouring outputs read windows that start one cell apart, and a matrix descriptor can say just
// that. So the tensor cores read the patch itself, and no window is ever copied. Each block keeps
// its weights and walks over tiles of 8 x 16 outputs, as two matrices of 8 x 8.
//
// `kind` does what depends on the type: it fetches the columns' terms, loads a patch, and finishes
// the accumulators.
template <int kColumns, class Kind>
__device__ __forceinline__ void Stem(const StemParams& p, const Kind& kind) {
  constexpr int kColumnChunks = kColumns / gemm::kChunkColumns;
  constexpr int kBlockBytes = kColumns * gemm::kRowBytes;
  const gemm::PixelGrid& grid = p.grid;
  const int first_column = blockIdx.y * kColumns;
  const uint32_t staged_bias = SharedBase() + p.bias_offset;
  for (int block = 0; block < p.weight_blocks; ++block) {
    const char* source = p.weights + block * p.weight_block_bytes + first_column * gemm::kRowBytes;
#pragma unroll
    for (int i = 0; i < kBlockBytes; i += kStemThreads * 16) {
      const int offset = i + threadIdx.x * 16;
      CopyBytesAsync(SharedBase() + block * kBlockBytes + offset, source + offset, 16);
    }
  }
  AwaitEarlierKernels();
  ReleaseLaterKernels();
  if (Warp() == 0) kind.FetchTerms(first_column, staged_bias);

  for (int tile = blockIdx.x; tile < p.tiles; tile += gridDim.x) {
    Pixel first = gemm::PixelOfRow(grid, tile);
    first.y *= kStemTileHeight;
    first.x *= kStemTileWidth;
    const Pixel corner = {first.image, first.y * grid.stride_y - grid.pad_y,
                          first.x * grid.stride_x - grid.pad_x};
    kind.Load(corner);
    WaitForAllCopies();
    FenceForAsyncUnits();
    __syncthreads();

    gemm::Accumulator acc[kColumns];
    if constexpr (gemm::kIntegers) {
      // Left undefined, they would count as live beside the floats made from the last ones.
#pragma unroll
      for (gemm::Accumulator& sum : acc) sum = 0;
    }
    static_assert(kCellBytes == gemm::kCursorUnit);
    const int eight_row_bytes = grid.stride_y * p.patch_width.value * kCellBytes;
    const uint32_t plane_steps = grid.kernel_height.value * p.cell_pairs;
    uint32_t plane = gemm::MatrixCursor(SharedBase() + p.patch_offset);
    uint32_t line = plane;
    uint32_t plane_end = plane_steps;
    int pair = 0;
#pragma unroll 1
    for (uint32_t step = 0; step < p.patch_planes * plane_steps; ++step) {
      const uint64_t b =
          gemm::SwizzledRows(gemm::MatrixCursor(SharedBase()) +
                             (step / 4 * kBlockBytes + step % 4 * 32) / gemm::kCursorUnit);
      BeginMultiplies();
      gemm::Multiply<kColumns>(acc, gemm::OverlappingRows(line + 2 * pair, eight_row_bytes), b,
                               step > 0);
      gemm::Multiply<kColumns>(acc + kColumns / 2,
                               gemm::OverlappingRows(line + 2 * pair + 8, eight_row_bytes), b,
                               step > 0);
      CommitMultiplies();
      if (++pair == p.cell_pairs) {
        pair = 0;
        line += grid.dilation_y * p.patch_width.value;
      }
      if (step + 1 == plane_end) {
        plane_end += plane_steps;
        line = plane += p.patch_cells;
      }
    }
    WaitForMultiplies<0>();
    gemm::PinAccumulators(acc);
    __syncthreads();  // The patch may be overwritten.

    gemm::Slab<2, kColumnChunks> slab = {.column = first_column + gemm::LaneColumn()};
#pragma unroll
    for (int block = 0; block < 2; ++block) {
      const int x = first.x + block * 8 + Lane() / 4;
      const int y = first.y + threadIdx.x / kWarpSize * 2;
      const int row = (first.image * grid.output_height + y) * grid.output_width + x;
      const int lines = x < grid.output_width ? grid.output_height - y : 0;
      slab.rows[2 * block] = lines > 0 ? row : -1;
      slab.rows[2 * block + 1] = lines > 1 ? row + grid.output_width : -1;
    }
    kind.Finish(slab, staged_bias, acc);
  }
}

}  // namespace tiercel::cuda::conv
