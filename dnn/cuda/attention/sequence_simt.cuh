#include "dnn/cuda/attention/sequence_scores.cuh"

// Attention over sequences in float32, with a warp for each head of each token. A lane scores one
// key, and then sums some columns of all the warp's values. Needs Query, Key, Value, Output, kWidth
// (so many neighbouring elements of a key are read at once), and what sequence_scores.cuh does.

namespace tiercel::cuda::attention {

inline void AttendByWarp(const Addresses& at, const SequenceParams& p, int row) {
  constexpr int kColumns = Tiles(kHeadSize, kWarpSize);
  const int token = row / (p.key_heads * kGroup);
  const int head = row % (p.key_heads * kGroup);
  const Sequence sequence = Sequence::OfToken(at, p, token);
  if (!sequence.Holds(token)) return;
  const KeyRange keys = KeyRange::Of(p, sequence, token - sequence.first_row).Share(p, kWarpSize);
  const Query* q = static_cast<const Query*>(at.inputs[0]) + token * p.q.token + head * p.q.head;
  float top = -Infinity();
  float total = 0;
  float sums[kColumns] = {};
  for (int first = keys.first; first < keys.end; first += kWarpSize) {
    const int key = min(first + Lane(), keys.end - 1);
    long long key_at = (sequence.first_row + key) * p.k.token + head / kGroup * p.k.head;
    long long value_at = (sequence.first_row + key) * p.v.token + head / kGroup * p.v.head;
    if constexpr (kPaged) {
      const int page = sequence.PageOf(at, p, key / p.page_size);
      if (__ballot_sync(~0u, page < 0) != 0) return;
      const long long start = PageOffset(p, page, head / kGroup, kHeadSize);
      key_at = start + key % p.page_size;
      value_at = start + (p.page_size + key % p.page_size) * kHeadSize;
    }
    float product = 0;
#pragma unroll 8
    for (int i = 0; i < kHeadSize; i += kWidth) {
      const auto k =
          Floats<Key, kWidth>::Load(at.inputs[1], key_at + i * (kPaged ? p.page_size : 1));
#pragma unroll
      for (int j = 0; j < kWidth; ++j) product = fmaf(Widen(q[i + j]), k[j], product);
    }
    const float score = first + Lane() < keys.end ? ScoreOf(p, product) : -Infinity();
    const float earlier = top;
    top = fmaxf(top, MaxOverLanes<kWarpSize>(score));
    const float decay = Exp2(earlier - Origin(top));
    const float weight = Exp2(score - Origin(top));
    total = total * decay + weight;
#pragma unroll
    for (int c = 0; c < kColumns; ++c) sums[c] *= decay;
    // The lanes past the last key repeat it, with no weight.
#pragma unroll 8
    for (int j = 0; j < kWarpSize; ++j) {
      const float factor = __shfl_sync(~0u, weight, j);
      const Value* v = static_cast<const Value*>(at.inputs[2]) + __shfl_sync(~0u, value_at, j);
#pragma unroll
      for (int c = 0; c < kColumns; ++c) {
        sums[c] = fmaf(factor, Widen(v[min(c * kWarpSize + Lane(), kHeadSize - 1)]), sums[c]);
      }
    }
  }
  total = SumOverLanes<kWarpSize>(total);
#pragma unroll
  for (int c = 0; c < kColumns; ++c) {
    const int column = c * kWarpSize + Lane();
    if (column >= kHeadSize) continue;
    if (p.splits == 1) {
      static_cast<Output*>(at.outputs[0])[1LL * row * kHeadSize + column] =
          Narrow<Output>(sums[c] * Normalizer(total));
    } else {
      PartialOf(at, p, blockIdx.z, row)[column] = sums[c];
    }
  }
  if (p.splits > 1 && Lane() < 2)
    PartialOf(at, p, blockIdx.z, row)[kHeadSize + Lane()] = Lane() == 0 ? top : total;
}

extern "C" __global__ void __launch_bounds__(kBlockThreads)
    sequence_simt(const __grid_constant__ Addresses at, const __grid_constant__ SequenceParams p) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const int row = static_cast<int>(blockIdx.x) * (kBlockThreads / kWarpSize) + Warp();
  if (row < p.tokens * p.key_heads * kGroup) AttendByWarp(at, p, row);
  CheckSequences(at, p);
}

}  // namespace tiercel::cuda::attention
