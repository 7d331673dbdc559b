#include "dnn/cuda/gemm/few_rows_stream.cuh"

// A GEMM of up to 4 rows with block-quantized weights, on mma.sync. The warps divide K.
//
// A lane holds shares of 32 neighbouring codes, each with a scale of its own, so the 4 lanes of a
// column must not add their products together. So few rows leave most of the instruction's second
// operand free: each of those lanes gets two of its 8 columns, for two rows, and zeros in the rest.
// Needs kBits, kBlock, kRowPairs, and what few_rows_stream.cuh does.

namespace tiercel::cuda::gemm {

constexpr int kShares = kSizeK / kShareCodes;
constexpr int kWordPairs = 16 / kBits;
constexpr StagedBlocks kStaged = {Tiles(kSizeK, kBlock), kBlock, kBits};
constexpr int kColumnBlocks = kStaged.blocks;
constexpr int kColumnBytes = kStaged.column_bytes();
constexpr int kCodePitch = kStaged.code_pitch();
constexpr int kScalePitch = kStaged.scale_pitch();
constexpr int kScalesAt = kStaged.scales();
constexpr int kZeroPointsAt = kStaged.zero_points();

struct Share {
  Share(int stage, int column, int index) {
    const int block = index / (kBlock / kShareCodes);
#pragma unroll
    for (int i = 0; i < kBits; i += 4) {
      *reinterpret_cast<uint4*>(codes + i) =
          *Shared<uint4>(stage + column * kCodePitch + 4 * (index * kBits + i));
    }
    scale = Shared<float>(stage + kScalesAt + column * kScalePitch)[block];
    zero_point = Shared<unsigned char>(stage + kZeroPointsAt)[column * kColumnBlocks + block];
  }

  // Two codes that lie 16 bits apart, less the zero point. As the low bits of a power of two they
  // need no conversion.
  unsigned Pair(int i) const {
    constexpr bool kIsHalf = kSame<Element, Half>;
    constexpr unsigned kPower = kIsHalf ? 0x64006400 : 0x43004300;
    constexpr unsigned kSigns = 0x80008000;
    unsigned pair = codes[i / kWordPairs] >> i % kWordPairs * kBits;
    // pair & mask | kPower, which the compiler would make two instructions.
    asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(pair) : "r"(((1u << kBits) - 1) * 0x10001), "r"(kPower));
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

  alignas(16) unsigned codes[kShareCodes * kBits / 32];
  float scale;
  unsigned zero_point;
};

struct BlockProduct {
  static constexpr int kSteps = 1;
  static constexpr int kStageBytes = kStaged.bytes();
  static constexpr bool kWarpsShareStages = true;
  static constexpr bool kKeepsOrder = false;

  // An element lies beside the one whose code is its pair.
  static int PlaceOf(unsigned k) { return k - k % (2 * kWordPairs) + k % kWordPairs * 2 + k / kWordPairs % 2; }
  static int ColumnOf(int packed) { return packed; }

  // The tile's columns follow each other in each of the three parts of the packed weights.
  static void Fetch(const Addresses& a, const FewRowsParams& p, int tile, int, int, int stage) {
    const PackedBlocks layout = {p.columns, kColumnBlocks, kBlock, kBits};
    const int columns = min(p.columns - tile * kBlockColumns, kBlockColumns);
    const long long first = 1LL * tile * kBlockColumns * kColumnBlocks;
    const char* weights = static_cast<const char*>(a.inputs[1]);
    const char* codes = weights + first * (kBlock * kBits / 8);
    Distribute<kBlockColumns * kColumnBytes / 16, kThreads>([&](unsigned i) {
      const unsigned column = i / (kColumnBytes / 16);
      if (column < columns) CopyAsync(stage + column * (kCodePitch - kColumnBytes) + 16 * i, codes + 16 * i);
    });
    Distribute<kBlockColumns * kColumnBlocks, kThreads>([&](unsigned i) {
      const unsigned column = i / kColumnBlocks;
      if (column >= columns) return;
      CopyWordAsync(stage + kScalesAt + column * kScalePitch + i % kColumnBlocks * 4,
                    weights + layout.scales() + 4 * (first + i), 4);
    });
    Distribute<kBlockColumns * kColumnBlocks / 4, kThreads>([&](int i) {
      const int left = columns * kColumnBlocks - 4 * i;
      if (left > 0)
        CopyWordAsync(stage + kZeroPointsAt + 4 * i, weights + layout.zero_points() + first + 4 * i, min(left, 4));
    });
  }

  void Add(const FewRowsParams& p, int, int warp, int stage) {
#pragma unroll 4
    for (int first = 0; first < kShares; first += 4 * kWarps) {
      const int index = first + 4 * warp + Lane() % 4;
      const int clamped = min(index, kShares - 1);
      AddShares({stage, Lane() / 4, clamped}, {stage, Lane() / 4 + 8, clamped}, index, p.rows);
    }
  }

  void AddShares(const Share& left, const Share& right, int index, int rows) {
    const auto weights = [&](int i) {
      return uint4{left.Pair(i), right.Pair(i), left.Pair(i + 1), right.Pair(i + 1)};
    };
    float dots[2][kRowPairs][4] = {};
#pragma unroll
    for (int i = 0; i < kShareCodes / 2; i += 4) {
#pragma unroll
      for (int r = 0; r < kRowPairs; ++r) {
        const int row = 2 * r + Lane() / 4 % 2;
        uint4 x = {};
        if (Lane() / 8 == Lane() % 4 && row < rows && index < kShares)
          x = *Shared<uint4>(2 * (row * StagedPitch(kSizeK) + index * kShareCodes) + 4 * i);
        Multiply16<Element>(dots[0][r], weights(i), x.x, x.y);
        Multiply16<Element>(dots[1][r], weights(i + 2), x.z, x.w);
      }
    }
#pragma unroll
    for (int i = 0; i < 4 * kRowPairs && index < kShares; ++i) {
      const float dot = dots[0][i / 4][i % 4] + dots[1][i / 4][i % 4];
      acc[i] = fmaf(dot, i % 4 < 2 ? left.scale : right.scale, acc[i]);
    }
  }

  void Publish(float* sums, int rows) const {
#pragma unroll
    for (int i = 0; i < 4 * kRowPairs; ++i) {
      const int row = i / 4 * 2 + i % 2;
      const float sum = SumOverLanes<4>(acc[i]);
      if (Lane() % 4 == 0 && row < rows) sums[row * kBlockColumns + i / 2 % 2 * 8 + Lane() / 4] = sum;
    }
  }

  float acc[4 * kRowPairs] = {};
};

extern "C" __global__ void __launch_bounds__(kThreads, 2)
    block_dots(const __grid_constant__ Addresses a, const __grid_constant__ FewRowsParams p) {
  MultiplyTiles<BlockProduct>(a, p);
}

}  // namespace tiercel::cuda::gemm
