#include "dnn/cuda/attention/rows.cuh"

// Attention in float32 arithmetic, for any head sizes and strides. A lane takes one key while
// scores are made, and then some columns of the values. Needs Query, Key, Value, Output, kHeadSize,
// kValueSize and what rows.cuh does.

namespace tiercel::cuda::attention {

constexpr int kThreads = kSimtWarps * kWarpSize;
constexpr int kWarpRows = kSimtRows / kSimtWarps;
constexpr int kSlice = SimtSlice(kHeadSize);
constexpr int kValueSlice = SimtSlice(kValueSize);
constexpr int kColumns = kValueSlice / kWarpSize;

struct Staged {
  alignas(16) float q[kSimtRows][kSlice];
  float k[kWarpSize][kSlice + 4];
  float v[kWarpSize][kValueSlice];
  float weights[kSimtRows][kWarpSize];
};
static_assert(sizeof(Staged) == 4 * SimtSharedFloats(kHeadSize, kValueSize));

// Fills kWidth columns of `target` by load(row, column), or with zeros outside the given sizes.
template <int kWidth, int kCount, int kPitch, class Load>
void Stage(float (&target)[kCount][kPitch], int rows, int columns, Load load) {
#pragma unroll 8
  for (unsigned i = threadIdx.x; i < kCount * kWidth; i += kThreads) {
    const int row = i / kWidth;
    const int column = i % kWidth;
    target[row][column] = row < rows && column < columns ? load(row, column) : 0;
  }
}

inline const Floats<float, 4>& Four(const float& first) {
  return reinterpret_cast<const Floats<float, 4>&>(first);
}

extern "C" __global__ void __launch_bounds__(kThreads)
    attention_simt(const Addresses a, const __grid_constant__ AttentionParams p) {
  ReleaseLaterKernels();
  const QueryRows rows(p, blockIdx.x, kSimtRows);
  Staged& staged = *Shared<Staged>();
  const int lane = Lane();
  const int first_row = Warp() * kWarpRows;
  const int first_column = blockIdx.y * kValueSlice;
  const bool active = first_row < rows.count;
  float maximum[kWarpRows];
  float totals[kWarpRows] = {};  // Of this lane's keys.
  float acc[kWarpRows][kColumns] = {};
  for (float& value : maximum) value = -Infinity();

  AwaitEarlierKernels();
  for (int key = 0; key < rows.keys; key += kWarpSize) {
    float scores[kWarpRows] = {};
    for (int head_size = 0; head_size < Larger(kHeadSize, 1); head_size += kSlice) {
      __syncthreads();
      if (key == 0 || kHeadSize > kSlice) {
        Stage<kSlice>(staged.q, rows.count, kHeadSize - head_size, [&](int row, int d) {
          return Widen(
              rows.Address<const Query>(a.inputs[0], p.q, row)[1LL * (head_size + d) * p.q.inner]);
        });
      }
      Stage<kSlice>(staged.k, rows.keys - key, kHeadSize - head_size, [&](int row, int d) {
        return Widen(
            rows.KeyAddress<Key>(a.inputs[1], p.k, key + row)[1LL * (head_size + d) * p.k.inner]);
      });
      if (head_size == 0) {
        Stage<kValueSlice>(
            staged.v, rows.keys - key, kValueSize - first_column, [&](int row, int d) {
              return Widen(rows.KeyAddress<Value>(a.inputs[2], p.v,
                                                  key + row)[1LL * (first_column + d) * p.v.inner]);
            });
      }
      __syncthreads();
#pragma unroll 4
      for (int d = 0; d < kSlice && active; d += 4) {
        const auto k = Four(staged.k[lane][d]);
#pragma unroll
        for (int r = 0; r < kWarpRows; ++r) {
          const auto q = Four(staged.q[first_row + r][d]);
#pragma unroll
          for (int i = 0; i < 4; ++i) scores[r] = fmaf(q[i], k[i], scores[r]);
        }
      }
    }
    if (!active) continue;

#pragma unroll
    for (int r = 0; r < kWarpRows; ++r) {
      const int row = min(first_row + r, rows.count - 1);
      const bool seen = key + lane < rows.keys && (!kCausal || key + lane <= rows.LastKey(row));
      float score = seen ? scores[r] * p.scale : -Infinity();
      if (kMaskKind != MaskKind::kNone && seen) {
        score += Widen(
            rows.Address<const Mask>(a.inputs[3], p.mask, row)[1LL * (key + lane) * p.mask.inner]);
      }
      const float top = fmaxf(maximum[r], MaxOverLanes<kWarpSize>(score));
      const float decay = Exp2((maximum[r] - Origin(top)) * kLog2E);
      const float weight = Exp2((score - Origin(top)) * kLog2E);
      maximum[r] = top;
      totals[r] = totals[r] * decay + weight;
      for (float& sum : acc[r]) sum *= decay;
      staged.weights[first_row + r][lane] = weight;
    }
    __syncwarp();
#pragma unroll 2
    for (int j = 0; j < kWarpSize; j += 4) {
#pragma unroll
      for (int r = 0; r < kWarpRows; ++r) {
        const auto weights = Four(staged.weights[first_row + r][j]);
#pragma unroll
        for (int i = 0; i < 4 * kColumns; ++i) {
          acc[r][i / 4] += weights[i % 4] * staged.v[j + i % 4][i / 4 * kWarpSize + lane];
        }
      }
    }
  }

#pragma unroll
  for (int r = 0; r < kWarpRows; ++r) {
    const float total = SumOverLanes<kWarpSize>(totals[r]);
    const float normalizer = Normalizer(total);
#pragma unroll
    for (int i = 0; i < kColumns; ++i) {
      const int column = first_column + i * kWarpSize + lane;
      if (first_row + r >= rows.count || column >= kValueSize) continue;
      rows.Address<Output>(a.outputs[0], p.output, first_row + r)[column] =
          Narrow<Output>(acc[r][i] * normalizer);
    }
  }
}

}  // namespace tiercel::cuda::attention
