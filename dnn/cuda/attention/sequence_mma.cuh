#include "dnn/cuda/attention/sequence_scores.cuh"
#include "dnn/cuda/device/sm80_mma.cuh"

// Attention over sequences on mma.sync. Row r of a sequence and a key head is its token r / kGroup
// and the group's head r % kGroup, so the heads of a group read each page once. A block takes
// kTileRows of them. In decoding only its first warp has rows, and the others just help to fetch.
// The grid is blocks of rows by key heads by splits. Needs Query, Key (the type of the values and
// of the products too), Output, and what sequence_scores.cuh does.

namespace tiercel::cuda::attention {

constexpr TileLayout kTile = {kHeadSize, kPaged != 0};
constexpr int kKeyPitch = kTile.key_pitch();
constexpr int kValuePitch = kTile.value_pitch();
constexpr int kValuesAt = kTile.values();
constexpr int kStageBytes = kTile.bytes();
constexpr int kHeadTiles = Tiles(kHeadSize, 16);
constexpr int kThreads = kTileWarps * kWarpSize;

// Starts to copy kCount rows of kWidth elements. Rows from `present` on become zeros, as does what
// fills up the last 16 columns.
template <int kCount, int kWidth>
void StartRows(int target, int pitch, const Key* source, long long stride, int present) {
  constexpr int kUnits = Padded(kWidth, 16) / 8;
  Distribute<kCount * kUnits, kThreads>([&](int i) {
    const int row = i / kUnits;
    const int column = i % kUnits * 8;
    const bool exists = row < present && column < kWidth;
    CopyAsync(target + row * pitch + 2 * column, exists ? source + row * stride + column : source,
              exists);
  });
}

// One warp's 16 rows. Index [h] is row 8 h + lane / 4 of them.
struct WarpRows {
  // Takes in the tile of keys from position `key` on, which lies at `stage` in shared memory.
  __forceinline__ void Attend(const SequenceParams& p, int key, int stage) {
    const int lane = Lane();
    float scores[kTileKeys / 2] = {};
#pragma unroll
    for (int d = 0; d < kHeadTiles; ++d) {
#pragma unroll
      for (int n = 0; n < kTileKeys / 16; ++n) {
        uint4 k;
        if constexpr (kPaged) {
          k = LoadMatricesTransposed(stage + (16 * d + lane % 16) * kKeyPitch + 32 * n +
                                     lane / 16 * 16);
        } else {
          k = LoadMatrices(stage + (16 * n + lane / 16 * 8 + lane % 8) * kKeyPitch + 32 * d +
                           lane / 8 % 2 * 16);
        }
        MultiplyWide<Key>(scores + 8 * n, q[d], k);
      }
    }
    Weigh(p, key + lane % 4 * 2, 0, scores);
    Weigh(p, key + lane % 4 * 2, 1, scores + 2);
    const int values = stage + kValuesAt + lane % 16 * kValuePitch + lane / 16 * 16;
#pragma unroll
    for (int n = 0; n < kTileKeys / 16; ++n) {
      const uint4 weights = NarrowMatrices<Key>(scores + 8 * n);
#pragma unroll
      for (int d = 0; d < kHeadTiles; ++d) {
        MultiplyWide<Key>(sums + 8 * d, weights,
                          LoadMatricesTransposed(values + 16 * n * kValuePitch + 32 * d));
      }
    }
  }

  // Turns one row's pairs of scores, 4 floats and 8 keys apart, into weights. A slot that holds no
  // token may give NaN, so a hidden score is replaced and not added to.
  __forceinline__ void Weigh(const SequenceParams& p, int key, int h, float* scores) {
    const float earlier = top[h];
#pragma unroll
    for (int i = 0; i < kTileKeys / 4; ++i) {
      const int position = key + i / 2 * 8 + i % 2;
      float& score = scores[i / 2 * 4 + i % 2];
      score = position >= seen[h].first && position < seen[h].end ? ScoreOf(p, score) : -Infinity();
      top[h] = fmaxf(top[h], score);
    }
    top[h] = MaxOverLanes<4>(top[h]);
    const float origin = Origin(top[h]);
    const float decay = Exp2(earlier - origin);
    total[h] *= decay;
#pragma unroll
    for (int i = 0; i < kTileKeys / 4; ++i) {
      float& score = scores[i / 2 * 4 + i % 2];
      score = Exp2(score - origin);
      total[h] += score;
    }
#pragma unroll
    for (int i = 0; i < 4 * kHeadTiles; ++i) sums[i / 2 * 4 + 2 * h + i % 2] *= decay;
  }

  uint4 q[kHeadTiles];
  KeyRange seen[2];
  float top[2];
  float total[2] = {};  // Of this lane's keys.
  float sums[8 * kHeadTiles] = {};
};

__forceinline__ void AttendByBlock(const Addresses& at, const SequenceParams& p) {
  // A sequence's blocks start at the number that it would have if each before it had one to spare.
  // The last rows see the most keys under causal order, so they start first.
  const auto first_block = [](long long row, int index) {
    return row * kGroup / kTileRows + index;
  };
  const int block = gridDim.x - 1 - blockIdx.x;
  const Sequence sequence = Sequence::Find(at, p, block, first_block);
  const long long start = (block - first_block(sequence.first_row, sequence.index)) * kTileRows;
  if (start < 0 || start >= sequence.rows * kGroup) return;
  const int first = static_cast<int>(start);
  const int last = min(first + kTileRows, sequence.rows * kGroup) - 1;
  const int key_head = blockIdx.y;
  const KeyRange keys = KeyRange{KeyRange::Of(p, sequence, first / kGroup).first,
                                 KeyRange::Of(p, sequence, last / kGroup).end}
                            .Share(p, kTileKeys);

  // Each tile's page is looked up a turn before it is fetched.
  const auto page_of = [&](int key) {
    return kPaged && max(key, keys.first) < keys.end ? sequence.PageOf(at, p, key / kTileKeys) : -1;
  };
  const auto fetch = [&](int key, int page, int stage) {
    if (max(key, keys.first) < keys.end) {
      const Key* k = static_cast<const Key*>(at.inputs[1]);
      const Key* v = static_cast<const Key*>(at.inputs[2]);
      if constexpr (kPaged) {
        k += PageOffset(p, max(page, 0), key_head, kHeadSize);
        StartRows<kHeadSize, kTileKeys>(stage, kKeyPitch, k, kTileKeys, page < 0 ? 0 : kHeadSize);
        StartRows<kTileKeys, kHeadSize>(stage + kValuesAt, kValuePitch, k + kTileKeys * kHeadSize,
                                        kHeadSize, page < 0 ? 0 : keys.end - key);
      } else {
        k += (sequence.first_row + key) * p.k.token + key_head * p.k.head;
        v += (sequence.first_row + key) * p.v.token + key_head * p.v.head;
        StartRows<kTileKeys, kHeadSize>(stage, kKeyPitch, k, p.k.token, keys.end - key);
        StartRows<kTileKeys, kHeadSize>(stage + kValuesAt, kValuePitch, v, p.v.token,
                                        keys.end - key);
      }
    }
    CommitCopies();
  };
  int key = keys.first / kTileKeys * kTileKeys;
  const int first_page = page_of(key);
  int next_page = page_of(key + kTileKeys);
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
    warp.top[h] = -Infinity();
    const Query* q = static_cast<const Query*>(at.inputs[0]) + token_of(row) * p.q.token +
                     head_of(row) * p.q.head;
    const auto pair = [&](int columns) {
      const int column = columns + Lane() % 4 * 2;
      return columns < kHeadSize ? NarrowPair<Key>(Widen(q[column]), Widen(q[column + 1])) : 0u;
    };
#pragma unroll
    for (int d = 0; d < kHeadTiles; ++d) {
      (h == 0 ? warp.q[d].x : warp.q[d].y) = pair(16 * d);
      (h == 0 ? warp.q[d].z : warp.q[d].w) = pair(16 * d + 8);
    }
  }

  for (int stage = 0; max(key, keys.first) < keys.end; key += kTileKeys) {
    fetch(key + kTileKeys, next_page, kStageBytes - stage);
    next_page = page_of(key + 2 * kTileKeys);
    WaitForCopies<1>();
    __syncthreads();
    if (warp_first <= last) warp.Attend(p, key, stage);
    __syncthreads();
    stage = kStageBytes - stage;
  }

#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const float total = SumOverLanes<4>(warp.total[h]);
    if (own_row(h) > last) continue;
    const long long row = 1LL * token_of(own_row(h)) * p.key_heads * kGroup + head_of(own_row(h));
    const float factor = p.splits == 1 ? Normalizer(total) : 1;
#pragma unroll
    for (int n = 0; n < kHeadSize / 8; ++n) {
      const float pair[] = {warp.sums[4 * n + 2 * h] * factor,
                            warp.sums[4 * n + 2 * h + 1] * factor};
      const int column = 8 * n + Lane() % 4 * 2;
      if (p.splits == 1) {
        Floats<Output, 2>::Of(pair).Store(at.outputs[0], row * kHeadSize + column);
      } else if (total != 0) {
        Floats<float, 2>::Of(pair).Store(PartialOf(at, p, row), column);
      }
    }
    if (p.splits > 1 && Lane() % 4 == 0) {
      const float statistics[] = {warp.top[h], total};
      Floats<float, 2>::Of(statistics).Store(PartialOf(at, p, row), kHeadSize);
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads)
    sequence_mma(const __grid_constant__ Addresses at, const __grid_constant__ SequenceParams p) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  AttendByBlock(at, p);
  CheckSequences(at, p);
}

}  // namespace tiercel::cuda::attention
