// The GEMM kernel on 8-bit integers, and the copy of a convolution's windows for it.

#include <cstdint>

#include "dnn/cuda/hopper/curves.cuh"
#include "dnn/cuda/hopper/epilogue.cuh"
#include "dnn/cuda/hopper/gemm.cuh"
#include "dnn/cuda/hopper/quantized_params.h"

namespace tiercel::cuda::hopper {
namespace {

// Adding this rounds to an integer, which the low bits then hold. The conversion instructions run
// at an eighth of the rate.
constexpr float kRounder = 0x1.8p23f;

// Gives kRounder more than the result.
__device__ __forceinline__ float Round(const Rounding& rounding, float x) {
  return fminf(fmaxf(fmaf(x, rounding.factor, kRounder), kRounder + rounding.low),
               kRounder + rounding.high);
}

// See Finisher. The reduction is never split, and a residual is always staged.
template <int kRows, int kColumns, int kGroups, int kTeams>
class QuantizedFinisher {
  using TileSlab = Slab<kRows / kGroups / kBlockRows, kColumns / kChunkColumns>;
  using Values = typename TileSlab::Values;
  static constexpr int kVectors = TileSlab::kVectors;

 public:
  struct Residual {};
  static constexpr Tile tile() { return {kRows, kColumns, kGroups, kTeams}; }

  __device__ QuantizedFinisher(const GemmParams& p, int warp, const QuantizedParams& q)
      : p_(p), q_(q), staged_(SharedBase() + p.bias_offset + warp * kColumns * 8) {}

  __device__ __forceinline__ void Locate(int row, int column) {
    __syncwarp();  // All lanes have read the last tile's.
    FetchBias<kColumns>(p_.epilogue, column, staged_);
    FetchBias<kColumns>(p_.epilogue, q_.scales_offset + column, staged_ + kColumns * 4);
    slab_.column = column + LaneColumn();
    FindOutputRows(p_, row, slab_.rows);
  }

  __device__ void FetchOperands(Residual& /*residual*/) const {}

  template <class Loop>
  __device__ __forceinline__ void Store(const Sum (&sums)[8 * kVectors], Residual& /*residual*/,
                                        Loop& loop) const {
    WaitForCopies();
    __syncwarp();
    Values values;
    if (q_.output == QuantizedOutput::kSums) {
#pragma unroll
      for (int i = 0; i < 8 * kVectors; ++i) values[i] = __int_as_float(sums[i]);
    } else {
      Dequantize(sums, values);
    }
    if (q_.rounds_midway) {
#pragma unroll
      for (float& x : values) x = (Round(q_.midway, x) - kRounder) * q_.midway_scale;
    }
    AddResidual(loop, values);
    ApplyCurve(p_.epilogue, values);
    if (q_.output == QuantizedOutput::kBytes) {
      StoreBytes(values);
    } else {
      slab_.Store(p_.epilogue, values);
    }
  }

 private:
  __device__ __forceinline__ void Dequantize(const Sum* sums, Values& values) const {
#pragma unroll
    for (int offset = 0; offset < kColumns; offset += kChunkColumns) {
      float biases[8];
      float scales[8];
#pragma unroll
      for (int i = 0; i < 8; i += 4) {
        LoadSharedFloats(staged_ + 4 * (offset + LaneColumn() + i), biases + i);
        LoadSharedFloats(staged_ + 4 * (kColumns + offset + LaneColumn() + i), scales + i);
      }
#pragma unroll
      for (int row = 0; row < TileSlab::kRows; ++row) {
        const int vector = (row / 2 * kColumns + offset) / kChunkColumns * 2 + row % 2;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
          const int index = TileSlab::IndexOf(vector, i);
          values[index] = fmaf(static_cast<float>(sums[index]), scales[i], biases[i]);
        }
      }
    }
  }

  template <class Loop>
  __device__ __forceinline__ void AddResidual(Loop& loop, Values& values) const {
    if (q_.residual == QuantizedResidual::kFloat16) {
#pragma unroll
      for (int box = 0; box * kBoxColumns < kColumns; ++box) {
        loop.ReadResidual([&](uint32_t rows) { TileSlab::AddResidualBox(box, rows, values); });
      }
    } else if (q_.residual != QuantizedResidual::kNone) {
      static_assert(kColumns <= kRowBytes);
      loop.ReadResidual([&](uint32_t rows) { AddByteBox(rows, values); });
    }
  }

  // A byte in the low bits of 2^23 is that float plus the byte.
  __device__ __forceinline__ void AddByteBox(uint32_t rows, Values& values) const {
    const bool is_signed = q_.residual == QuantizedResidual::kInt8;
    const uint32_t flip = is_signed ? 0x80808080 : 0;
    const float zero = 0x1p23f + (is_signed ? 128 : 0) + q_.residual_zero;
    const int row = threadIdx.x / kWarpSize % kWarpsPerGroup * kWarpRows + LaneIndex() / 4;
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) {
      const int below = TileSlab::RowOf(vector) / 2 * kBlockRows + vector % 2 * 8;
      const int swizzled = (TileSlab::OffsetOf(vector) + LaneColumn()) ^ row % 8 * 16;
      uint32_t words[2];
      asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];"
                   : "=r"(words[0]), "=r"(words[1])
                   : "r"(rows + (row + below) * kRowBytes + swizzled)
                   : "memory");
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const float shifted =
            __uint_as_float(__byte_perm(words[i / 4] ^ flip, 0x4b000000, 0x7440 + i % 4));
        float& value = values[TileSlab::IndexOf(vector, i)];
        value = fmaf(shifted - zero, q_.residual_scale, value);
      }
    }
  }

  // Two neighbouring lanes trade halves of two chunks, so that each stores 16 bytes.
  __device__ __forceinline__ void StoreBytes(const Values& values) const {
    const EpilogueParams& p = p_.epilogue;
    const auto word = [&](int vector, int first) {
      const auto bits = [&](int i) {
        return __float_as_uint(Round(q_.last, values[TileSlab::IndexOf(vector, first + i)]) +
                               q_.output_zero);
      };
      return __byte_perm(__byte_perm(bits(0), bits(1), 0x40), __byte_perm(bits(2), bits(3), 0x40),
                         0x5410);
    };
    const bool odd = LaneIndex() % 2 != 0;
    const int column = slab_.column + (odd ? kChunkColumns - 8 : 0);
#pragma unroll
    for (int vector = 0; vector < kVectors; ++vector) {
      if (vector / 2 % 2 != 0) continue;
      const uint2 left = {word(vector, 0), word(vector, 4)};
      const uint2 right = {word(vector + 2, 0), word(vector + 2, 4)};
      const uint2 got = {__shfl_xor_sync(~0u, odd ? left.x : right.x, 1),
                         __shfl_xor_sync(~0u, odd ? left.y : right.y, 1)};
      const int row = slab_.rows[TileSlab::RowOf(vector)];
      const int offset = TileSlab::OffsetOf(vector);
      StoreGlobalIf(
          row >= 0 && column + offset < p.columns,
          static_cast<char*>(p.output) + int64_t{row} * p.columns + column + offset,
          odd ? uint4{got.x, got.y, right.x, right.y} : uint4{left.x, left.y, got.x, got.y});
    }
  }

  const GemmParams& p_;
  const QuantizedParams& q_;
  const uint32_t staged_;  // The tile's biases, then its scales.
  TileSlab slab_;
};

}  // namespace

#define TIERCEL_DEFINE_GEMM(rows, columns, groups, teams)                                        \
  TIERCEL_GEMM_KERNEL(rows, columns, groups, teams)(const __grid_constant__ GemmParams p,        \
                                                    const __grid_constant__ QuantizedParams q) { \
    Gemm<QuantizedFinisher<rows, columns, groups, teams>>(p, q);                                 \
  }
TIERCEL_HOPPER_BYTE_TILES(TIERCEL_DEFINE_GEMM)

// Each thread writes 16 bytes of the matrix whose rows are the windows, ordered by line, column and
// channel. An image of a multiple of 16 channels must be dense.
extern "C" __global__ void __launch_bounds__(kUnfoldThreads)
    hopper_unfold(const __grid_constant__ UnfoldParams p, uint32_t padding) {
  const ImageParams& image = p.image;
  const PixelGrid& grid = p.grid;
  const uint32_t vector = blockIdx.x * kUnfoldThreads + threadIdx.x;
  WaitForEarlierKernels();
  LetNextKernelStart();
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

}  // namespace tiercel::cuda::hopper
