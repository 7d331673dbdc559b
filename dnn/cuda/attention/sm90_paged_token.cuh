#include "dnn/cuda/attention/sequence_tiles.cuh"

// PagedAttention for a few tokens, in one launch. A cluster takes one key head of one token, and
// its warps divide the keys, a quarter of a page at a time. Their partial results are merged in a
// fixed order: first within each block, which sends each piece to the block that finishes it.
// A long context is split among more blocks than a cluster has, and sequence_merge.cuh finishes it.
// The grid is those blocks by key heads by tokens. Needs Output, and what sequence_tiles.cuh
// does.

namespace tiercel::cuda::attention {

constexpr TokenLayout kShared = {kHeadSize, kGroup};
constexpr int kInboxAt = kShared.inbox();
constexpr int kBarrierAt = kShared.barrier();
constexpr int kPieces = kShared.pieces();
constexpr int kPageWarps = kPageKeys / kKeys;
// Of a head of a warp's partial result, in bytes: the sums, the top score and the total weight.
constexpr int kPartialPitch = 4 * (kHeadSize + 4);

// Which pages a warp takes. Neighbouring ones go to different multiprocessors.
struct PageTurns {
  int first;
  int stride;
};

// Brings a multiple of 16 bytes, aligned to that, into the L2 cache.
inline void PrefetchBytes(const void* start, unsigned bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(start), "r"(bytes));
}

// The pages wait in memory while the kernels before this one run, so it asks for them early. Those
// kernels may still be writing the indices, which therefore count only as hints.
inline void PrefetchPages(const Addresses& at, const SequenceParams& p, const PageTurns& turns) {
  if (p.sequences == 0) return;
  const int index = LikelySequence(p, blockIdx.z);
  const int length = max(__ldcg(static_cast<const int*>(at.inputs[4]) + index), 0);
  const int entry = max(length - p.window, 0) / kPageKeys + turns.first + Lane() * turns.stride;
  if (entry >= p.table_width || entry * kPageKeys >= length) return;
  const int page =
      __ldcg(static_cast<const int*>(at.inputs[5]) + 1LL * index * p.table_width + entry);
  if (page < 0 || page >= p.pages) return;
  PrefetchBytes(static_cast<const Key*>(at.inputs[1]) + PageOffset(p, page, blockIdx.y, kHeadSize),
                2 * kPageKeys * kHeadSize * sizeof(Key));
}

// Leaves the warp's partial result in its stage.
__forceinline__ void AttendByWarp(const Addresses& at, const SequenceParams& p, int warp,
                                  const PageTurns& turns) {
  const int token = blockIdx.z;
  const int stage = warp * kStageBytes;
  const auto query = [&](int h) {
    const int head = blockIdx.y * kGroup + min(8 * h + Lane() / 4, kGroup - 1);
    return static_cast<const Query*>(at.inputs[0]) + token * p.q.token + head * p.q.head;
  };
  AwaitEarlierKernelsWith(query(0));
  WarpRows rows;
  rows.Start(0, query(0));
  rows.Start(1, kGroup > 8 ? query(1) : query(0));
  const Sequence sequence =
      Sequence::OfTokenNear(at, p, token, turns.first + Lane() * kSectorEntries);
  const KeyRange keys = sequence.Holds(token)
                            ? KeyRange::Of(p, sequence, token - sequence.first_row)
                            : KeyRange{0, 0};
  rows.seen[0] = rows.seen[1] = keys;
  const int slot = warp % kPageWarps * kKeys;
#pragma unroll 1
  for (int entry = keys.first / kPageKeys + turns.first; entry * kPageKeys + slot < keys.end;
       entry += turns.stride) {
    const int key = entry * kPageKeys + slot;
    StartPage<kWarpSize>(at, p, sequence.PageOf(at, p, entry), blockIdx.y, slot, keys.end - key,
                         stage);
    CommitCopies();
    WaitForCopies<0>();
    __syncwarp();
    rows.Attend<(kGroup > 8 ? 2 : 1)>(p, key, stage);
    __syncwarp();
  }

#pragma unroll
  for (int h = 0; 8 * h < kGroup; ++h) {
    const float2 statistics = {rows.top[h], SumOverLanes<4>(rows.total[h])};
    float* partial = Shared<float>(stage + (8 * h + Lane() / 4) * kPartialPitch);
#pragma unroll
    for (int n = 0; n < kHeadSize / 8; ++n)
      Floats<float, 2>::Of(rows.sums + 4 * n + 2 * h).Store(partial, 8 * n + Lane() % 4 * 2);
    if (Lane() % 4 == 0) *reinterpret_cast<float2*>(partial + kHeadSize) = statistics;
  }
}

// Four columns of a head's partial result.
struct Piece {
  // Of `count` pieces, which lie `stride` apart in shared memory.
  template <int kMost>
  static Piece Merge(int sums_at, int statistics_at, int stride, int count) {
    Piece merged = {{}, -Infinity(), 0};
    float2 statistics[kMost];
#pragma unroll
    for (int i = 0; i < kMost; ++i) {
      statistics[i] =
          i < count ? *Shared<float2>(statistics_at + i * stride) : float2{-Infinity(), 0};
      merged.top = fmaxf(merged.top, statistics[i].x);
    }
#pragma unroll
    for (int i = 0; i < kMost; ++i) {
      const float weight = Exp2(statistics[i].x - Origin(merged.top));
      const auto sums = *Shared<Floats<float, 4>>(sums_at + min(i, count - 1) * stride);
      merged.total = fmaf(weight, statistics[i].y, merged.total);
#pragma unroll
      for (int k = 0; k < 4; ++k) merged.sums[k] = fmaf(weight, sums[k], merged.sums[k]);
    }
    return merged;
  }

  void Store(const Addresses& at, const SequenceParams& p, int number) {
    const long long first = (1LL * blockIdx.z * p.key_heads + blockIdx.y) * kGroup;
    if (p.splits == 1) {
      for (float& sum : sums) sum *= Normalizer(total);
      return Floats<Output, 4>::Of(sums).Store(at.outputs[0], first * kHeadSize + 4 * number);
    }
    auto* partial =
        reinterpret_cast<float2*>(PartialOf(at, p, blockIdx.x, first + 4 * number / kHeadSize));
    const int pair = 2 * number % (kHeadSize / 2);
    partial[pair] = {sums[0], sums[1]};
    partial[pair + 1] = {sums[2], sums[3]};
    if (pair == 0) partial[kHeadSize / 2] = {top, total};
  }

  float sums[4];
  float top;
  float total;
};

extern "C" __global__ void __launch_bounds__(kTokenWarps* kWarpSize)
    paged_token(const __grid_constant__ Addresses at, const __grid_constant__ SequenceParams p) {
  constexpr int kThreads = kTokenWarps * kWarpSize;
  ReleaseLaterKernels();
  const int warp = Warp();
  const int blocks = p.splits == 1 ? gridDim.x : 1;  // Of the cluster: a power of two.
  const int rank = blockIdx.x;
  const PageTurns turns = {warp / kPageWarps * static_cast<int>(gridDim.x) + rank,
                           kTokenWarps / kPageWarps * static_cast<int>(gridDim.x)};
  if (warp % kPageWarps == 0) PrefetchPages(at, p, turns);
  const unsigned barrier = SharedAddress(kBarrierAt);
  if (blocks > 1) {
    if (threadIdx.x == 0) {
      InitBarrier(barrier, 1);
      ArriveExpecting(barrier, (kPieces - rank + blocks - 1) / blocks * blocks * kPieceBytes);
      PublishBarriers();
    }
    __syncwarp();
    SyncClusterRelaxed();
  }
  AttendByWarp(at, p, warp, turns);
  __syncthreads();

  // Piece i goes to block i % blocks, where those of all senders lie side by side.
  for (int i = threadIdx.x; i < kPieces; i += kThreads) {
    const int head = i / (kHeadSize / 4) * kPartialPitch;
    Piece piece = Piece::Merge<kTokenWarps>(head + i % (kHeadSize / 4) * 16, head + 4 * kHeadSize,
                                            kStageBytes, kTokenWarps);
    if (blocks == 1) {
      piece.Store(at, p, i);
      continue;
    }
    const int owner = i & (blocks - 1);
    const unsigned target =
        InBlock(SharedAddress(kInboxAt + (i - owner + rank) * kPieceBytes), owner);
    StoreToBlock(target, {piece.sums[0], piece.sums[1], piece.sums[2], piece.sums[3]},
                 InBlock(barrier, owner));
    StoreToBlock(target + 16, {piece.top, piece.total, 0, 0}, InBlock(barrier, owner));
  }
  CheckSequences(at, p);
  for (int i = threadIdx.x * blocks; blocks > 1 && i + rank < kPieces; i += kThreads * blocks) {
    WaitForCluster(barrier, 0);
    const int inbox = kInboxAt + i * kPieceBytes;
    Piece::Merge<kMostTokenBlocks>(inbox, inbox + 16, kPieceBytes, blocks).Store(at, p, i + rank);
  }
}

}  // namespace tiercel::cuda::attention
