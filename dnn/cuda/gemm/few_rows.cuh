#include "dnn/cuda/gemm/few_rows_stream.cuh"
#include "dnn/cuda/gemm/float32_weights.cuh"

// A GEMM of at most 8 rows with constant weights, packed as dnn/cuda/gemm/sm90_packing.h describes.
// In each step a warp takes one block of K. Needs what few_rows_stream.cuh does.

namespace tiercel::cuda::gemm {

constexpr int kRunK = 16 / sizeof(Element);
constexpr int kBlockK = 8 * kRunK;
constexpr int kBlocks = Tiles(kSizeK, kBlockK);

// A GEMM does not mind the order of its terms, so a lane takes two whole runs of 16 bytes, of two
// columns or of one row.
struct HeldBlock {
  uint4 runs[2][2];  // [run][column / 8]
};

// The run of a staged row that meets the held one of that number. This lane's start at `first`.
inline uint4 LoadRun(int row, bool exists, int first, int run) {
  const int k = first + run * kRunK;
  return exists && k < kSizeK ? *Shared<uint4>((row * StagedPitch(kSizeK) + k) * sizeof(Element)) : uint4{};
}

// One warp's sums, on tensor cores.
template <class T>
struct Sums {
  void Add(const HeldBlock& held, int rows, int first) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const uint4 x = LoadRun(Lane() / 4, Lane() / 4 < rows, first, i);
      const uint4(&w)[2] = held.runs[i];
      Multiply16<T>(acc[0], {w[0].x, w[1].x, w[0].y, w[1].y}, x.x, x.y);
      Multiply16<T>(acc[1], {w[0].z, w[1].z, w[0].w, w[1].w}, x.z, x.w);
    }
  }

  void Publish(float* sums, int rows) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int row = Lane() % 4 * 2 + i % 2;
      if (row < rows) sums[row * kBlockColumns + i / 2 * 8 + Lane() / 4] = acc[0][i] + acc[1][i];
    }
  }

  float acc[2][4] = {};
};

// In plain arithmetic, which keeps up with memory for so few rows.
template <>
struct Sums<float> {
  static constexpr int kRows = kFewRows / 2;

  void Add(const HeldBlock& held, int rows, int first) {
    float weights[2][2][4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto [a, b, c, d] = held.runs[i / 2][i % 2];
      const unsigned packed[] = {a, b, c, d};
#pragma unroll
      for (int k = 0; k < 4; ++k) weights[i / 2][i % 2][k] = HalfOfWeight(packed[k]);
    }
#pragma unroll
    for (int row = 0; row < kRows && row < rows; ++row) {
      float sums[2] = {};
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const auto [a, b, c, d] = LoadRun(row, true, first, i);
        const unsigned run[] = {a, b, c, d};
#pragma unroll
        for (int k = 0; k < 8; ++k) {
          sums[k % 2] = fmaf(__uint_as_float(run[k / 2]), weights[i][k % 2][k / 2], sums[k % 2]);
        }
      }
      acc[row][0] += sums[0];
      acc[row][1] += sums[1];
    }
  }

  void Publish(float* sums, int rows) const {
#pragma unroll
    for (int i = 0; i < 2 * kRows && i / 2 < rows; ++i) {
      const float sum = 2 * SumOverLanes<4>(acc[i / 2][i % 2]);
      if (Lane() % 4 == 0) sums[i / 2 * kBlockColumns + i % 2 * 8 + Lane() / 4] = sum;
    }
  }

  float acc[kRows][2] = {};
};

struct FloatProduct : Sums<Element> {
  static constexpr int kSteps = Tiles(kBlocks, kWarps);
  static constexpr int kStageBytes = kWarps * kTileBlockBytes;
  static constexpr bool kWarpsShareStages = false;
  static constexpr bool kKeepsOrder = true;

  static int PlaceOf(int k) { return k; }
  static int ColumnOf(int packed) {
    return kSame<Element, float>
               ? (packed & ~0b1110) | (packed & 0b110) << 1 | (packed & 0b1000) >> 2
               : (packed & ~0b11110) | (packed & 0b110) << 2 | (packed & 0b11000) >> 2;
  }

  static void Fetch(const Addresses& a, const FewRowsParams& p, int tile, int step, int warp, int stage) {
    const int block = step * kWarps + warp;
    if (kBlocks % kWarps != 0 && block >= kBlocks) return;
    const uint4* runs = static_cast<const uint4*>(a.inputs[1]) + block * p.block_runs +
                        1LL * tile * (kTileBlockBytes / 16) + Lane();
#pragma unroll
    for (int i = 0; i < kTileBlockBytes / 16; i += kWarpSize)
      CopyAsync(stage + warp * kTileBlockBytes + 16 * (i + Lane()), runs + i);
  }

  void Add(const FewRowsParams& p, int step, int warp, int stage) {
    const int block = step * kWarps + warp;
    if (kBlocks % kWarps != 0 && block >= kBlocks) return;
    const uint4* column = Shared<uint4>(stage + warp * kTileBlockBytes) + Lane() / 4 * 8;
    HeldBlock held;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      held.runs[i / 2][i % 2] = column[i % 2 * 64 + ((Lane() % 4 * 2 + i / 2) ^ Lane() / 4)];
    Sums<Element>::Add(held, p.rows, block * kBlockK + Lane() % 4 * 2 * kRunK);
  }
};

extern "C" __global__ void __launch_bounds__(kThreads, 2)
    few_rows(const __grid_constant__ Addresses a, const __grid_constant__ FewRowsParams p) {
  MultiplyTiles<FloatProduct>(a, p);
}

}  // namespace tiercel::cuda::gemm
