#include "dnn/cuda/attention/sequence_tiles.cuh"

// Attention over sequences on tensor cores. Row r of a sequence and a key head is its token r /
// kGroup and the group's head r % kGroup, so the heads of a group read each page once. A block
// takes kTileRows of them. In decoding only its first warp has rows, and the others just help to
// fetch. The grid is blocks of rows times key heads, by 1, by splits. Needs Output, and what
// sequence_tiles.cuh does.

namespace tiercel::cuda::attention {

constexpr int kThreads = kTileWarps * kWarpSize;

__forceinline__ void AttendByBlock(const Addresses& at, const SequenceParams& p) {
  // A sequence's blocks start at the number that it would have if each before it had one to spare.
  // The last rows see the most keys under causal order, so they start first.
  const auto first_block = [](long long row, int index) {
    return row * kGroup / kTileRows + index;
  };
  const int block = (gridDim.x - 1 - blockIdx.x) / p.key_heads;
  const Sequence sequence = Sequence::Find(at, p, block, first_block);
  const long long start = (block - first_block(sequence.first_row, sequence.index)) * kTileRows;
  if (start < 0 || start >= sequence.rows * kGroup) return;
  const int first = static_cast<int>(start);
  const int last = min(first + kTileRows, sequence.rows * kGroup) - 1;
  const int key_head = blockIdx.x % p.key_heads;
  const KeyRange keys = KeyRange{KeyRange::Of(p, sequence, first / kGroup).first,
                                 KeyRange::Of(p, sequence, last / kGroup).end}
                            .Share(p, kKeys);

  // Each tile's page is looked up a turn before it is fetched.
  const auto page_of = [&](int key) {
    return kPaged && max(key, keys.first) < keys.end ? sequence.PageOf(at, p, key / kKeys) : -1;
  };
  const auto fetch = [&](int key, int page, int stage) {
    if (max(key, keys.first) < keys.end) {
      if constexpr (kPaged) {
        StartPage<kThreads>(at, p, page, key_head, 0, keys.end - key, stage);
      } else {
        const Key* k = static_cast<const Key*>(at.inputs[1]);
        const Key* v = static_cast<const Key*>(at.inputs[2]);
        k += (sequence.first_row + key) * p.k.token + key_head * p.k.head;
        v += (sequence.first_row + key) * p.v.token + key_head * p.v.head;
        StartRows<kThreads, kKeys, kHeadSize>(stage, kKeyPitch, k, p.k.token, keys.end - key);
        StartRows<kThreads, kKeys, kHeadSize>(stage + kValuesAt, kValuePitch, v, p.v.token,
                                              keys.end - key);
      }
    }
    CommitCopies();
  };
  int key = keys.first / kKeys * kKeys;
  const int first_page = page_of(key);
  int next_page = page_of(key + kKeys);
  fetch(key, first_page, 0);

  // The lanes past the last row repeat it.
  const int warp_first = first + 16 * Warp();
  const auto own_row = [&](int h) { return warp_first + 8 * h + Lane() / 4; };
  const auto token_of = [&](int row) { return sequence.first_row + row / kGroup; };
  const auto head_of = [&](int row) { return key_head * kGroup + row % kGroup; };
  WarpRows warp;
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const int row = min(own_row(h), last);
    warp.seen[h] = KeyRange::Of(p, sequence, row / kGroup);
    warp.Start(h, static_cast<const Query*>(at.inputs[0]) + token_of(row) * p.q.token +
                      head_of(row) * p.q.head);
  }
  if constexpr (kOnWarpGroups) warp.ParkQueries();

  for (int stage = 0; max(key, keys.first) < keys.end; key += kKeys) {
    fetch(key + kKeys, next_page, kStageBytes - stage);
    next_page = page_of(key + 2 * kKeys);
    WaitForCopies<1>();
    if constexpr (kOnWarpGroups) FenceForAsyncUnits();
    __syncthreads();
    if (kOnWarpGroups || warp_first <= last) warp.Attend(p, key, stage);
    __syncthreads();
    stage = kStageBytes - stage;
  }

  const bool is_split = kPaged && p.splits > 1;
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const float total = SumOverLanes<4>(warp.total[h]);
    if (own_row(h) > last) continue;
    const long long row = 1LL * token_of(own_row(h)) * p.key_heads * kGroup + head_of(own_row(h));
    const float factor = !is_split ? Normalizer(total) : 1;
#pragma unroll
    for (int n = 0; n < kHeadSize / 8; ++n) {
      const float pair[] = {warp.sums[4 * n + 2 * h] * factor,
                            warp.sums[4 * n + 2 * h + 1] * factor};
      const int column = 8 * n + Lane() % 4 * 2;
      if (!is_split) {
        Floats<Output, 2>::Of(pair).Store(at.outputs[0], row * kHeadSize + column);
      } else if (total != 0) {
        Floats<float, 2>::Of(pair).Store(PartialOf(at, p, blockIdx.z, row), column);
      }
    }
    if (is_split && Lane() % 4 == 0) {
      const float statistics[] = {warp.top[h], total};
      Floats<float, 2>::Of(statistics).Store(PartialOf(at, p, blockIdx.z, row), kHeadSize);
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, kOnWarpGroups&& kHeadSize == 64 ? 4 : 1)
    sequence_mma(const __grid_constant__ Addresses at, const __grid_constant__ SequenceParams p) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  AttendByBlock(at, p);
  CheckSequences(at, p);
}

}  // namespace tiercel::cuda::attention
