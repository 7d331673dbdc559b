#pragma once

#include "dnn/cuda/attention/sequence_scores.cuh"
#include "dnn/cuda/device/sm80_mma.cuh"

// Attention to tiles of keys in shared memory, on mma.sync. Needs Query, Key (the type of the values
// and of the products too), and what sequence_scores.cuh does.

namespace tiercel::cuda::attention {

constexpr TileLayout kTile = {kHeadSize, kPaged != 0};
constexpr int kKeyPitch = kTile.key_pitch();
constexpr int kValuePitch = kTile.value_pitch();
constexpr int kValuesAt = kTile.values();
constexpr int kStageBytes = kTile.bytes();
constexpr int kHeadTiles = Tiles(kHeadSize, 16);

// kCopiers neighbouring threads start to copy kCount rows of kWidth elements. Rows from `present` on
// become zeros, as does what fills up the last 16 columns.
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
    CopyAsync(target + row * pitch + 2 * column, exists ? source + row * stride + column : source,
              exists);
  }
}

// Likewise for one head of a page that has so many tokens. A negative page becomes zeros.
template <int kCopiers>
void StartPage(const Addresses& at, const SequenceParams& p, int page, int key_head, int tokens,
               int stage) {
  const Key* k =
      static_cast<const Key*>(at.inputs[1]) + PageOffset(p, max(page, 0), key_head, kHeadSize);
  StartRows<kCopiers, Padded(kHeadSize, 16), kTileKeys>(stage, kKeyPitch, k, kTileKeys, page < 0 ? 0 : kHeadSize);
  StartRows<kCopiers, kTileKeys, kHeadSize>(stage + kValuesAt, kValuePitch, k + kTileKeys * kHeadSize,
                                            kHeadSize, page < 0 ? 0 : tokens);
}

// One warp's 16 rows. Index [h] is row 8 h + lane / 4 of them.
struct WarpRows {
  __forceinline__ void Start(int h, const Query* query) {
    top[h] = -Infinity();
    const auto pair = [&](int columns) {
      const int column = columns + Lane() % 4 * 2;
      return columns < kHeadSize ? NarrowPair<Key>(Widen(query[column]), Widen(query[column + 1])) : 0u;
    };
#pragma unroll
    for (int d = 0; d < kHeadTiles; ++d) {
      (h == 0 ? q[d].x : q[d].y) = pair(16 * d);
      (h == 0 ? q[d].z : q[d].w) = pair(16 * d + 8);
    }
  }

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
#pragma unroll
    for (float& score : scores) score = ScoreOf(p, score);
    // The second row's keys begin and end no earlier than the first's.
    const bool hides = key < seen[1].first || key + kTileKeys > seen[0].end;
    if (__ballot_sync(~0u, hides) != 0) Hide(key + lane % 4 * 2, scores);
    Weigh(0, scores);
    Weigh(1, scores + 2);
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

  // `key` is this lane's first. A slot that holds no token may give NaN, so a hidden score is
  // replaced and not added to.
  __forceinline__ void Hide(int key, float* scores) const {
#pragma unroll
    for (int i = 0; i < kTileKeys / 2; ++i) {
      const int position = key + i / 4 * 8 + i % 2;
      const KeyRange& range = seen[i / 2 % 2];
      if (position < range.first || position >= range.end) scores[i] = -Infinity();
    }
  }

  // Turns one row's pairs of scores, 4 floats and 8 keys apart, into weights.
  __forceinline__ void Weigh(int h, float* scores) {
    const float earlier = top[h];
#pragma unroll
    for (int i = 0; i < kTileKeys / 4; ++i) top[h] = fmaxf(top[h], scores[i / 2 * 4 + i % 2]);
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

}  // namespace tiercel::cuda::attention
