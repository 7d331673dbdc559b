// Convolutions of images with few channels, read in whatever layout and float type they come in.

#include <cstdint>

#include "dnn/cuda/conv/sm90_stem.cuh"
#include "dnn/cuda/gemm/sm90_activations.cuh"
#include "dnn/cuda/gemm/sm90_operands.cuh"

namespace tiercel::cuda::conv {
namespace {

using gemm::ApplyActivation;
using gemm::FetchBias;
using gemm::NarrowEight;
using gemm::PixelGrid;
using gemm::PixelOfRow;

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
    float value;
    asm("cvt.f32." TIERCEL_ELEMENT " %0, %1;" : "=f"(value) : "h"(element));
    return value;
  }
}

// See Stem.
template <int kColumns>
struct FloatStem {
  __device__ __forceinline__ void FetchTerms(int first_column, uint32_t staged) const {
    FetchBias<kColumns>(p.epilogue, first_column, staged);
  }

  __device__ __forceinline__ void Load(Pixel corner) const {
    const auto load = [&](auto element, int bytes) {
      LoadPatch(p, corner, bytes, element, [](const float* values) { return NarrowEight(values); });
    };
    if (p.image.is_float) {
      load([](auto... where) { return LoadOrZero<true>(where...); }, 4);
    } else {
      load([](auto... where) { return LoadOrZero<false>(where...); }, 2);
    }
  }

  template <class TileSlab>
  __device__ __forceinline__ void Finish(const TileSlab& slab, uint32_t staged,
                                         float (&acc)[kColumns]) const {
    slab.ScaleAndAddBias(p.epilogue.scale, staged, acc);
    ApplyActivation(p.epilogue, acc);
    slab.Store(p.epilogue, acc);
  }

  const StemParams& p;
};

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
  Stem<32>(params, FloatStem<32>{params});
}

extern "C" __global__ void __launch_bounds__(kStemThreads, kStemResidentBlocks)
    hopper_stem_64(const __grid_constant__ StemParams params) {
  Stem<64>(params, FloatStem<64>{params});
}

extern "C" __global__ void __launch_bounds__(kUnfoldThreads)
    hopper_unfold(const __grid_constant__ UnfoldParams params) {
  const uint32_t vector = blockIdx.x * kUnfoldThreads + threadIdx.x;
  AwaitEarlierKernels();
  ReleaseLaterKernels();
  if (vector >= params.vectors) return;
  if (params.image.is_float) {
    UnfoldVector<true>(params, vector);
  } else {
    UnfoldVector<false>(params, vector);
  }
}

}  // namespace tiercel::cuda::conv
