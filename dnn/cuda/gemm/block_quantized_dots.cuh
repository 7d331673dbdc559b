#include "dnn/cuda/device/sm80_mma.cuh"
#include "dnn/cuda/gemm/few_rows_step.cuh"

// A GEMM of up to 4 rows with block-quantized weights, on mma.sync. A block makes 16 columns, and
// its warps divide K. They load their weights while the previous kernel still runs.
//
// A lane holds shares of 32 neighbouring codes, each with a scale of its own, so the 4 lanes of a
// column must not add their products together. So few rows leave most of the instruction's second
// operand free: each of those lanes gets two of its 8 columns, for two rows, and zeros in the rest.
// Needs Element, kBits, kBlock, kRowPairs, and what few_rows_step.cuh does.

namespace tiercel::cuda::gemm {

constexpr int kShares = kSizeK / kShareCodes;
constexpr int kHeld = HeldShares(kBits);
constexpr int kStride = 4 * kWarps;  // From one of a lane's shares to the next.
constexpr int kWordPairs = 16 / kBits;

struct Share {
  static Share Load(const void* weights, const PackedBlocks& layout, int column, int index) {
    const auto* bytes = static_cast<const unsigned char*>(weights);
    const long long first_block = 1LL * column * layout.blocks;
    const long long block = first_block + index / (kBlock / kShareCodes);
    return {static_cast<const Words*>(weights)[first_block * (kBlock / kShareCodes) + index],
            reinterpret_cast<const float*>(bytes + layout.scales())[block],
            bytes[layout.zero_points() + block]};
  }

  // Two codes that lie 16 bits apart, less the zero point. As the low bits of a power of two they
  // need no conversion.
  unsigned Pair(int i) const {
    constexpr bool kIsHalf = kSame<Element, Half>;
    constexpr unsigned kPower = kIsHalf ? 0x64006400 : 0x43004300;
    constexpr unsigned kSigns = 0x80008000;
    unsigned pair = codes.items[i / kWordPairs] >> i % kWordPairs * kBits;
    // pair & mask | kPower, which the compiler would make two instructions.
    asm("lop3.b32 %0, %0, %1, %2, 0xea;"
        : "+r"(pair)
        : "r"(((1u << kBits) - 1) * 0x10001), "r"(kPower));
    if constexpr (kIsHalf) {
      asm("add.rn.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(kPower + kSigns + zero_point * 0x10001));
    } else {
      // The power and a zero point together may have too many bits.
      const float zero = zero_point;
      asm("fma.rn.bf16x2 %0, %0, %1, %2; fma.rn.bf16x2 %0, %0, %1, %3;"
          : "+r"(pair)
          : "r"(0x3f803f80), "r"(kPower + kSigns), "r"(NarrowPair<Element>(-zero, -zero)));
    }
    return pair;
  }

  using Words = Pack<unsigned, kShareCodes * kBits / 32>;
  Words codes;
  float scale;
  unsigned zero_point;
};

// Where element k of a row lies in shared memory: beside the one whose code is its pair.
constexpr int StagedPlace(int k) {
  return k - k % (2 * kWordPairs) + k % kWordPairs * 2 + k / kWordPairs % 2;
}

// Adds the products of this lane's share number `index` of two columns to sums[row pair][4].
inline void AddShares(const Share (&shares)[2], int index, int rows, float (*sums)[4]) {
  float dots[kRowPairs][4] = {};
#pragma unroll
  for (int i = 0; i < kShareCodes / 2; i += 4) {
#pragma unroll
    for (int r = 0; r < kRowPairs; ++r) {
      const int row = 2 * r + Lane() / 4 % 2;
      uint4 x = {};
      if (Lane() / 8 == Lane() % 4 && row < rows && index < kShares)
        x = *Shared<uint4>(2 * (row * StagedPitch(kSizeK) + index * kShareCodes) + 4 * i);
      const auto weights = [&](int first) {
        return uint4{shares[0].Pair(first), shares[1].Pair(first), shares[0].Pair(first + 1),
                     shares[1].Pair(first + 1)};
      };
      Multiply16<Element>(dots[r], weights(i), x.x, x.y);
      Multiply16<Element>(dots[r], weights(i + 2), x.z, x.w);
    }
  }
#pragma unroll
  for (int i = 0; i < 4 * kRowPairs && index < kShares; ++i)
    sums[i / 4][i % 4] = fmaf(dots[i / 4][i % 4], shares[i / 2 % 2].scale, sums[i / 4][i % 4]);
}

extern "C" __global__ void __launch_bounds__(kThreads)
    block_dots(const __grid_constant__ Addresses a, const __grid_constant__ FewRowsParams p) {
  __shared__ float parts[kWarps][2 * kRowPairs][kBlockColumns];
  ReleaseLaterKernels();
  const int warp = Warp();
  const PackedBlocks layout = {p.columns, Tiles(kSizeK, kBlock), kBlock, kBits};
  Share held[kHeld][2];
  const auto fetch = [&](int first) {
#pragma unroll
    for (int i = 0; i < 2 * kHeld; ++i) {
      const int column = kBlockColumns * blockIdx.x + i % 2 * 8 + Lane() / 4;
      held[i / 2][i % 2] = Share::Load(a.inputs[1], layout, min(column, p.columns - 1),
                                       min(first + i / 2 * kStride + Lane() % 4, kShares - 1));
    }
  };
  fetch(4 * warp);

  const int row = threadIdx.x / kBlockColumns;
  ElementEpilogue epilogue(a, p, row < p.rows, row,
                           kBlockColumns * blockIdx.x + threadIdx.x % kBlockColumns);
  const RowMaker maker(a, p);
  epilogue.Await();
  for (int made = 0; made < p.rows; ++made) {
    maker.Make(made, [&](int at, const float* values) {
#pragma unroll
      for (int k = 0; k < kPack; ++k)
        Shared<Element>()[made * StagedPitch(kSizeK) + StagedPlace(at + k)] =
            Narrow<Element>(values[k]);
    });
  }
  __syncthreads();

  float sums[kRowPairs][4] = {};
  for (int first = 4 * warp; first < kShares;) {
#pragma unroll
    for (int i = 0; i < kHeld; ++i)
      AddShares(held[i], first + i * kStride + Lane() % 4, p.rows, sums);
    if (kShares <= kHeld * kStride) break;
    first += kHeld * kStride;
    if (first < kShares) fetch(first);
  }
#pragma unroll
  for (int i = 0; i < 4 * kRowPairs; ++i) {
    const float sum = SumOverLanes<4>(sums[i / 4][i % 4]);
    if (Lane() % 4 == 0) parts[warp][i / 4 * 2 + i % 2][i / 2 % 2 * 8 + Lane() / 4] = sum;
  }
  __syncthreads();
  if (!epilogue.is_active) return;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kWarps; ++i) sum += parts[i][row][threadIdx.x % kBlockColumns];
  epilogue.Store(sum, p);
}

}  // namespace tiercel::cuda::gemm
