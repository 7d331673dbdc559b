#include "dnn/cuda/gemm/sm90_packing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>

#include "dnn/core/allocator.h"
#include "dnn/core/elements.h"
#include "dnn/cuda/gemm/float32_weights.cuh"
#include "dnn/cuda/gemm/sm90_tiles.h"

namespace tiercel::cuda::gemm {
namespace {

constexpr int kRunBytes = 16;  // What the swizzle moves.

void ReadElements(const Constant& constant, int64_t first, int64_t count, DType type,
                  void* target) {
  ConvertElements(static_cast<const char*>(constant.data) + first * SizeOf(constant.type),
                  constant.type, target, type, count);
}

void WriteRow(const void* row, const PackedWeights& layout, int column, int64_t block,
              void* packed) {
  const int64_t first = layout.OffsetOf(column, block * kRowBytes);
  for (int i = 0; i < kRowBytes; i += kRunBytes) {
    std::memcpy(static_cast<char*>(packed) + (first ^ i), static_cast<const char*>(row) + i,
                kRunBytes);
  }
}

template <class Element>
void Transpose(const Constant& matrix, const PackedWeights& layout, void* packed) {
  constexpr int kLines = kRowBytes / sizeof(Element);
  constexpr int kStripColumns = 128;  // A block of them makes 16 KB, which stays in L1.
  const int64_t k_size = matrix.elements / layout.columns;
  for (int64_t block = 0; block < layout.blocks; ++block) {
    const int64_t lines = std::min<int64_t>(kLines, k_size - block * kLines);
    for (int first = 0; first < layout.columns; first += kStripColumns) {
      const int count = std::min(kStripColumns, layout.columns - first);
      Element strip[kLines][kStripColumns];
      for (int i = 0; i < lines; ++i) {
        ReadElements(matrix, (block * kLines + i) * layout.columns + first, count, layout.type,
                     strip[i]);
      }
      for (int column = 0; column < count; ++column) {
        Element row[kLines] = {};
        for (int i = 0; i < lines; ++i) row[i] = strip[i][column];
        WriteRow(row, layout, first + column, block, packed);
      }
    }
  }
}

// An integer of up to 16 significant bits, or any number of up to 4. Products with these are often
// meant to be exact.
bool IsShort(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return (bits & kLongWeightBits) == 0 && (bits % (1 << 20) == 0 || x == std::trunc(x));
}

// See float32_weights.cuh.
uint32_t Encoded(float weight) {
  constexpr uint32_t kMantissa = (1 << 23) - 1;
  if (std::isnan(weight)) return std::bit_cast<uint32_t>(NAN);
  // The tensor cores round toward zero, which shrinks a block's sum by about 8e-8 on average.
  // Unlike other rounding errors that would add up over a network's layers. One more unit in the
  // last place of the weights cancels it.
  const float half = weight / 2;
  const bool raised = std::isnormal(half) && !IsShort(weight);
  const uint32_t bits = std::bit_cast<uint32_t>(half) + (raised ? 1 : 0) + kTf32HalfUnit;
  // Where the high part has rounded up to a power of two, its last place is twice as large.
  const uint32_t mantissa = bits & kMantissa;
  const uint32_t exponent = bits >> 23 & 0xff;
  const bool carried = mantissa < kTf32HalfUnit && exponent > 1;
  return carried ? bits + (kTf32HalfUnit - mantissa) / 2 : bits;
}

}  // namespace

int64_t PackedWeights::block_bytes() const {
  return RoundUp<int64_t>(columns, kChunkColumns) * kRowBytes;
}

size_t PackedWeights::bytes() const {
  const int64_t overrun = std::min<int64_t>(block_bytes(), kMaxTileColumns * kRowBytes);
  return blocks * block_bytes() + overrun;
}

int64_t PackedWeights::OffsetOf(int column, int64_t byte) const {
  // Thread q holds the accumulators of rows 8 j + 2 q + e, which are to be columns 8 q + 2 j + e.
  // With float32 they are columns 16 (j / 2) + 4 q + 2 (j % 2) + e.
  const int64_t row = type == DType::kFloat32
                          ? (column & ~0b1110) | (column & 0b10) << 2 | (column & 0b1100) >> 1
                          : (column & ~0b11110) | (column & 0b110) << 2 | (column & 0b11000) >> 2;
  return byte / kRowBytes * block_bytes() + row * kRowBytes +
         (byte % kRowBytes ^ row % 8 * kRunBytes);
}

void PackMatrix(const Constant& matrix, const PackedWeights& layout, void* packed) {
  std::memset(packed, 0, layout.bytes());
  if (layout.type == DType::kFloat32) return Transpose<float>(matrix, layout, packed);
  (SizeOf(layout.type) == 1 ? Transpose<uint8_t> : Transpose<uint16_t>)(matrix, layout, packed);
}

void PackFilters(const Constant& filters, int taps, const PackedWeights& layout, void* packed) {
  PackGroupedFilters(filters, taps, layout.columns, layout, packed);
}

void PackGroupedFilters(const Constant& filters, int taps, int group_columns,
                        const PackedWeights& layout, void* packed) {
  std::memset(packed, 0, layout.bytes());
  const int spacing = RoundUp(group_columns, kChunkColumns);
  const int columns = CeilDiv(layout.columns, spacing) * group_columns;
  const int64_t channels = filters.elements / columns / taps;
  const auto k_size = static_cast<int64_t>(kRowBytes / SizeOf(layout.type));
  for (int column = 0; column < columns; ++column) {
    const int place = column / group_columns * spacing + column % group_columns;
    for (int tap = 0; tap < taps; ++tap) {
      for (int64_t first = 0; first < channels; first += k_size) {
        alignas(float) char row[kRowBytes] = {};
        ReadElements(filters, (int64_t{column} * taps + tap) * channels + first,
                     std::min<int64_t>(k_size, channels - first), layout.type, row);
        WriteRow(row, layout, place, first / k_size * taps + tap, packed);
      }
    }
  }
}

void PackScattered(const Constant& filters, FunctionRef<int64_t(int64_t)> k_of,
                   const PackedWeights& layout, void* packed) {
  std::memset(packed, 0, layout.bytes());
  const int64_t size = filters.elements / layout.columns;
  for (int64_t i = 0; i < size; ++i) {
    const int64_t byte = k_of(i) * static_cast<int64_t>(SizeOf(layout.type));
    for (int column = 0; column < layout.columns; ++column) {
      ReadElements(filters, column * size + i, 1, layout.type,
                   static_cast<char*>(packed) + layout.OffsetOf(column, byte));
    }
  }
}

void EncodeFloat32(const PackedWeights& layout, void* packed) {
  for (float& weight : std::span(static_cast<float*>(packed), layout.bytes() / sizeof(float))) {
    weight = std::bit_cast<float>(Encoded(weight));
  }
}

Result<const void*> PackWeights(Problem& problem, const PackedWeights& layout,
                                const WeightForm& form) {
  const Packing packing = {form.name,
                           {static_cast<int64_t>(layout.type), layout.columns,
                            problem.input(0).shape.back(), form.variant}};
  const auto fill = [&](const Constant& constant, void* packed) {
    form.pack(constant, layout, packed);
    if (layout.type == DType::kFloat32) EncodeFloat32(layout, packed);
    return Status();
  };
  return problem.Pack(1, packing, layout.bytes(), fill);
}

}  // namespace tiercel::cuda::gemm
