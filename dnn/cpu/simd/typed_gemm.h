#pragma once

#include "dnn/cpu/simd/typed_loop.h"
#include "dnn/cpu/simd/unroll.h"

// A GEMM for any type, which reads its operands in place.

namespace tiercel::cpu::TIERCEL_ISA {

template <class T, int kRows, int kVectors, int kBytes>
[[gnu::noinline]] void TypedTile(const TypedGemmArgs& args, int64_t row, int64_t column) {
  using Vector [[gnu::vector_size(kBytes)]] = T;
  constexpr int64_t kWidth = kBytes / sizeof(T);
  const T* a = static_cast<const T*>(args.a) + row * args.a_stride;
  const T* b = static_cast<const T*>(args.b) + column;
  Vector sums[kRows][kVectors];
  TIERCEL_UNROLL for (auto& line : sums) { TIERCEL_UNROLL for (Vector& sum : line) sum = Vector{}; }
  for (int64_t k = 0; k < args.k_size; ++k, b += args.b_stride) {
    TIERCEL_UNROLL for (int j = 0; j < kVectors; ++j) {
      Vector weights;
      __builtin_memcpy(&weights, b + j * kWidth, kBytes);
      TIERCEL_UNROLL for (int i = 0; i < kRows; ++i) sums[i][j] +=
          a[i * args.a_stride + k] * weights;
    }
  }
  const int64_t stride = args.c_stride;
  T* c = static_cast<T*>(args.c) + row * stride + column;
  TIERCEL_UNROLL for (int i = 0; i < kRows; ++i) {
    TIERCEL_UNROLL for (int j = 0; j < kVectors; ++j) {
      const Vector sum = sums[i][j];
      __builtin_memcpy(c + i * stride + j * kWidth, &sum, kBytes);
    }
  }
}

// False, with nothing done, if the columns do not fill a tile. The last tile of a row overlaps the
// one before, so that none is ragged.
template <class T, int kVectors, int kBytes>
bool CoverWithTiles(const TypedGemmArgs& args) {
  constexpr int kRows = 4;
  constexpr int64_t kWidth = kVectors * (kBytes / sizeof(T));
  if (args.columns < kWidth) return false;
  for (int64_t next = 0; next < args.columns; next += kWidth) {
    const int64_t column = next + kWidth < args.columns ? next : args.columns - kWidth;
    int64_t row = 0;
    for (; row + kRows <= args.rows; row += kRows) {
      TypedTile<T, kRows, kVectors, kBytes>(args, row, column);
    }
    for (; row < args.rows; ++row) TypedTile<T, 1, kVectors, kBytes>(args, row, column);
  }
  return true;
}

template <class T>
T TypedDot(const T* a, const T* b, int64_t b_stride, int64_t count) {
  constexpr int kWidth = kVectorBytes / sizeof(T);
  T sum = 0;
  int64_t k = 0;
  if (b_stride == 1 && count >= kWidth) {
    T lanes[kWidth] = {};
    for (; k + kWidth <= count; k += kWidth) {
      for (int j = 0; j < kWidth; ++j) lanes[j] += a[k + j] * b[k + j];
    }
    for (const T lane : lanes) sum += lane;
  }
  for (; k < count; ++k) sum += a[k] * b[k * b_stride];
  return sum;
}

template <class T>
void GemmOf(const TypedGemmArgs& args) {
  // Only AVX-512 has both the registers for a wider tile and the bandwidth that needs one.
  if (CoverWithTiles<T, kVectorBytes == 64 ? 4 : 2, kVectorBytes>(args)) return;
  if (CoverWithTiles<T, 1, kVectorBytes>(args)) return;
  if (kVectorBytes > 16 && CoverWithTiles<T, 1, 16>(args)) return;
  for (int64_t row = 0; row < args.rows; ++row) {
    for (int64_t column = 0; column < args.columns; ++column) {
      static_cast<T*>(args.c)[row * args.c_stride + column] =
          TypedDot(static_cast<const T*>(args.a) + row * args.a_stride,
                   static_cast<const T*>(args.b) + column, args.b_stride, args.k_size);
    }
  }
}

inline TypedGemm FindTypedGemm(DType type) {
  return WithNumberType<kIsFullBuild>(type, []<class T>(T) -> TypedGemm {
    if constexpr (kIsFullBuild && sizeof(T) >= 4 && !std::is_same_v<T, float>)
      return GemmOf<Signless<T>>;
    return nullptr;
  });
}

}  // namespace tiercel::cpu::TIERCEL_ISA
