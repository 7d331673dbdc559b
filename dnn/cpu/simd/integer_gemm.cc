// Compiled once for each instruction set, with TIERCEL_ISA naming its namespace.

#include "dnn/cpu/simd/integer_gemm.h"

#include "dnn/cpu/simd/block_integers.h"
#include "dnn/cpu/simd/dot_product.h"
#include "dnn/cpu/simd/unroll.h"

namespace tiercel::cpu::TIERCEL_ISA {
namespace {

constexpr int kTerms = sizeof(int32_t) / sizeof(Term);
constexpr int kVectorBytes = kSumLanes * kTerms;
// As in gemm.h, with one more register for a product that is not added in the same instruction.
constexpr int kVectors = kSumRegisters / 8;
constexpr int kWidth = kVectors * kSumLanes;
constexpr int kWordsAtOnce = 2;

// One tile. Each pass of its loop prefetches at `ahead` and moves that on by `step`.
template <int kRows, int kAcross>
void MultiplyTile(const IntegerGemmArgs& args, int64_t row, int64_t column, uintptr_t ahead,
                  int64_t step) {
  const int64_t words = args.words;
  const int8_t* b = args.b + column * (sizeof(int32_t) + words * kTerms);
  Sums sums[kRows][kAcross];
  TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v, b += sizeof(Sums)) {
    Sums start = {};
    if (args.shifted) __builtin_memcpy(&start, b, sizeof(start));
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = start;
  }

  const int32_t* a = args.a + row * words;
  const auto add_word = [&](int64_t k) __attribute__((always_inline)) {
    decltype(LoadWeights(b)) weights[kAcross];
    TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v, b += kVectorBytes) weights[v] = LoadWeights(b);
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      const auto word = LoadWord(a + r * words + k);
      TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) {
        sums[r][v] = Dot(sums[r][v], word, weights[v]);
      }
    }
  };
  int64_t k = 0;
  for (; k + kWordsAtOnce <= words; k += kWordsAtOnce, ahead += step) {
    __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
    TIERCEL_UNROLL for (int j = 0; j < kWordsAtOnce; ++j) add_word(k + j);
  }
  if (k < words) add_word(k);

  const int64_t columns = args.columns;
  int32_t* c = args.c + row * columns + column;
  TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
    TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) {
      const Sums sum = sums[r][v];
      __builtin_memcpy(c + r * columns + v * kSumLanes, &sum, sizeof(sum));
    }
  }
}

using TileFunction = void (*)(const IntegerGemmArgs&, int64_t, int64_t, uintptr_t, int64_t);

template <int kAcross = kVectors>
TileFunction FindTile(int64_t rows, int64_t columns) {
  if constexpr (kAcross > 1) {
    if (columns < kAcross * kSumLanes) return FindTile<kAcross - 1>(rows, columns);
  }
  static constexpr TileFunction kByRows[kIntegerTileRows] = {
      MultiplyTile<1, kAcross>, MultiplyTile<2, kAcross>, MultiplyTile<3, kAcross>,
      MultiplyTile<4, kAcross>, MultiplyTile<5, kAcross>, MultiplyTile<6, kAcross>};
  return kByRows[rows - 1];
}

void Multiply(const IntegerGemmArgs& args) {
  const int64_t tiles =
      (args.rows + kIntegerTileRows - 1) / kIntegerTileRows * ((args.columns - 1) / kWidth + 1);
  const int64_t share = args.prefetch_bytes / tiles;
  const int64_t step = share / (args.words / kWordsAtOnce + 1) + 1;
  auto ahead = reinterpret_cast<uintptr_t>(args.prefetch);
  for (int64_t row = 0; row < args.rows; row += kIntegerTileRows) {
    const int64_t rows = args.rows - row < kIntegerTileRows ? args.rows - row : kIntegerTileRows;
    for (int64_t column = 0; column < args.columns; column += kWidth, ahead += share) {
      FindTile(rows, args.columns - column)(args, row, column, ahead, step);
    }
  }
}

// A fixed count, which the compiler turns into vector instructions.
template <int kCount>
TIERCEL_DOT void MakeTerms(const uint8_t* __restrict bytes, uint8_t flip, Term* __restrict terms) {
  for (int i = 0; i < kCount; ++i) terms[i] = static_cast<Term>(bytes[i] ^ flip);
}

void MakeWords(const uint8_t* bytes, int64_t stride, int64_t rows, int64_t count, bool shift,
               int32_t* words) {
  constexpr int kRun = 16;
  const uint8_t flip = shift ? 0x80 : 0;
  for (int64_t row = 0; row < rows; ++row, bytes += stride, words += (count - 1) / kTerms + 1) {
    auto* terms = reinterpret_cast<Term*>(words);
    if (count < kRun) {
      for (int64_t i = 0; i < count; ++i) MakeTerms<1>(bytes + i, flip, terms + i);
      continue;
    }
    for (int64_t i = 0; i < count - kRun; i += kRun) MakeTerms<kRun>(bytes + i, flip, terms + i);
    MakeTerms<kRun>(bytes + count - kRun, flip, terms + count - kRun);
  }
}

}  // namespace

extern constinit const IntegerGemm kIntegerGemm = {
    .lanes = kSumLanes,
    .panel_width = kWidth,
    .terms = kTerms,
    .signed_terms = __is_same(Term, int8_t),
    .make_words = MakeWords,
    .multiply = Multiply,
    .round_row = RoundRow,
    .multiply_rounded = MultiplyRounded,
};

}  // namespace tiercel::cpu::TIERCEL_ISA
