// Compiled once for each instruction set, with TIERCEL_ISA naming its namespace.

#include "dnn/cpu/simd/integer_gemm.h"

#include "dnn/cpu/simd/block_integers.h"
#include "dnn/cpu/simd/dot_product.h"
#include "dnn/cpu/simd/integer_words.h"
#include "dnn/cpu/simd/unroll.h"
#include "dnn/selection/operators.h"
#ifdef TIERCEL_DOT_PAIRS
#include "dnn/cpu/simd/integer_winograd.h"
#endif
#ifdef TIERCEL_DOT_LANES
#include "dnn/cpu/simd/integer_depthwise.h"
#endif
#ifdef __ARM_FEATURE_MATMUL_INT8
#include "dnn/cpu/simd/matrix_tiles.h"
#include "dnn/cpu/simd/sme.h"
#endif

namespace tiercel::cpu::TIERCEL_ISA {
namespace {

constexpr int kVectorBytes = kAccumulatorLanes * kTerms;
// As in gemm.h. AVX2 needs two more registers, for a product and for the ones that widen it.
constexpr int kTileRows = kHasSpills && kSumRegisters == 16 ? 4 : 6;
constexpr int kVectors = kSumRegisters / 8;
constexpr int kWidth = kVectors * kAccumulatorLanes;
constexpr int kWordsAtOnce = 2;
static_assert(kIntegerRowUnit % kTileRows == 0);

// Each pass of a tile's loop prefetches at `ahead` and moves that on by `step`.
struct Prefetch {
  uintptr_t ahead;
  int64_t step;
};

// `tiles` tiles, one below the other.
template <int kRows, int kAcross>
void MultiplyTiles(const IntegerGemmArgs& args, int64_t row, int64_t tiles, int64_t column,
                   Prefetch& prefetch) {
  const int64_t words = args.words;
  const int64_t columns = args.columns;
  const int8_t* panel = args.b + column * (sizeof(int32_t) + words * kTerms);
  Accumulators starts[kAcross];
  TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v, panel += sizeof(Accumulators)) {
    starts[v] = Accumulators(LoadAs<Words>(panel) * static_cast<uint32_t>(args.a_offset));
  }
  const int32_t* a = args.a + row * words;
  int32_t* c = args.c + row * columns + column;
  auto [ahead, step] = prefetch;

  for (; tiles > 0; --tiles, a += kRows * words, c += kRows * columns) {
    Accumulators acc[kRows][kAcross];
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) acc[r][v] = starts[v];
    }
    const int8_t* b = panel;
    const auto add_word = [&](int64_t k) __attribute__((always_inline)) {
      decltype(LoadWeights(b)) weights[kAcross];
      TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v, b += kVectorBytes) {
        weights[v] = LoadWeights(b);
      }
      TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
        const auto word = LoadWord(a + r * words + k);
        TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) {
          acc[r][v] = Dot(acc[r][v], word, weights[v]);
        }
      }
    };
    int64_t k = 0;
#ifdef __ARM_FEATURE_MATMUL_INT8
    if constexpr (kRows % 2 == 0) {
      k = words - words % 2;
      AddPairsOfWords(a, words, b, k, acc);
      b += k * kAcross * kVectorBytes;
    }
#endif
    for (; k + kWordsAtOnce <= words; k += kWordsAtOnce, ahead += step) {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
      TIERCEL_UNROLL for (int j = 0; j < kWordsAtOnce; ++j) add_word(k + j);
    }
    if (k < words) add_word(k);

    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) {
        const Accumulators sum = acc[r][v];
        __builtin_memcpy(c + r * columns + v * kAccumulatorLanes, &sum, sizeof(sum));
      }
    }
  }
  prefetch.ahead = ahead;
}

template <int kAcross>
void AddSpills(const IntegerGemmArgs& shared, int64_t column) {
  const IntegerGemmArgs args = shared;  // A copy, which the stores cannot alias.
  const int8_t* panel =
      args.b + column * (sizeof(int32_t) + args.words * kTerms) + kAcross * sizeof(Accumulators);
  for (const Spill* spill = args.spills; spill != args.spills + args.spill_count; ++spill) {
    const auto place = static_cast<uint32_t>(spill->place - args.first_place);
    const auto stride = static_cast<uint32_t>(args.words);
    const int8_t* b = panel + int64_t{place % stride} * kAcross * kVectorBytes;
    int32_t* c = args.c + place / stride * args.columns + column;
    const auto word = LoadWord(&spill->word);
    const uint32_t sign = spill->negative ? UINT32_MAX : 0;
    TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v, b += kVectorBytes, c += kAccumulatorLanes) {
      const Words sum =
          LoadAs<Words>(c) + ((Words(Dot(Accumulators{}, word, LoadWeights(b))) ^ sign) - sign);
      __builtin_memcpy(c, &sum, sizeof(sum));
    }
  }
}

// One panel, which stays in the first-level cache while the rows pass it.
template <int kAcross = kVectors>
void MultiplyPanel(const IntegerGemmArgs& args, int64_t column, Prefetch& prefetch) {
  if constexpr (kAcross > 1) {
    if (args.columns - column < kAcross * kAccumulatorLanes) {
      return MultiplyPanel<kAcross - 1>(args, column, prefetch);
    }
  }
  const int64_t rest = args.rows % kTileRows;
  MultiplyTiles<kTileRows, kAcross>(args, 0, args.rows / kTileRows, column, prefetch);
  if (rest >= 2) MultiplyTiles<2, kAcross>(args, args.rows - rest, rest / 2, column, prefetch);
  if (rest % 2 != 0) MultiplyTiles<1, kAcross>(args, args.rows - 1, 1, column, prefetch);
  if constexpr (kHasSpills) AddSpills<kAcross>(args, column);
}

void Multiply(const IntegerGemmArgs& args) {
  const int64_t tiles = (args.rows + kTileRows - 1) / kTileRows * ((args.columns - 1) / kWidth + 1);
  Prefetch prefetch = {reinterpret_cast<uintptr_t>(args.prefetch),
                       args.prefetch_bytes / (tiles * (args.words / kWordsAtOnce + 1)) + 1};
  for (int64_t column = 0; column < args.columns; column += kWidth) {
    MultiplyPanel(args, column, prefetch);
  }
}

}  // namespace

extern constexpr IntegerGemm kIntegerGemm = {
    .lanes = kAccumulatorLanes,
    .panel_width = kWidth,
    .terms = kTerms,
    .signed_terms = __is_same(Term, int8_t),
    .has_spills = kHasSpills,
    .make_words = MakeWords,
    .multiply = Multiply,
#ifdef TIERCEL_DOT_PAIRS
    .winograd = &winograd::kKernels,
#endif
#ifdef TIERCEL_DOT_LANES
    .find_depthwise = OnlyFor<ConvOp>(depthwise::Find),
#endif
    .round_row = OnlyFor<BlockMatMulOp, ExpertMatMulOp>(RoundRow),
    .multiply_rounded = OnlyFor<BlockMatMulOp, ExpertMatMulOp>(MultiplyRounded),
};

#ifdef __ARM_FEATURE_MATMUL_INT8
extern constinit const IntegerGemm kSmeIntegerGemm = [] {
  IntegerGemm gemm = kIntegerGemm;
  gemm.multiply = [](const IntegerGemmArgs& args) {
    (sme2::Gains(args.rows, args.columns, args.words) ? sme2::MultiplyIntegers : Multiply)(args);
  };
  return gemm;
}();
#endif

}  // namespace tiercel::cpu::TIERCEL_ISA
