#include "dnn/cuda/device/sm80_mma.cuh"
#include "dnn/cuda/gemm/few_rows_step.cuh"
#include "dnn/cuda/gemm/float32_weights.cuh"

// A GEMM of at most 8 rows with constant weights, packed as dnn/cuda/gemm/sm90_packing.h describes.
// A block makes 16 columns, and its warps divide K. They load their weights into registers
// while the previous kernel still runs, so that only a read of the rows is left for afterwards.
// Needs Element, and what few_rows_step.cuh does.

namespace tiercel::cuda::gemm {

constexpr int kRunK = 16 / sizeof(Element);
constexpr int kBlockK = 8 * kRunK;

// A GEMM does not mind the order of its terms, so a lane takes whole runs of 16 bytes: number
// lane % 4 and the one 4 further, of two columns or of one row.
struct HeldBlock {
  uint4 runs[2][2];  // [half of the block][column / 8]
};

// The run of `row` that meets half number i of the held blocks. This lane's start at `first`.
inline uint4 LoadRun(const Element* row, bool exists, int first, int i) {
  const int k = first + i / 2 * kWarps * kBlockK + i % 2 * kBlockK / 2;
  return exists && k < kSizeK ? *reinterpret_cast<const uint4*>(row + k) : uint4{};
}

// One warp's sums, on tensor cores.
template <class T>
struct Sums {
  void Add(const HeldBlock* held, const T* x, long long pitch, int rows, int first) {
    uint4 runs[2 * kHeldBlocks];
#pragma unroll
    for (int i = 0; i < 2 * kHeldBlocks; ++i) {
      runs[i] = LoadRun(x + Lane() / 4 * pitch, Lane() / 4 < rows, first, i);
    }
#pragma unroll
    for (int i = 0; i < 2 * kHeldBlocks; ++i) {
      const uint4(&w)[2] = held[i / 2].runs[i % 2];
      Multiply16<T>(acc[0], {w[0].x, w[1].x, w[0].y, w[1].y}, runs[i].x, runs[i].y);
      Multiply16<T>(acc[1], {w[0].z, w[1].z, w[0].w, w[1].w}, runs[i].z, runs[i].w);
    }
  }

  void Publish(float (&part)[kFewRows][kBlockColumns], int /*rows*/) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      part[Lane() % 4 * 2 + i % 2][i / 2 * 8 + Lane() / 4] = acc[0][i] + acc[1][i];
    }
  }

  float acc[2][4] = {};
};

// In plain arithmetic, which keeps up with memory for so few rows.
template <>
struct Sums<float> {
  void Add(const HeldBlock* held, const Element* x, long long pitch, int rows, int first) {
    float weights[2 * kHeldBlocks][2][4];
#pragma unroll
    for (int i = 0; i < 4 * kHeldBlocks; ++i) {
      const auto [a, b, c, d] = held[i / 4].runs[i / 2 % 2][i % 2];
      const unsigned packed[] = {a, b, c, d};
#pragma unroll
      for (int k = 0; k < 4; ++k) weights[i / 2][i % 2][k] = HalfOfWeight(packed[k]);
    }
#pragma unroll
    for (int row = 0; row < kFewRows && row < rows; ++row) {
      float sums[2] = {};
#pragma unroll
      for (int i = 0; i < 2 * kHeldBlocks; ++i) {
        const auto [a, b, c, d] = LoadRun(x + row * pitch, true, first, i);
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

  void Publish(float (&part)[kFewRows][kBlockColumns], int rows) const {
#pragma unroll
    for (int i = 0; i < 2 * kFewRows && i / 2 < rows; ++i) {
      const float sum = 2 * SumOverLanes<4>(acc[i / 2][i % 2]);
      if (Lane() % 4 == 0) part[i / 2][i % 2 * 8 + Lane() / 4] = sum;
    }
  }

  float acc[kFewRows][2] = {};
};

extern "C" __global__ void __launch_bounds__(kThreads)
    few_rows(const __grid_constant__ Addresses a, const __grid_constant__ FewRowsParams p) {
  constexpr int kBlocks = Tiles(kSizeK, kBlockK);
  __shared__ float parts[kWarps][kFewRows][kBlockColumns];
  ReleaseLaterKernels();
  const int lane = Lane();
  const int warp = Warp();
  const uint4* weights =
      static_cast<const uint4*>(a.inputs[1]) + (16LL * blockIdx.x + lane / 4) * 8;
  HeldBlock held[kHeldBlocks];
  const auto fetch = [&](int first) {
#pragma unroll
    for (int i = 0; i < 4 * kHeldBlocks; ++i) {
      const int block = first + i / 4 * kWarps;
      const int run = (i / 2 % 2 * 4 + lane % 4) ^ lane / 4;
      uint4& target = held[i / 4].runs[i / 2 % 2][i % 2];
      target = {};
      if (block < kBlocks) target = __ldcg(weights + block * p.block_runs + i % 2 * 64 + run);
    }
  };
  fetch(warp);

  // Each of the first threads finishes one element.
  const int row = threadIdx.x / 16;
  const int packed = 16 * blockIdx.x + threadIdx.x % 16;
  const int column = kSame<Element, float>
                         ? (packed & ~0b1110) | (packed & 0b110) << 1 | (packed & 0b1000) >> 2
                         : (packed & ~0b11110) | (packed & 0b110) << 2 | (packed & 0b11000) >> 2;
  ElementEpilogue epilogue(a, p, row < p.rows, row, column);
  const RowMaker maker(a, p);
  epilogue.Await();

  const auto* x = static_cast<const Element*>(a.inputs[0]);
  const long long pitch = kRowSource == kPlainRows ? p.row_strides[0] : StagedPitch(kSizeK);
  if constexpr (kRowSource != kPlainRows) {
    for (int made = 0; made < p.rows; ++made) {
      maker.Make(made, [&](int at, const float* values) {
        Floats<Element, kPack>::Of(values).Store(Shared<Element>(),
                                                 made * StagedPitch(kSizeK) + at);
      });
    }
    __syncthreads();
    x = Shared<Element>();
  }
  Sums<Element> sums;
  for (int first = warp; first < kBlocks;) {
    sums.Add(held, x, pitch, p.rows, first * kBlockK + lane % 4 * kRunK);
    if (kBlocks <= kHeldBlocks * kWarps) break;
    first += kHeldBlocks * kWarps;
    if (first < kBlocks) fetch(first);
  }
  sums.Publish(parts[warp], p.rows);
  __syncthreads();
  if (!epilogue.is_active) return;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kWarps; ++i) sum += parts[i][row][threadIdx.x % 16];
  epilogue.Store(sum, p);
}

}  // namespace tiercel::cuda::gemm
