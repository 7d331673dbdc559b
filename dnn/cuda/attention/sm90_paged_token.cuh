#include "dnn/cuda/attention/sequence_tiles.cuh"
#include "dnn/cuda/device/cluster.cuh"

// PagedAttention for a few tokens, in one launch. A cluster takes one key head of one token, and
// its warps divide the pages. Each leaves a partial result in its own part of shared memory, and
// they are merged in a fixed order. The grid is a cluster's blocks by key heads by tokens.
// Needs Query, Output, and what sequence_tiles.cuh does.

namespace tiercel::cuda::attention {

// Of a row of a partial result, in bytes: the sums, the top score and the total of the weights.
constexpr int kPartialPitch = 4 * (kHeadSize + 4);

// The pages wait in memory while the kernels before this one run, so it asks for them early. Those
// kernels may still be writing the indices, which therefore count only as hints.
inline void PrefetchPages(const Addresses& at, const SequenceParams& p, int member, int members) {
  const int index = LikelySequence(p, blockIdx.z);
  if (index < 0) return;
  const int length = max(__ldcg(static_cast<const int*>(at.inputs[4]) + index), 0);
  const int entry = max(length - p.window, 0) / kTileKeys + member + Lane() * members;
  if (entry >= p.table_width || entry * kTileKeys >= length) return;
  const int page = __ldcg(static_cast<const int*>(at.inputs[5]) + 1LL * index * p.table_width + entry);
  if (page < 0 || page >= p.pages) return;
  PrefetchBytes(static_cast<const Key*>(at.inputs[1]) + PageOffset(p, page, blockIdx.y, kHeadSize),
                2 * kTileKeys * kHeadSize * sizeof(Key));
}

__forceinline__ void AttendByWarp(const Addresses& at, const SequenceParams& p, int member,
                                  int members, int stage) {
  const int token = blockIdx.z;
  WarpRows rows;
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const int head = blockIdx.y * kGroup + min(8 * h + Lane() / 4, kGroup - 1);
    rows.Start(h, static_cast<const Query*>(at.inputs[0]) + token * p.q.token + head * p.q.head);
  }
  LoadIndicesTogether(at, p, token, member);
  const Sequence sequence = Sequence::OfToken(at, p, token);
  const KeyRange keys = sequence.Holds(token) ? KeyRange::Of(p, sequence, token - sequence.first_row)
                                              : KeyRange{0, 0};
  rows.seen[0] = rows.seen[1] = keys;
#pragma unroll 1
  for (int entry = keys.first / kTileKeys + member; entry * kTileKeys < keys.end; entry += members) {
    const int key = entry * kTileKeys;
    StartPage<kWarpSize>(at, p, sequence.PageOf(at, p, entry), blockIdx.y, keys.end - key, stage);
    CommitCopies();
    WaitForCopies<0>();
    __syncwarp();
    rows.Attend(p, key, stage);
    __syncwarp();
  }

#pragma unroll
  for (int h = 0; 8 * h < kGroup; ++h) {
    const float statistics[] = {rows.top[h], SumOverLanes<4>(rows.total[h]), 0, 0};
    float* partial = Shared<float>(stage + (8 * h + Lane() / 4) * kPartialPitch);
#pragma unroll
    for (int n = 0; n < kHeadSize / 8; ++n)
      Floats<float, 2>::Of(rows.sums + 4 * n + 2 * h).Store(partial, 8 * n + Lane() % 4 * 2);
    if (Lane() % 4 == 0) Floats<float, 4>::Of(statistics).Store(partial, kHeadSize);
  }
}

// A warp takes four columns of a head at a time, with a lane for each partial result.
__forceinline__ void Merge(const Addresses& at, const SequenceParams& p, int member, int members) {
  const bool exists = Lane() < members;
  const int rank = exists ? Lane() / kTileWarps : 0;
#pragma unroll 2
  for (int i = 4 * member; i < kGroup * kHeadSize; i += 4 * members) {
    const int partial = Lane() % kTileWarps * kStageBytes + i / kHeadSize * kPartialPitch;
    const Floats<float, 4> statistics = LoadFromBlock(partial + 4 * kHeadSize, rank);
    const Floats<float, 4> sums = LoadFromBlock(partial + 4 * (i % kHeadSize), rank);
    const float share =
        ShareOfPartial(exists ? statistics[0] : -Infinity(), exists ? statistics[1] : 0);
    float merged[4];
#pragma unroll
    for (int k = 0; k < 4; ++k) merged[k] = SumOverLanes<kWarpSize>(share != 0 ? share * sums[k] : 0);
    const long long head = (1LL * blockIdx.z * p.key_heads + blockIdx.y) * kGroup;
    if (Lane() == 0) Floats<Output, 4>::Of(merged).Store(at.outputs[0], head * kHeadSize + i);
  }
}

extern "C" __global__ void __launch_bounds__(kTileWarps * kWarpSize)
    paged_token(const __grid_constant__ Addresses at, const __grid_constant__ SequenceParams p) {
  ReleaseLaterKernels();
  // Neighbouring pages go to different multiprocessors.
  const int member = Warp() * gridDim.x + blockIdx.x;
  const int members = kTileWarps * gridDim.x;
  PrefetchPages(at, p, member, members);
  AwaitEarlierKernels();
  AttendByWarp(at, p, member, members, Warp() * kStageBytes);
  CheckSequences(at, p);
  SyncCluster();
  Merge(at, p, member, members);
  SyncCluster();
}

}  // namespace tiercel::cuda::attention
