#pragma once

#include "dnn/cuda/attention/rows.cuh"
#include "dnn/cuda/device/sm80_mma.cuh"

// How a block of mma.cuh moves rows between global and shared memory.

namespace tiercel::cuda::attention {

constexpr int kThreads = kLayout.tiling.threads();
constexpr int kRows = kLayout.tiling.rows();
constexpr int kRowTiles = kLayout.tiling.row_tiles;
constexpr int kKeyWarps = kLayout.tiling.key_warps;
constexpr int kWarpKeys = kLayout.tiling.warp_keys;
constexpr int kStepKeys = kLayout.tiling.step_keys();
constexpr int kKeyPitch = kLayout.key_pitch();
constexpr int kValuePitch = kLayout.value_pitch();
constexpr int kResultPitch = kLayout.result_pitch();
constexpr int kQueriesAt = kLayout.queries();
constexpr int kKeysAt = kLayout.stages();
constexpr int kValuesAt = kKeysAt + kStepKeys * kKeyPitch;
constexpr int kStageBytes = kLayout.stage_bytes();
constexpr int kHeadTiles = Tiles(kHeadSize, 16);
constexpr int kValueTiles = Tiles(kValueSize, 16);

// How the block's threads share kCount rows of kUnits pieces. A thread keeps to one column of
// pieces, so that its addresses are a pointer and a stride.
template <int kCount, int kUnits>
struct ThreadShare {
  static constexpr int kAtOnce = kThreads / kUnits;
  static int Row() { return threadIdx.x / kUnits; }
  static int Unit() { return threadIdx.x % kUnits; }
  // Calls visit(i) for each of this thread's rows Row() + i.
  template <class Visit>
  static void ForEach(Visit visit) {
    if (kThreads % kUnits != 0 && Row() >= kAtOnce) return;
#pragma unroll
    for (int i = 0; i < kCount; i += kAtOnce) {
      if (i + kAtOnce <= kCount || Row() + i < kCount) visit(i);
    }
  }
};

// Rows of kWidth elements on their way to shared memory, where zeros fill up whole tiles.
template <int kCount, int kWidth>
struct RowCopy : ThreadShare<kCount, Padded(kWidth, 16) / 8> {
  // Rows from `present` on are zeros. address(i) is that of this thread's piece of its row i.
  template <class Address>
  static void Start(int target, int present, Address address) {
    constexpr int kPitch = 2 * Padded(kWidth, 16) + 16;
    target += RowCopy::Row() * kPitch + 16 * RowCopy::Unit();
    present = 8 * RowCopy::Unit() < kWidth ? present - RowCopy::Row() : 0;
    RowCopy::ForEach([&](int i) { CopyAsync(target + i * kPitch, address(i), i < present); });
  }
};
using QueryCopy = RowCopy<kRows, kHeadSize>;
using KeyCopy = RowCopy<kStepKeys, kHeadSize>;
using ValueCopy = RowCopy<kStepKeys, kValueSize>;
using ResultShare = ThreadShare<kRows, kValueSize / 4>;

// This thread's elements of the rows of q or of the output.
template <class T>
struct RowCursor {
  template <class Void>
  RowCursor(const QueryRows& rows, Void* base, const HeadStrides& strides, int row, int column)
      : rows(rows),
        strides(strides),
        row(row),
        start(rows.Address<T>(base, strides, row) + column) {}
  T* operator()(int i) const {
    if (kGroup == 1 || i == 0) return start + 1LL * i * strides.position;
    return start +
           (rows.Address<T>(start, strides, row + i) - rows.Address<T>(start, strides, row));
  }

  const QueryRows& rows;
  const HeadStrides& strides;
  int row;
  T* start;
};

}  // namespace tiercel::cuda::attention
