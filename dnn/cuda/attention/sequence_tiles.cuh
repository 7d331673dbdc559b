#pragma once

#include "dnn/cuda/attention/sequence_scores.cuh"
#include "dnn/cuda/attention/sm90_wgmma.cuh"

// Attention to tiles of keys in shared memory, on tensor cores. Needs Query, Key (the type of the
// values and of the products too), kKeys (of a tile), kOnWarpGroups (wgmma and not mma.sync), and
// what sequence_scores.cuh does.

namespace tiercel::cuda::attention {

constexpr TileLayout kTile = {kHeadSize, kKeys, kPaged != 0, kOnWarpGroups != 0};
constexpr int kKeyPitch = kTile.key_pitch();
constexpr int kValuePitch = kTile.value_pitch();
constexpr int kValuesAt = kTile.values();
constexpr int kStageBytes = kTile.bytes();
constexpr int kHeadTiles = Tiles(kHeadSize, 16);

// kCopiers neighbouring threads start to copy kCount rows of kWidth elements. Rows from `present`
// on become zeros, as does what fills up the last 16 columns.
template <int kCopiers, int kCount, int kWidth>
void StartRows(int target, int pitch, const Key* source, long long stride, int present) {
  constexpr int kUnits = Padded(kWidth, 16) / 8;
  static_assert(kCount * kUnits % kCopiers == 0);
#pragma unroll
  for (int first = 0; first < kCount * kUnits; first += kCopiers) {
    const unsigned i = first + threadIdx.x % kCopiers;
    const int row = i / kUnits;
    const int column = i % kUnits * 8;
    const bool exists = row < present && column < kWidth;
    const int place = kOnWarpGroups
                          ? (column / 64 * kCount + row) * 128 + (column / 8 ^ row) % 8 * 16
                          : row * pitch + 2 * column;
    CopyAsync(target + place, source + row * stride + column, exists);
  }
}

// Likewise for a tile of one head of a page, from `slot` on, where so many tokens are left. A
// negative page becomes zeros.
template <int kCopiers>
void StartPage(const Addresses& at, const SequenceParams& p, int page, int key_head, int slot,
               int tokens, int stage) {
  const Key* k =
      static_cast<const Key*>(at.inputs[1]) + PageOffset(p, max(page, 0), key_head, kHeadSize);
  StartRows<kCopiers, Padded(kHeadSize, 16), kKeys>(stage, kKeyPitch, k + slot, kPageKeys,
                                                    page < 0 ? 0 : kHeadSize);
  StartRows<kCopiers, kKeys, kHeadSize>(stage + kValuesAt, kValuePitch,
                                        k + (kPageKeys + slot) * kHeadSize, kHeadSize,
                                        page < 0 ? 0 : tokens);
}

// One warp's 16 rows. Index [h] is row 8 h + lane / 4 of them.
struct WarpRows {
  __forceinline__ void Start(int h, const Query* query) {
    top[h] = -Infinity();
    const auto pair = [&](int columns) {
      const int column = columns + Lane() % 4 * 2;
      if (columns >= kHeadSize) return 0u;
      const auto two = Floats<Query, 2>::Load(query, column);
      if constexpr (kSame<Query, Key>) return reinterpret_cast<const unsigned&>(two);
      return NarrowPair<Key>(two[0], two[1]);
    };
#pragma unroll
    for (int d = 0; d < kHeadTiles; ++d) {
      (h == 0 ? q[d].x : q[d].y) = pair(16 * d);
      (h == 0 ? q[d].z : q[d].w) = pair(16 * d + 8);
    }
  }

  // For wgmma they wait in shared memory, after two stages. The assembler of CUDA 13 would keep
  // them in the registers that it also gives to the weights, and so lose them after one tile.
  static unsigned ParkedQueries(int d) {
    return SharedAddress(2 * kStageBytes + 16 * (d * kTileWarps * kWarpSize + threadIdx.x));
  }
  __forceinline__ void ParkQueries() const {
#pragma unroll
    for (int d = 0; d < kHeadTiles; ++d) StoreShared(ParkedQueries(d), q[d]);
  }

  // Takes in the tile of keys from position `key` on, which lies at `stage` in shared memory. With
  // kHalves of 1, the last 8 rows come out as anything.
  template <int kHalves = 2>
  __forceinline__ void Attend(const SequenceParams& p, int key, int stage) {
    float scores[kKeys / 2] = {};
    MultiplyKeys(stage, scores);
#pragma unroll
    for (float& score : scores) score = ScoreOf(p, score);
    // The second row's keys begin and end no earlier than the first's.
    const bool hides = key < seen[1].first || key + kKeys > seen[0].end;
    if (__ballot_sync(~0u, hides) != 0) Hide(key + Lane() % 4 * 2, scores);
    Weigh(0, scores);
    if (kHalves == 2) Weigh(1, scores + 2);
    uint4 weights[kKeys / 16];
#pragma unroll
    for (int n = 0; n < kKeys / 16; ++n) weights[n] = NarrowMatrices<Key>(scores + 8 * n);
    MultiplyValues(stage + kValuesAt, weights);
  }

  __forceinline__ void MultiplyKeys(int keys, float (&scores)[kKeys / 2]) const {
    if constexpr (kOnWarpGroups) {
      const SwizzledMatrix<128> matrix(keys);
      uint4 queries[kHeadTiles];
#pragma unroll
      for (int d = 0; d < kHeadTiles; ++d) queries[d] = LoadShared(ParkedQueries(d));
      Pin(queries);
      MultiplyInto(scores, [&] {
#pragma unroll
        for (int d = 0; d < kHeadTiles; ++d) {
          const auto k =
              matrix.Descriptor(kPaged ? d * 16 * 128 : d / 4 * kKeys * 128 + d % 4 * 32);
          if (d == 0) StartMultiply<Key, kKeys, false, kPaged>(scores, queries[d], k);
          if (d != 0) StartMultiply<Key, kKeys, true, kPaged>(scores, queries[d], k);
        }
      });
    } else {
      const int lane = Lane();
#pragma unroll
      for (int i = 0; i < kHeadTiles * kKeys / 16; ++i) {
        const int d = i / (kKeys / 16);
        const int n = i % (kKeys / 16);
        const uint4 k = kPaged
                            ? LoadMatricesTransposed(keys + (16 * d + lane % 16) * kKeyPitch +
                                                     32 * n + lane / 16 * 16)
                            : LoadMatrices(keys + (16 * n + lane / 16 * 8 + lane % 8) * kKeyPitch +
                                           32 * d + lane / 8 % 2 * 16);
        MultiplyWide<Key>(scores + 8 * n, q[d], k);
      }
    }
  }

  __forceinline__ void MultiplyValues(int values, uint4 (&weights)[kKeys / 16]) {
    if constexpr (kOnWarpGroups) {
      const SwizzledMatrix<128> matrix(values);
      Pin(weights);
      Pin(sums);
      MultiplyInto(sums, [&] {
#pragma unroll
        for (int i = 0; i < kHeadSize / 64 * kKeys / 16; ++i) {
          StartMultiply<Key, 64, true, true>(sums + i / (kKeys / 16) * 32,
                                             weights[i % (kKeys / 16)],
                                             matrix.Descriptor(i * 16 * 128));
        }
      });
    } else {
      values += Lane() % 16 * kValuePitch + Lane() / 16 * 16;
#pragma unroll
      for (int i = 0; i < kKeys / 16 * kHeadTiles; ++i) {
        const int n = i / kHeadTiles;
        const int d = i % kHeadTiles;
        MultiplyWide<Key>(sums + 8 * d, weights[n],
                          LoadMatricesTransposed(values + 16 * n * kValuePitch + 32 * d));
      }
    }
  }

  // `key` is this lane's first. A slot that holds no token may give NaN, so a hidden score is
  // replaced and not added to.
  __forceinline__ void Hide(int key, float* scores) const {
#pragma unroll
    for (int i = 0; i < kKeys / 2; ++i) {
      const int position = key + i / 4 * 8 + i % 2;
      const KeyRange& range = seen[i / 2 % 2];
      if (position < range.first || position >= range.end) scores[i] = -Infinity();
    }
  }

  // Turns one row's pairs of scores, 4 floats and 8 keys apart, into weights.
  __forceinline__ void Weigh(int h, float* scores) {
    const float earlier = top[h];
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) top[h] = fmaxf(top[h], scores[i / 2 * 4 + i % 2]);
    top[h] = MaxOverLanes<4>(top[h]);
    const float origin = Origin(top[h]);
    const float decay = Exp2(earlier - origin);
    total[h] *= decay;
#pragma unroll
    for (int i = 0; i < kKeys / 4; ++i) {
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

}  // namespace tiercel::cuda::attention
