#include "dnn/cpu/runtime/strided_copy.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "dnn/core/elements.h"

namespace tiercel::cpu {
namespace {

// A trip count that -O2 vectorises without a remainder loop of its own.
constexpr int64_t kRun = 16;

template <class From, class To>
To Same(From value) {
  return static_cast<To>(value);
}
float BoolToFloat(uint8_t value) { return value != 0 ? 1 : 0; }
uint8_t FloatToBool(float value) { return value != 0 ? 1 : 0; }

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

// For four-byte elements whose source has contiguous columns and whose target contiguous rows.
void Transpose(const Source& from, const Target& to, int64_t rows, int64_t columns) {
  using Four [[gnu::vector_size(16)]] = uint32_t;
  const auto* source = static_cast<const uint32_t*>(from.data);
  auto* target = static_cast<uint32_t*>(to.data);
  const int64_t from_stride = from.column_stride;
  const int64_t to_stride = to.row_stride;
  const int64_t whole_rows = rows & ~3;
  const int64_t whole_columns = columns & ~3;
  for (int64_t column = 0; column < whole_columns; column += 4) {
    for (int64_t row = 0; row < whole_rows; row += 4) {
      const auto load = [&](int i) {
        Four four;
        std::memcpy(&four, source + (column + i) * from_stride + row, sizeof(four));
        return four;
      };
      const auto store = [&](int i, Four four) {
        std::memcpy(target + (row + i) * to_stride + column, &four, sizeof(four));
      };
      const auto low = [](Four a, Four b) { return __builtin_shufflevector(a, b, 0, 4, 1, 5); };
      const auto high = [](Four a, Four b) { return __builtin_shufflevector(a, b, 2, 6, 3, 7); };
      const Four a = load(0), b = load(1), c = load(2), d = load(3);
      store(0, low(low(a, c), low(b, d)));
      store(1, high(low(a, c), low(b, d)));
      store(2, low(high(a, c), high(b, d)));
      store(3, high(high(a, c), high(b, d)));
    }
  }
  Convert<uint32_t, uint32_t>(from.At(whole_rows, 0), to.At(whole_rows, 0), rows - whole_rows,
                              whole_columns);
  Convert<uint32_t, uint32_t>(from.At(0, whole_columns).Transposed(),
                              to.At(0, whole_columns).Transposed(), columns - whole_columns, rows);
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
  if (width == 1) return Convert<uint8_t, uint8_t>(from, to, rows, columns);
  if (width == 2) return Convert<uint16_t, uint16_t>(from, to, rows, columns);
  if (width == 8) return Convert<uint64_t, uint64_t>(from, to, rows, columns);
  if (from.row_stride == 1 && from.column_stride > 1 && to.column_stride == 1) {
    return Transpose(from, to, rows, columns);
  }
  if (to.row_stride == 1 && to.column_stride > 1 && from.column_stride == 1) {
    return Transpose(from.Transposed(), to.Transposed(), columns, rows);
  }
  Convert<uint32_t, uint32_t>(from, to, rows, columns);
}

using Conversion = void (*)(const Source&, const Target&, int64_t, int64_t);

// clang-format off
Conversion FindConversion(DType from, DType to) {
  if (from == to) return CopyBits;
  switch (from) {
    case DType::kFloat16: return Convert<uint16_t, float, HalfToFloat>;
    case DType::kBFloat16: return Convert<uint16_t, float, BFloatToFloat>;
    case DType::kFloat8E4M3Fn: return Convert<uint8_t, float, Float8ToFloat>;
    case DType::kBool: return Convert<uint8_t, float, BoolToFloat>;
    case DType::kInt8: return Convert<int8_t, int64_t>;
    case DType::kUint8: return Convert<uint8_t, int64_t>;
    case DType::kInt16: return Convert<int16_t, int64_t>;
    case DType::kUint16: return Convert<uint16_t, int64_t>;
    case DType::kInt32: return Convert<int32_t, int64_t>;
    case DType::kUint32: return Convert<uint32_t, int64_t>;
    default: break;
  }
  switch (to) {
    case DType::kFloat16: return Convert<float, uint16_t, FloatToHalf>;
    case DType::kBFloat16: return Convert<float, uint16_t, FloatToBFloat>;
    case DType::kFloat8E4M3Fn: return Convert<float, uint8_t, FloatToFloat8>;
    case DType::kBool: return Convert<float, uint8_t, FloatToBool>;
    case DType::kInt8: case DType::kUint8: return Convert<int64_t, uint8_t>;
    case DType::kInt16: case DType::kUint16: return Convert<int64_t, uint16_t>;
    default: return Convert<int64_t, uint32_t>;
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

}  // namespace tiercel::cpu
