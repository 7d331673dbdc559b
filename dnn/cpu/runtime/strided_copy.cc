#include "dnn/cpu/runtime/strided_copy.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

#include "dnn/core/elements.h"
#include "dnn/cpu/simd/unroll.h"

namespace tiercel::cpu {
namespace {

// A trip count that -O2 vectorises without a remainder loop of its own.
constexpr int64_t kRun = 16;

template <class From, class To>
To Same(From value) {
  return static_cast<To>(value);
}

// E4M3 as narrow_types.h defines it, with no branch, so that the loops vectorise.
float Float8ToFloat(uint8_t bits) {
  const uint32_t code = bits & 0x7f;
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(bits & 7) * 0x1p-9f);
  const uint32_t normal = (code << 20) + ((127 - 7) << 23);
  const uint32_t magnitude = (code < 8 ? subnormal : normal) | (code == 0x7f ? 0x7fc00000 : 0);
  return std::bit_cast<float>(magnitude | (bits & 0x80u) << 24);
}

uint8_t FloatToFloat8(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  // The last place of 2^14 is the step between subnormal values.
  const uint32_t subnormal =
      std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0x1p14f) & 0xf;
  const uint32_t normal = ((magnitude + 0x7ffff + (magnitude >> 20 & 1)) >> 20) - ((127 - 7) << 3);
  const uint32_t code = magnitude < (127 - 6) << 23 ? subnormal : std::min(normal, 0x7fu);
  return static_cast<uint8_t>(code | (bits >> 24 & 0x80));
}

template <class From, class To, To (*kConvert)(From)>
void ConvertRow(const From* __restrict from, int64_t from_stride, To* __restrict to,
                int64_t to_stride, int64_t count) {
  int64_t i = 0;
  if (to_stride == 1 && from_stride == 1) {
    for (; i + kRun <= count; i += kRun) {
      for (int64_t j = 0; j < kRun; ++j) to[i + j] = kConvert(from[i + j]);
    }
  } else if (std::is_same_v<From, uint32_t> && to_stride == 1 && from_stride == 2) {
    // Each run also loads the element after its last, so none may be the row's end.
    constexpr int64_t kShortRun = 4;
    for (; i + kShortRun < count; i += kShortRun) {
      From both[2 * kShortRun];
      std::memcpy(both, from + 2 * i, sizeof(both));
      TIERCEL_UNROLL for (int64_t j = 0; j < kShortRun; ++j) to[i + j] = kConvert(both[2 * j]);
    }
  } else if (to_stride == 1 && from_stride == 0) {
    const To value = kConvert(*from);
    for (; i + kRun <= count; i += kRun) {
      for (int64_t j = 0; j < kRun; ++j) to[i + j] = value;
    }
  }
#pragma GCC unroll 4
  for (; i < count; ++i) to[i * to_stride] = kConvert(from[i * from_stride]);
}

template <class From, class To, To (*kConvert)(From) = Same<From, To>>
[[gnu::noinline]] void Convert(const Source& from, const Target& to, int64_t rows,
                               int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    ConvertRow<From, To, kConvert>(
        static_cast<const From*>(from.data) + row * from.row_stride, from.column_stride,
        static_cast<To*>(to.data) + row * to.row_stride, to.column_stride, columns);
  }
}

// Of two vectors' lanes from `kFirst` on, each of `a` followed by that of `b`.
template <size_t kFirst, class Vector, size_t... kLane>
Vector Interleave(Vector a, Vector b, std::index_sequence<kLane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (kFirst + kLane / 2 + kLane % 2 * sizeof...(kLane))...);
}

// Transposes a square whose sides are 16 bytes: interleaving its halves once for each bit of an
// index does that. Only the first `loads` lines are read, and only the first `stores` written.
template <class T>
[[gnu::always_inline]] inline void TransposeSquare(const T* from, int64_t from_stride,
                                                   int64_t loads, T* to, int64_t to_stride,
                                                   int64_t stores) {
  using Vector [[gnu::vector_size(16)]] = T;
  constexpr int kSide = sizeof(Vector) / sizeof(T);
  constexpr auto kLanes = std::make_index_sequence<kSide>();
  Vector square[kSide];
  Vector line = {};
  TIERCEL_UNROLL for (int i = 0; i < kSide; ++i) {
    if (i < loads) std::memcpy(&line, from + i * from_stride, sizeof(line));
    square[i] = line;
  }
  TIERCEL_UNROLL for (int bit = 0; bit < __builtin_ctz(kSide); ++bit) {
    Vector mixed[kSide];
    TIERCEL_UNROLL for (int i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = Interleave<0>(square[i], square[i + kSide / 2], kLanes);
      mixed[2 * i + 1] = Interleave<kSide / 2>(square[i], square[i + kSide / 2], kLanes);
    }
    TIERCEL_UNROLL for (int i = 0; i < kSide; ++i) square[i] = mixed[i];
  }
  TIERCEL_UNROLL for (int i = 0; i < kSide; ++i) {
    line = square[i];
    if (i < stores) std::memcpy(to + i * to_stride, &line, sizeof(line));
  }
}

// Between pixels that are narrower than a square, and their planes. Each vector spills into the
// next pixels, so those must follow without a gap, and the last few go one element at a time.
template <class T>
void TransposePixels(const Source& from, const Target& to, int64_t rows, int64_t columns) {
  constexpr int64_t kSide = 16 / sizeof(T);
  const bool splits = rows < columns;
  const int64_t pixels = std::max(rows, columns);
  const int64_t channels = std::min(rows, columns);
  const bool dense = (splits ? from.column_stride : to.row_stride) == channels;
  const int64_t end = dense && 4 * channels > kSide / 2 ? pixels - (kSide - 1) / channels : 0;
  const auto* source = static_cast<const T*>(from.data);
  auto* target = static_cast<T*>(to.data);
  const int64_t from_stride = from.column_stride;
  const int64_t to_stride = to.row_stride;
  int64_t done = 0;
  for (; splits && done + kSide <= end; done += kSide) {
    TransposeSquare(source + done * channels, channels, kSide, target + done, to_stride, channels);
  }
  for (; !splits && done + kSide <= end; done += kSide) {
    TransposeSquare(source + done, from_stride, channels, target + done * channels, channels,
                    kSide);
  }
  if (splits) return Convert<T, T>(from.At(0, done), to.At(0, done), rows, columns - done);
  Convert<T, T>(from.At(done, 0).Transposed(), to.At(done, 0).Transposed(), columns, rows - done);
}

// For a source with contiguous columns and a target with contiguous rows.
template <class T>
void Transpose(const Source& from, const Target& to, int64_t rows, int64_t columns) {
  constexpr int64_t kSide = 16 / sizeof(T);
  if (rows < kSide || columns < kSide) return TransposePixels<T>(from, to, rows, columns);
  const auto* source = static_cast<const T*>(from.data);
  auto* target = static_cast<T*>(to.data);
  const int64_t from_stride = from.column_stride;
  const int64_t to_stride = to.row_stride;
  // Lines that lie far apart may evict each other, so on that side each is finished at once.
  const int64_t band = to_stride > from_stride ? 16 * kSide : kSide;
  // The last square along each side overlaps the one before.
  for (int64_t first = 0; first < columns; first += band) {
    const int64_t end = std::min(columns, first + band);
    for (int64_t next_row = 0; next_row < rows; next_row += kSide) {
      const int64_t row = std::min(next_row, rows - kSide);
      for (int64_t next = first; next < end; next += kSide) {
        const int64_t column = std::min(next, columns - kSide);
        TransposeSquare(source + column * from_stride + row, from_stride, kSide,
                        target + row * to_stride + column, to_stride, kSide);
      }
    }
  }
}

template <class T>
void CopyElements(const Source& from, const Target& to, int64_t rows, int64_t columns) {
  if (from.row_stride == 1 && from.column_stride > 1 && to.column_stride == 1) {
    return Transpose<T>(from, to, rows, columns);
  }
  if (to.row_stride == 1 && to.column_stride > 1 && from.column_stride == 1) {
    return Transpose<T>(from.Transposed(), to.Transposed(), columns, rows);
  }
  Convert<T, T>(from, to, rows, columns);
}

void CopyRow(const std::byte* from, std::byte* to, int64_t bytes) {
  // The C library's wider vectors repay the call from a few cache lines on.
  if (bytes >= 256) {
    std::memcpy(to, from, bytes);
    return;
  }
  for (int64_t i = 0; i < bytes - kRun; i += kRun) std::memcpy(to + i, from + i, kRun);
  std::memcpy(to + bytes - kRun, from + bytes - kRun, kRun);
}

void CopyBits(const Source& from, const Target& to, int64_t rows, int64_t columns) {
  const auto width = static_cast<int64_t>(SizeOf(from.type));
  if (from.column_stride == 1 && to.column_stride == 1 && columns * width >= kRun) {
    const auto* source = static_cast<const std::byte*>(from.data);
    auto* target = static_cast<std::byte*>(to.data);
    const int64_t from_step = from.row_stride * width;
    const int64_t to_step = to.row_stride * width;
    for (int64_t row = 0; row < rows; ++row) {
      CopyRow(source + row * from_step, target + row * to_step, columns * width);
    }
    return;
  }
  if (width == 1) return CopyElements<uint8_t>(from, to, rows, columns);
  if (width == 2) return CopyElements<uint16_t>(from, to, rows, columns);
  if (width == 4) return CopyElements<uint32_t>(from, to, rows, columns);
  Convert<uint64_t, uint64_t>(from, to, rows, columns);
}

using Conversion = void (*)(const Source&, const Target&, int64_t, int64_t);

// clang-format off
Conversion FindConversion(DType from, DType to) {
  if (from == to) return CopyBits;
  switch (from) {
    case DType::kFloat16: return Convert<uint16_t, float, HalfToFloat>;
    case DType::kBFloat16: return Convert<uint16_t, float, BFloatToFloat>;
    case DType::kFloat8E4M3Fn: return Convert<uint8_t, float, Float8ToFloat>;
    default: break;
  }
  switch (to) {
    case DType::kFloat16: return Convert<float, uint16_t, FloatToHalf>;
    case DType::kBFloat16: return Convert<float, uint16_t, FloatToBFloat>;
    default: return Convert<float, uint8_t, FloatToFloat8>;
  }
}
// clang-format on

}  // namespace

void CopyBlock(Source from, Target to, int64_t rows, int64_t columns) {
  if (rows == 0 || columns == 0) return;
  // Very short rows, such as a pixel's colours, would be all loop overhead.
  if (columns < 4 && rows > columns) {
    from = from.Transposed();
    to = to.Transposed();
    std::swap(rows, columns);
  }
  FindConversion(from.type, to.type)(from, to, rows, columns);
}

void CopyBlock(const Microkernels& simd, Source from, Target to, int64_t rows, int64_t columns) {
  if (simd.transpose == nullptr || from.type != DType::kFloat32 || to.type != DType::kFloat32 ||
      std::min(rows, columns) < simd.lanes) {
    return CopyBlock(from, to, rows, columns);
  }
  const auto* x = static_cast<const float*>(from.data);
  auto* y = static_cast<float*>(to.data);
  if (from.column_stride == 1 && to.row_stride == 1) {
    simd.transpose({x, from.row_stride, rows, columns}, y, to.column_stride);
  } else if (from.row_stride == 1 && to.column_stride == 1) {
    simd.transpose({x, from.column_stride, columns, rows}, y, to.row_stride);
  } else {
    CopyBlock(from, to, rows, columns);
  }
}

}  // namespace tiercel::cpu
