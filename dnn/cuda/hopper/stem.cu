// Convolutions of images with few channels, read in whatever layout and float type they come in.

#include <cstdint>

#include "dnn/cuda/hopper/curves.cuh"
#include "dnn/cuda/hopper/element.cuh"
#include "dnn/cuda/hopper/epilogue.cuh"
#include "dnn/cuda/hopper/params.h"
#include "dnn/cuda/hopper/pipeline.cuh"
#include "dnn/cuda/hopper/ptx.cuh"
#include "dnn/cuda/hopper/wgmma.cuh"

namespace tiercel::cuda::hopper {
namespace {

// Volatile, so that it stays below the wait for the earlier kernels.
template <bool kIsFloat>
__device__ __forceinline__ float LoadOrZero(bool inside, const void* data, int64_t index) {
  if constexpr (kIsFloat) {
    float value = 0;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.f32 %0, [%1]; }"
                 : "+f"(value)
                 : "l"(static_cast<const float*>(data) + index), "r"(uint32_t{inside}));
    return value;
  } else {
    uint16_t element = 0;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u16 %0, [%1]; }"
                 : "+h"(element)
                 : "l"(static_cast<const uint16_t*>(data) + index), "r"(uint32_t{inside}));
    return Widen(element);
  }
}

// Converts the input of a tile to cells. `corner` is its top left input pixel.
template <bool kIsFloat>
__device__ __forceinline__ void LoadPatch(const StemParams& p, Pixel corner) {
  // Enough loads in flight for the usual patch to take one trip to memory.
  constexpr int kBatch = 4;
  const ImageParams& image = p.image;
  const void* data =
      static_cast<const char*>(image.data) + corner.image * image.image_stride * (kIsFloat ? 4 : 2);
#pragma unroll 1
  for (int first = threadIdx.x; first < p.patch_cells; first += kBatch * kStemThreads) {
    float values[kBatch][kCellElements];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int cell = first + i * kStemThreads;
      if (cell >= p.patch_cells) break;
      const uint32_t y = corner.y + p.patch_width.Quotient(cell);
      const uint32_t x = corner.x + p.patch_width.Remainder(cell) * p.grid.stride_x;
      const uint32_t width = y < image.height ? image.width : 0;
      const uint32_t offset = y * image.stride_y + x * image.stride_x;
#pragma unroll
      for (int e = 0; e < kCellElements; ++e) {
        values[i][e] = LoadOrZero<kIsFloat>(x + p.element_x[e] < width, data,
                                            static_cast<int>(offset + p.element_offset[e]));
      }
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int cell = first + i * kStemThreads;
      if (cell >= p.patch_cells) break;
      StoreShared(SharedBase() + p.patch_offset + cell * kCellBytes, NarrowEight(values[i]));
    }
  }
}

// Neighbouring outputs read windows that start one cell apart, and a matrix descriptor can say just
// that. So the tensor cores read the patch itself, and no window is ever copied. Each block keeps
// its weights and walks over tiles of 8 x 16 outputs, as two matrices of 8 x 8.
template <int kColumns>
__device__ __forceinline__ void Stem(const StemParams& p) {
  constexpr int kColumnChunks = kColumns / kChunkColumns;
  constexpr int kBlockBytes = kColumns * kRowBytes;
  const PixelGrid& grid = p.grid;
  const int first_column = blockIdx.y * kColumns;
  const uint32_t staged_bias = SharedBase() + p.bias_offset;
  for (int block = 0; block < p.weight_blocks; ++block) {
    const char* source = p.weights + block * p.weight_block_bytes + first_column * kRowBytes;
#pragma unroll
    for (int i = 0; i < kBlockBytes; i += kStemThreads * 16) {
      const int offset = i + threadIdx.x * 16;
      CopyAsync(SharedBase() + block * kBlockBytes + offset, source + offset, 16);
    }
  }
  WaitForEarlierKernels();
  LetNextKernelStart();
  if (WarpIndex() == 0) FetchBias<kColumns>(p.epilogue, first_column, staged_bias);

  for (int tile = blockIdx.x; tile < p.tiles; tile += gridDim.x) {
    Pixel first = PixelOfRow(grid, tile);
    first.y *= kStemTileHeight;
    first.x *= kStemTileWidth;
    const Pixel corner = {first.image, first.y * grid.stride_y - grid.pad_y,
                          first.x * grid.stride_x - grid.pad_x};
    if (p.image.is_float) {
      LoadPatch<true>(p, corner);
    } else {
      LoadPatch<false>(p, corner);
    }
    WaitForCopies();
    FenceForAsyncUnits();
    __syncthreads();

    float sums[kColumns];
    static_assert(kCellBytes == kCursorUnit);
    const int eight_row_bytes = grid.stride_y * p.patch_width.value * kCellBytes;
    uint32_t line = MatrixCursor(SharedBase() + p.patch_offset);
    int pair = 0;
#pragma unroll 1
    for (uint32_t step = 0; step < grid.kernel_height.value * p.cell_pairs; ++step) {
      const uint64_t b = SwizzledRows(MatrixCursor(SharedBase()) +
                                      (step / 4 * kBlockBytes + step % 4 * 32) / kCursorUnit);
      BeginMultiplies();
      Multiply<kColumns>(sums, OverlappingRows(line + 2 * pair, eight_row_bytes), b, step > 0);
      Multiply<kColumns>(sums + kColumns / 2, OverlappingRows(line + 2 * pair + 8, eight_row_bytes),
                         b, step > 0);
      CommitMultiplies();
      if (++pair == p.cell_pairs) {
        pair = 0;
        line += grid.dilation_y * p.patch_width.value;
      }
    }
    WaitForMultiplies<0>();
    PinSums(sums);
    __syncthreads();  // The patch may be overwritten.

    Slab<2, kColumnChunks> slab = {.column = first_column + LaneColumn()};
#pragma unroll
    for (int block = 0; block < 2; ++block) {
      const int x = first.x + block * 8 + LaneIndex() / 4;
      const int y = first.y + threadIdx.x / kWarpSize * 2;
      const int row = (first.image * grid.output_height + y) * grid.output_width + x;
      const int lines = x < grid.output_width ? grid.output_height - y : 0;
      slab.rows[2 * block] = lines > 0 ? row : -1;
      slab.rows[2 * block + 1] = lines > 1 ? row + grid.output_width : -1;
    }
    slab.ScaleAndAddBias(p.epilogue.scale, staged_bias, sums);
    ApplyCurve(p.epilogue, sums);
    slab.Store(p.epilogue, sums);
  }
}

// Writes 8 elements of the matrix whose rows are the windows, ordered by channel, line and column.
template <bool kIsFloat>
__device__ __forceinline__ void UnfoldVector(const UnfoldParams& p, int vector) {
  const ImageParams& image = p.image;
  const PixelGrid& grid = p.grid;
  const Pixel pixel = PixelOfRow(grid, p.row_vectors.Quotient(vector));
  float values[8];
#pragma unroll
  for (int e = 0; e < 8; ++e) {
    const int index = p.row_vectors.Remainder(vector) * 8 + e;
    const int line = grid.kernel_width.Quotient(index);
    const int channel = grid.kernel_height.Quotient(line);
    const uint32_t y =
        pixel.y * grid.stride_y - grid.pad_y + grid.kernel_height.Remainder(line) * grid.dilation_y;
    const uint32_t x =
        pixel.x * grid.stride_x - grid.pad_x + grid.kernel_width.Remainder(index) * grid.dilation_x;
    const int offset = channel * image.stride_channel + y * image.stride_y + x * image.stride_x;
    values[e] = LoadOrZero<kIsFloat>(channel < p.channels && y < image.height && x < image.width,
                                     image.data, pixel.image * image.image_stride + offset);
  }
  static_cast<uint4*>(p.matrix)[vector] = NarrowEight(values);
}

}  // namespace

extern "C" __global__ void __launch_bounds__(kStemThreads, kStemResidentBlocks)
    hopper_stem_32(const __grid_constant__ StemParams params) {
  Stem<32>(params);
}

extern "C" __global__ void __launch_bounds__(kStemThreads, kStemResidentBlocks)
    hopper_stem_64(const __grid_constant__ StemParams params) {
  Stem<64>(params);
}

extern "C" __global__ void __launch_bounds__(kUnfoldThreads)
    hopper_unfold(const __grid_constant__ UnfoldParams params) {
  const uint32_t vector = blockIdx.x * kUnfoldThreads + threadIdx.x;
  WaitForEarlierKernels();
  LetNextKernelStart();
  if (vector >= params.vectors) return;
  if (params.image.is_float) {
    UnfoldVector<true>(params, vector);
  } else {
    UnfoldVector<false>(params, vector);
  }
}

}  // namespace tiercel::cuda::hopper
