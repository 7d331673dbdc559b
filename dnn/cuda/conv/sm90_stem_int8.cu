// The stem and the copy of a convolution's windows, on 8-bit integers.

#include <cstdint>

#include "dnn/cuda/conv/sm90_stem.cuh"
#include "dnn/cuda/gemm/sm90_quantized_slab.cuh"

namespace tiercel::cuda::conv {
namespace {

using gemm::Accumulator;
using gemm::kChunkColumns;
using gemm::PixelGrid;
using gemm::PixelOfRow;
using gemm::QuantizedParams;
using gemm::QuantizedSlab;

// See Stem.
template <int kColumns>
struct ByteStem {
  using TileSlab = QuantizedSlab<2, kColumns / kChunkColumns>;

  __device__ __forceinline__ void FetchTerms(int first_column, uint32_t staged) const {
    TileSlab::FetchTerms(p.epilogue, q, first_column, staged);
  }

  __device__ __forceinline__ void Load(Pixel corner) const {
    // Volatile, so that it stays below the wait for the earlier kernels.
    const auto load = [&](bool inside, const void* data, int index) {
      uint32_t byte = p.image.padding;
      asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.u8 %0, [%1]; }"
                   : "+r"(byte)
                   : "l"(static_cast<const uint8_t*>(data) + index), "r"(uint32_t{inside}));
      return byte;
    };
    const auto word = [](const uint32_t* bytes) {
      return __byte_perm(__byte_perm(bytes[0], bytes[1], 0x40),
                         __byte_perm(bytes[2], bytes[3], 0x40), 0x5410);
    };
    LoadPatch(p, corner, 1, load,
              [&](const uint32_t* bytes) { return uint4{word(bytes), word(bytes + 4)}; });
  }

  __device__ __forceinline__ void Finish(const typename TileSlab::Base& slab, uint32_t staged,
                                         const Accumulator* acc) const {
    typename TileSlab::Values values;
    TileSlab::Dequantize(q, staged, acc, values);
    TileSlab{slab}.Finish(p.epilogue, q, values);
  }

  const StemParams& p;
  const QuantizedParams& q;
};

}  // namespace

extern "C" __global__ void __launch_bounds__(kStemThreads, kStemResidentBlocks)
    hopper_stem_32(const __grid_constant__ StemParams p,
                   const __grid_constant__ QuantizedParams q) {
  Stem<32>(p, ByteStem<32>{p, q});
}

extern "C" __global__ void __launch_bounds__(kStemThreads, kStemResidentBlocks)
    hopper_stem_64(const __grid_constant__ StemParams p,
                   const __grid_constant__ QuantizedParams q) {
  Stem<64>(p, ByteStem<64>{p, q});
}

// Each thread writes 16 bytes of the matrix whose rows are the windows, ordered by line, column and
// channel. An image of a multiple of 16 channels must be dense.
extern "C" __global__ void __launch_bounds__(kUnfoldThreads)
    hopper_unfold(const __grid_constant__ UnfoldParams p) {
  const ImageParams& image = p.image;
  const PixelGrid& grid = p.grid;
  const uint32_t padding = image.padding;
  const uint32_t vector = blockIdx.x * kUnfoldThreads + threadIdx.x;
  AwaitEarlierKernels();
  ReleaseLaterKernels();
  if (vector >= p.vectors) return;
  const Pixel pixel = PixelOfRow(grid, p.row_vectors.Quotient(vector));
  const auto* data = static_cast<const uint8_t*>(image.data) + pixel.image * image.image_stride;
  int tap = p.row_vectors.Remainder(vector) * 16 / p.channels;
  int channel = p.row_vectors.Remainder(vector) * 16 - tap * p.channels;
  const auto find_tap = [&]() -> const uint8_t* {
    const int line = grid.kernel_width.Quotient(tap);
    const uint32_t y = pixel.y * grid.stride_y - grid.pad_y + line * grid.dilation_y;
    const uint32_t x =
        pixel.x * grid.stride_x - grid.pad_x + grid.kernel_width.Remainder(tap) * grid.dilation_x;
    const bool inside = line < grid.kernel_height.value && y < image.height && x < image.width;
    return inside ? data + static_cast<int>(y * image.stride_y + x * image.stride_x) : nullptr;
  };
  const uint8_t* source = find_tap();
  uint4 bytes;
  if (p.channels % 16 == 0) {
    const uint32_t four = padding * 0x01010101;
    bytes = source != nullptr ? *reinterpret_cast<const uint4*>(source + channel)
                              : uint4{four, four, four, four};
  } else {
    uint32_t words[4] = {};
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      words[i / 4] |= (source != nullptr ? source[channel * image.stride_channel] : padding)
                      << i % 4 * 8;
      if (++channel < p.channels) continue;
      channel = 0;
      ++tap;
      source = find_tap();
    }
    bytes = {words[0], words[1], words[2], words[3]};
  }
  static_cast<uint4*>(p.matrix)[vector] = bytes;
}

}  // namespace tiercel::cuda::conv
