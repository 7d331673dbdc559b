// Compiled for AVX-512 alone: a tile needs 32 registers.

#include "dnn/cpu/simd/inner_product.h"

#include "dnn/cpu/simd/inner_product_scaling.h"

namespace tiercel::cpu::TIERCEL_ISA {
namespace {

// A core loads two vectors a cycle. Eight rows load 30 in the 16 cycles that three depths take.
constexpr int kSliceTileRows = 8;
constexpr int64_t kPanelRowBytes = kSlicePanelWidth * sizeof(float);
constexpr int64_t kLinesPerGroup = kGroupDepth * kPanelRowBytes / 64;

TIERCEL_SIMD_INLINE Vec Correction(const ScaledRow& row, const ScaledColumns& columns, int column) {
  return Load(columns.correction + column) + Splat(row.correction);
}

template <int kRows>
struct SliceTile {
  template <class Function>
  TIERCEL_SIMD_INLINE void ForEach(Function function) {
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      TIERCEL_UNROLL for (int v = 0; v < kSliceVectors; ++v) function(acc[r][v], r, v * kLanes);
    }
  }

  TIERCEL_SIMD_INLINE void Start(const ScaledRow* rows, const ScaledColumns& columns, bool pairs) {
    if (!pairs) return ForEach([](Vec& sum, int, int) TIERCEL_SIMD_LAMBDA { sum = Splat(0); });
    ForEach([&](Vec& sum, int r, int i)
                TIERCEL_SIMD_LAMBDA { sum = Correction(rows[r], columns, i); });
  }

  // Half a group. The factors are a0 + b1 and a1 + b0, or in the second half b1 - a0 and a1 - b0.
  template <bool kSecond>
  TIERCEL_SIMD_INLINE void AddPairAndSingle(const float* a, const float* b) {
    constexpr int kPair = kSecond ? 4 : 0;
    constexpr int kSingle = kSecond ? 3 : 2;
    Vec b0[kSliceVectors];
    Vec b1[kSliceVectors];
    Vec single[kSliceVectors];
    TIERCEL_UNROLL for (int v = 0; v < kSliceVectors; ++v) {
      b0[v] = Load(b + kPair * kSlicePanelWidth + v * kLanes);
      b1[v] = Load(b + (kPair + 1) * kSlicePanelWidth + v * kLanes);
      single[v] = Load(b + kSingle * kSlicePanelWidth + v * kLanes);
    }
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r, a += sizeof(ScaledRow) / sizeof(float)) {
      const Vec a0 = Splat(a[kPair]);
      const Vec a1 = Splat(a[kPair + 1]);
      const Vec a2 = Splat(a[kSingle]);
      TIERCEL_UNROLL for (int v = 0; v < kSliceVectors; ++v) {
        AddProduct(acc[r][v], a2, single[v]);
        AddProduct(acc[r][v], kSecond ? b1[v] - a0 : b1[v] + a0, kSecond ? a1 - b0[v] : a1 + b0[v]);
      }
    }
  }

  TIERCEL_SIMD_INLINE void AddSingle(const float* a, const float* b) {
    ForEach([&](Vec& sum, int r, int i) TIERCEL_SIMD_LAMBDA {
      AddProduct(sum, Splat(a[r * sizeof(ScaledRow) / sizeof(float)]), Load(b + i));
    });
  }

  TIERCEL_SIMD_INLINE void Write(const GemmArgs& args, const ScaledRow* rows,
                                 const ScaledColumns& columns, int64_t column, bool pairs) {
    const RegisterEpilogue& epilogue = args.epilogue;
    const auto lanes = [left = args.columns - column](int i) TIERCEL_SIMD_LAMBDA {
      return FirstLanes{left < i ? 0 : left - i < kLanes ? left - i : kLanes};
    };
    const auto add = [&](const float* first, int64_t stride) TIERCEL_SIMD_LAMBDA {
      ForEach([&](Vec& sum, int r, int i) TIERCEL_SIMD_LAMBDA {
        sum = sum + lanes(i).Get(first + column + rows[r].index * stride + i);
      });
    };
    if (pairs) {
      // Opaque, or GCC keeps the corrections from Start on the stack.
      const ScaledColumns& again = *Opaque(&columns);
      ForEach([&](Vec& sum, int r, int i)
                  TIERCEL_SIMD_LAMBDA { sum = sum + Correction(rows[r], again, i); });
    }
    ForEach([&](Vec& sum, int r, int i) TIERCEL_SIMD_LAMBDA {
      sum = sum * (ShiftIntoExponent(LoadBytes(columns.unscale + i)) * Splat(rows[r].unscale));
    });
    if (const float* start = args.accumulate ? args.c : epilogue.bias) {
      add(start, args.accumulate ? args.c_stride : 0);
    }
    if (epilogue.residual != nullptr) add(epilogue.residual, epilogue.residual_stride);
    if (epilogue.low != -kInfinity || epilogue.high != kInfinity) {
      ForEach([&](Vec& sum, int, int)
                  TIERCEL_SIMD_LAMBDA { sum = Clamp(sum, epilogue.low, epilogue.high); });
    }
    float* c[kRows];
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) c[r] =
        args.c + column + rows[r].index * args.c_stride;
    ForEach([&](Vec& sum, int r, int i) TIERCEL_SIMD_LAMBDA { lanes(i).Put(sum, c[r] + i); });
  }

  Vec acc[kRows][kSliceVectors];
};

// In each group a tile prefetches `lines` lines, `step` bytes apart. It starts `distance` bytes
// past its own weights.
struct Prefetch {
  int64_t distance;
  int64_t step;
  int64_t lines;
};

// The rows are of one kind. A few rows wait on memory, which is faster in several
// streams, so they take several panels at once.
template <int kRows, int kPanels = kRows == 1 ? kSlicePanelsForOneRow : kSliceTileRows / kRows>
void MultiplyRows(const GemmArgs& args, const ScaledRow* rows, const ScaledColumns* columns,
                  const Prefetch& prefetch) {
  const int64_t depth = rows->kind == RowKind::kLeftOut ? 0 : args.k_size;
  const int64_t panels = (args.columns - 1) / kSlicePanelWidth + 1;
  const int64_t step = prefetch.step;
  const int64_t lines = prefetch.lines;
  for (int64_t first = 0, last = 0; first < panels; first = ++last) {
    // The last panel stands in for any that are missing, or that go the other way.
    const bool pairable = columns[first].pairable;
    while (last + 1 < first + kPanels && last + 1 < panels &&
           columns[last + 1].pairable == pairable)
      ++last;
    const bool pairs = pairable && rows->kind == RowKind::kPaired;
    const int64_t paired_depth = pairs ? depth - depth % kGroupDepth : 0;
    SliceTile<kRows> tiles[kPanels];
    const float* b[kPanels];
    const auto each_panel = [&](auto function) TIERCEL_SIMD_LAMBDA {
      TIERCEL_UNROLL for (int p = 0; p < kPanels; ++p) function(p);
    };
    each_panel([&](int p) TIERCEL_SIMD_LAMBDA {
      const int64_t panel = first + p < last ? first + p : last;
      b[p] = args.b + (panel * args.packed_k + args.b_row) * kSlicePanelWidth;
      tiles[p].Start(rows, columns[panel], pairs);
    });
    int64_t ahead = prefetch.distance;
    const auto fetch = [&]() TIERCEL_SIMD_LAMBDA {
      if (kRows == 1) return;  // The processor's own prefetching is faster.
      int64_t left = lines;
      do {
        each_panel([&](int p) TIERCEL_SIMD_LAMBDA {
          __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(b[p]) + ahead));
        });
        ahead += step;
        asm("" : "+r"(left));  // Or GCC unrolls a loop that seldom repeats.
      } while (--left > 0);
    };

    int64_t k = 0;
    for (; k != paired_depth; k += kGroupDepth) {
      fetch();
      each_panel([&](int p) TIERCEL_SIMD_LAMBDA {
        const float* weights = b[p] + k * kSlicePanelWidth;
        tiles[p].template AddPairAndSingle<false>(rows->terms + k, weights);
        tiles[p].template AddPairAndSingle<true>(rows->terms + k, weights);
      });
    }
    while (k != depth) {
      fetch();
      for (const int64_t end = k + kGroupDepth < depth ? k + kGroupDepth : depth; k != end; ++k) {
        each_panel([&](int p) TIERCEL_SIMD_LAMBDA {
          tiles[p].AddSingle(rows->terms + k, b[p] + k * kSlicePanelWidth);
        });
      }
    }
    each_panel([&](int p) TIERCEL_SIMD_LAMBDA {
      const int64_t panel = first + p;
      if (panel <= last)
        tiles[p].Write(args, rows, columns[panel], panel * kSlicePanelWidth, pairs);
    });
  }
}

void MultiplySlice(const GemmArgs& args, const ScaledRow* rows, const ScaledColumns* columns) {
  static constexpr decltype(&MultiplyRows<1>) kByRows[kSliceTileRows] = {
      MultiplyRows<1>, MultiplyRows<2>, MultiplyRows<3>, MultiplyRows<4>,
      MultiplyRows<5>, MultiplyRows<6>, MultiplyRows<7>, MultiplyRows<8>};
  const auto ceil_div = [](int64_t a, int64_t b) { return (a + b - 1) / b; };
  int64_t counts[3] = {};
  for (int64_t r = 0; r < args.rows; ++r) ++counts[static_cast<int>(rows[r].kind)];
  const int64_t working = ceil_div(counts[0], kSliceTileRows) + ceil_div(counts[2], kSliceTileRows);
  const int64_t strips = working > 0 ? working : 1;
  const RegisterEpilogue& epilogue = args.epilogue;
  const bool only_adds = args.accumulate && epilogue.residual == nullptr &&
                         epilogue.low == -kInfinity && epilogue.high == kInfinity;

  // Each strip prefetches its share of the next block, but a lone one its own weights.
  constexpr int64_t kLoneDistance = 3072;
  Prefetch prefetch = {kLoneDistance, 0, ceil_div(kLinesPerGroup, strips)};
  int64_t share = 0;
  if (strips == 1 || args.prefetch != nullptr) {
    prefetch.step = ceil_div(kGroupDepth * kPanelRowBytes, strips * prefetch.lines);
  }
  if (strips > 1 && args.prefetch != nullptr) {
    prefetch.distance = (args.prefetch - args.b) * sizeof(float) - args.b_row * kPanelRowBytes;
    share = args.k_size * kPanelRowBytes / strips;
  }
  for (int64_t count : counts) {
    for (int64_t left = ceil_div(count, kSliceTileRows); left > 0; --left) {
      const int64_t height = count / left;
      const bool works = rows->kind != RowKind::kLeftOut;
      if (works || !only_adds) kByRows[height - 1](args, rows, columns, prefetch);
      rows += height;
      count -= height;
      if (works) prefetch.distance += share;
    }
  }
}

}  // namespace

extern constinit const InnerProductKernels kInnerProduct = {
    .scale_weights = ScaleWeights,
    .scale_rows = ScaleRows,
    .multiply = MultiplySlice,
};

}  // namespace tiercel::cpu::TIERCEL_ISA
