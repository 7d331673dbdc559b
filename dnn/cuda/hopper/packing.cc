#include "dnn/cuda/hopper/packing.h"

#include <algorithm>
#include <cstring>

#include "dnn/core/allocator.h"
#include "dnn/core/elements.h"
#include "dnn/cuda/hopper/tiles.h"

namespace tiercel::cuda::hopper {
namespace {

// The swizzle moves runs of 16 bytes.
constexpr int kRunElements = 8;

void ReadElements(const Constant& constant, int64_t first, int64_t count, DType type,
                  void* target) {
  ConvertElements(static_cast<const char*>(constant.data) + first * SizeOf(constant.type),
                  constant.type, target, type, count);
}

void WriteRow(const uint16_t (&row)[kBlockDepth], const PackedWeights& layout, int column,
              int64_t block, void* packed) {
  for (int i = 0; i < kBlockDepth; i += kRunElements) {
    std::memcpy(static_cast<uint16_t*>(packed) + layout.IndexOf(column, block * kBlockDepth + i),
                row + i, kRunElements * sizeof(uint16_t));
  }
}

}  // namespace

int64_t PackedWeights::block_bytes() const {
  return RoundUp<int64_t>(columns, kChunkColumns) * kRowBytes;
}

size_t PackedWeights::bytes() const {
  const int64_t overrun = std::min<int64_t>(block_bytes(), kMaxTileColumns * kRowBytes);
  return blocks * block_bytes() + overrun;
}

int64_t PackedWeights::IndexOf(int column, int64_t depth) const {
  // Thread q holds the sums of rows 8 j + 2 q + e, which are to be columns 8 q + 2 j + e.
  const int64_t row = (column & ~0b11110) | (column & 0b110) << 2 | (column & 0b11000) >> 2;
  const int64_t run = (depth % kBlockDepth / kRunElements) ^ (row % 8);
  return depth / kBlockDepth * (block_bytes() / 2) + row * kBlockDepth + run * kRunElements +
         depth % kRunElements;
}

void PackMatrix(const Constant& matrix, const PackedWeights& layout, void* packed) {
  const int64_t depth = matrix.elements / layout.columns;
  constexpr int kStripColumns = 128;  // 64 lines make 16 KB, which stays in L1.
  std::memset(packed, 0, layout.bytes());
  for (int first = 0; first < layout.columns; first += kStripColumns) {
    const int count = std::min(kStripColumns, layout.columns - first);
    for (int64_t block = 0; block < layout.blocks; ++block) {
      const int64_t lines = std::min<int64_t>(kBlockDepth, depth - block * kBlockDepth);
      uint16_t strip[kBlockDepth][kStripColumns];
      for (int i = 0; i < lines; ++i) {
        ReadElements(matrix, (block * kBlockDepth + i) * layout.columns + first, count, layout.type,
                     strip[i]);
      }
      for (int column = 0; column < count; ++column) {
        uint16_t row[kBlockDepth] = {};
        for (int i = 0; i < lines; ++i) row[i] = strip[i][column];
        WriteRow(row, layout, first + column, block, packed);
      }
    }
  }
}

void PackFilters(const Constant& filters, int taps, const PackedWeights& layout, void* packed) {
  std::memset(packed, 0, layout.bytes());
  const int64_t channels = filters.elements / layout.columns / taps;
  for (int column = 0; column < layout.columns; ++column) {
    for (int tap = 0; tap < taps; ++tap) {
      for (int64_t first = 0; first < channels; first += kBlockDepth) {
        uint16_t row[kBlockDepth] = {};
        ReadElements(filters, (int64_t{column} * taps + tap) * channels + first,
                     std::min<int64_t>(kBlockDepth, channels - first), layout.type, row);
        WriteRow(row, layout, column, first / kBlockDepth * taps + tap, packed);
      }
    }
  }
}

void PackScattered(const Constant& filters, FunctionRef<int64_t(int64_t)> depth_of,
                   const PackedWeights& layout, void* packed) {
  std::memset(packed, 0, layout.bytes());
  const int64_t size = filters.elements / layout.columns;
  for (int64_t i = 0; i < size; ++i) {
    const int64_t depth = depth_of(i);
    for (int column = 0; column < layout.columns; ++column) {
      ReadElements(filters, column * size + i, 1, layout.type,
                   static_cast<uint16_t*>(packed) + layout.IndexOf(column, depth));
    }
  }
}

}  // namespace tiercel::cuda::hopper
