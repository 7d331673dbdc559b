// Compiled once for each instruction set, with TIERCEL_ISA naming its namespace.

#include "dnn/cpu/simd/typed_kernels.h"

#include "dnn/cpu/simd/typed_casts.h"
#include "dnn/cpu/simd/typed_gemm.h"
#include "dnn/cpu/simd/typed_instructions.h"

namespace tiercel::cpu::TIERCEL_ISA {
namespace {

template <class Fold, class T>
void FoldLines(const void* lines, int64_t count, int64_t length, void* y) {
  constexpr int kWidth = kVectorBytes / sizeof(T);
  const T* x = static_cast<const T*>(lines);
  for (int64_t line = 0; line < count; ++line, x += length) {
    T total = x[0];
    int64_t i = 1;
    if (length >= 2 * kWidth) {
      if constexpr (std::is_integral_v<T> && sizeof(T) < 8) {
        // The compiler may reorder these, and so vectorises the plain loop.
        const int64_t whole = length & -kWidth;
        total = std::is_same_v<Fold, Sum> ? 0 : std::is_same_v<Fold, Product> ? 1 : total;
        for (i = 0; i < whole; ++i) total = Fold()(total, x[i]);
      } else {
        T lanes[kWidth];
        __builtin_memcpy(lanes, x, sizeof(lanes));
        for (i = kWidth; i + kWidth <= length; i += kWidth) {
          for (int j = 0; j < kWidth; ++j) lanes[j] = Fold()(lanes[j], x[i + j]);
        }
        total = lanes[0];
        for (int j = 1; j < kWidth; ++j) total = Fold()(total, lanes[j]);
      }
    }
    for (; i < length; ++i) total = Fold()(total, x[i]);
    static_cast<T*>(y)[line] = total;
  }
}

void Fill(const void* value, int64_t width, void* y, int64_t count) {
  using Vector [[gnu::vector_size(kVectorBytes)]] = uint64_t;
  const auto repeated = [=]<class T>(T element) {
    __builtin_memcpy(&element, value, sizeof(T));
    return UINT64_MAX / static_cast<T>(-1) * element;
  };
  const Vector pattern = Vector{} + (width == 4   ? repeated(uint32_t{})
                                     : width == 8 ? repeated(uint64_t{})
                                     : width == 1 ? repeated(uint8_t{})
                                                  : repeated(uint16_t{}));
  char* const last = static_cast<char*>(y) + count * width - kVectorBytes;
  for (auto* to = static_cast<char*>(y); to < last; to += kVectorBytes) {
    __builtin_memcpy(to, &pattern, kVectorBytes);
  }
  __builtin_memcpy(last, &pattern, kVectorBytes);
}

FoldLoops FindFoldLoops(ReduceKind kind, DType type) {
  return WithTypedFold<kIsFullBuild>(kind, type, []<class T, class Fold>(T, Fold) {
    return FoldLoops{TypedLoop<Fold, T>, FoldLines<Fold, T>};
  });
}

}  // namespace

extern constinit const TypedKernels kTypedKernels = {
    .instruction = FindInstructionLoop,
    .cast = FindCastLoop,
    .fill = Fill,
    .fold = FindFoldLoops,
    .gemm = FindTypedGemm,
};

}  // namespace tiercel::cpu::TIERCEL_ISA
