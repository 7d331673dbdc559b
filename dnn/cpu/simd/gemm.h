#pragma once

#include "dnn/cpu/simd/loops.h"

// The GEMM's microkernel: a tile of accumulators stays in registers while elements of `a` are
// broadcast against rows of a weight panel. Every sum runs over K in order, so results do
// not depend on how a GEMM is cut into tiles, blocks or threads.

namespace tiercel::cpu::TIERCEL_ISA {

// The accumulators, one row of the panel and one broadcast fill the registers: 6 x 2 + 2 + 1 of 16,
// or 6 x 4 + 4 + 1 of 32.
inline constexpr int kTileRows = 6;
inline constexpr int kPanelVectors = kRegisters / 8;
inline constexpr int kPanelWidth = kPanelVectors * kLanes;
// Two FMA units with a latency of four cycles need eight independent accumulators. One row also
// waits on memory, from which a Zen 3 core reads 17 GB/s in four streams, but only 10 in one.
inline constexpr int kPanelsForOneRow = 8 / kPanelVectors;
inline constexpr int kUnrollK = 4;

// What the elements of `a` and `b` are. pair_terms.h has the other kind.
struct FloatTerms {
  TIERCEL_SIMD_INLINE static void Add(Vec& sum, Vec a, Vec b) { AddProduct(sum, a, b); }
};

// Consecutive tiles of the same rows.
struct Strip {
  int64_t row;
  int64_t column;
  int64_t tiles;
  // Each tile prefetches from this far past its own weights, in steps of that many bytes.
  int64_t prefetch_distance;
  int64_t prefetch_step;
};

// Hides how a pointer came about. GCC would otherwise keep a counter on the stack for each address
// that a tile uses, and updating those takes as long as a tile's multiplications if K is small.
template <class T>
TIERCEL_SIMD_INLINE T* Opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

template <class Terms, int kRows, int kVectors, int kPanels>
struct Tile {
  static constexpr int kWidth = kVectors * kLanes;  // Of one panel.
  static constexpr int kAcross = kVectors * kPanels;

  TIERCEL_SIMD_INLINE void Start(const float* from, int64_t stride) {
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r, from = Opaque(from + stride)) {
      TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) acc[r][v] = Load(from + v * kLanes);
    }
  }

  // `bias` may be null.
  TIERCEL_SIMD_INLINE void StartEachRow(const float* bias, int64_t column) {
    TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) {
      const Vec start = GetOrZero(AllLanes(), bias, column + v * kLanes);
      TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) acc[r][v] = start;
    }
  }

  TIERCEL_SIMD_INLINE void Step(const float* const (&a)[kRows], int64_t k, const float* b,
                                int64_t panel_stride) {
    Vec weights[kAcross];
    TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) {
      weights[v] = Load(b + v / kVectors * panel_stride + v % kVectors * kLanes);
    }
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vec broadcast = Splat(a[r][k]);
      TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) {
        Terms::Add(acc[r][v], broadcast, weights[v]);
      }
    }
  }

  template <class Function>
  TIERCEL_SIMD_INLINE void ForEach(Function function) {
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) function(acc[r][v]);
    }
  }

  TIERCEL_SIMD_INLINE void Write(const RegisterEpilogue& epilogue, int64_t row, int64_t column,
                                 float* c, int64_t c_stride) {
    if (epilogue.residual != nullptr) {
      const int64_t stride = epilogue.residual_stride;
      const float* residual = epilogue.residual + row * stride + column;
      TIERCEL_UNROLL for (int r = 0; r < kRows; ++r, residual = Opaque(residual + stride)) {
        TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) {
          acc[r][v] = acc[r][v] + Load(residual + v * kLanes);
        }
      }
    }
    if (epilogue.low != -kInfinity) {
      const Vec low = Splat(epilogue.low);
      ForEach([=](Vec& sum) TIERCEL_SIMD_LAMBDA { sum = AtLeast(sum, low); });
    }
    if (epilogue.high != kInfinity) {
      const Vec high = Splat(epilogue.high);
      ForEach([=](Vec& sum) TIERCEL_SIMD_LAMBDA { sum = AtMost(sum, high); });
    }
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r, c = Opaque(c + c_stride)) {
      TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) Store(acc[r][v], c + v * kLanes);
    }
  }

  Vec acc[kRows][kAcross];
};

// `at` is the first row's place in the table, or else in `a`.
template <int kRows>
TIERCEL_SIMD_INLINE void FindRows(const GemmArgs& args, int64_t at, const float* (&rows)[kRows]) {
  const int64_t stride = args.a_stride;
  if (args.a_table == nullptr) {
    const float* row = args.a + at + args.a_offset;
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r, row += stride) rows[r] = row = Opaque(row);
    return;
  }
  const float* const* entry = args.a_table + at;
  TIERCEL_UNROLL for (int r = 0; r < kRows; ++r, entry = Opaque(entry + stride)) {
    rows[r] = Opaque(*entry + args.a_offset);
  }
}

// On Arm, GCC's rewriting of the addresses makes a whole tile spill.
#if defined(__aarch64__) && !defined(__clang__)
#define TIERCEL_PLAIN_ADDRESSES [[gnu::optimize("no-ivopts")]]
#else
#define TIERCEL_PLAIN_ADDRESSES
#endif

template <class Terms, int kRows, int kVectors, int kPanels = 1>
TIERCEL_PLAIN_ADDRESSES void MultiplyStrip(const GemmArgs& args, const Strip& strip) {
  constexpr int kWidth = kVectors * kLanes;
  const int64_t k_size = args.k_size;
  const int64_t panel_stride = args.packed_k * kPanelWidth;
  const int64_t prefetch_step = strip.prefetch_step;
  const int64_t whole = k_size - k_size % kUnrollK;
  const int64_t first = strip.row * args.a_stride;
  const float* b = args.b + strip.column * args.packed_k + args.b_row * kWidth;
  int64_t column = strip.column;
  for (int64_t left = strip.tiles; left > 0; --left) {
    float* c = Opaque(args.c + strip.row * args.c_stride + column);
    uintptr_t ahead = reinterpret_cast<uintptr_t>(b) + strip.prefetch_distance;
    Tile<Terms, kRows, kVectors, kPanels> tile;
    if (args.accumulate) {
      tile.Start(c, args.c_stride);
    } else {
      tile.StartEachRow(args.epilogue.bias, column);
    }

    const float* weights = b;
    int64_t tap = 0;
    do {
      const float* a[kRows];
      FindRows(args, first + tap, a);
      int64_t k = 0;
      for (; k != whole; k += kUnrollK, weights += kUnrollK * kWidth) {
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
        ahead += prefetch_step;
        TIERCEL_UNROLL for (int j = 0; j < kUnrollK; ++j) {
          tile.Step(a, k + j, weights + j * kWidth, panel_stride);
        }
      }
      for (; k != k_size; ++k, weights += kWidth) tile.Step(a, k, weights, panel_stride);
    } while (++tap < args.taps);

    tile.Write(args.epilogue, strip.row, column, c, args.c_stride);
    column += kPanels * kWidth;
    b += kPanels * kWidth * args.packed_k;
  }
}

using StripFunction = void (*)(const GemmArgs&, const Strip&);

template <class Terms, int kVectors = kPanelVectors>
TIERCEL_SIMD_INLINE StripFunction FindStrip(int64_t rows, int64_t vectors) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return FindStrip<Terms, kVectors - 1>(rows, vectors);
  }
  static constexpr StripFunction kByRows[kTileRows] = {
      MultiplyStrip<Terms, 1, kVectors>, MultiplyStrip<Terms, 2, kVectors>,
      MultiplyStrip<Terms, 3, kVectors>, MultiplyStrip<Terms, 4, kVectors>,
      MultiplyStrip<Terms, 5, kVectors>, MultiplyStrip<Terms, 6, kVectors>};
  return kByRows[rows - 1];
}

// Deals the panels evenly into groups of up to kPanels.
template <class Terms, int kPanels = kPanelsForOneRow>
void MultiplyOneRow(const GemmArgs& args, int64_t row, int64_t column, int64_t panels) {
  const int64_t groups = (panels + kPanels - 1) / kPanels;
  const int64_t full = panels > groups * (kPanels - 1) ? panels - groups * (kPanels - 1) : 0;
  MultiplyStrip<Terms, 1, kPanelVectors, kPanels>(args, {row, column, full, 0, 0});
  if constexpr (kPanels > 1) {
    MultiplyOneRow<Terms, kPanels - 1>(args, row, column + full * kPanels * kPanelWidth,
                                       panels - full * kPanels);
  }
}

inline void CopyRows(const float* from, int64_t from_stride, float* to, int64_t to_stride,
                     int64_t rows, int64_t columns) {
  for (int64_t r = 0; r < rows; ++r) {
    ForEachVector(columns, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
      lanes.Put(lanes.Get(from + r * from_stride + i), to + r * to_stride + i);
    });
  }
}

// A tile that ends inside a vector goes through padded copies, so that the others need no masks.
template <class Terms>
[[gnu::noinline]] void MultiplyRagged(const GemmArgs& args, int64_t row, int64_t rows,
                                      int64_t column) {
  const int64_t columns = args.columns - column;
  float acc[kTileRows * kPanelWidth] = {};
  float residual[kTileRows * kPanelWidth] = {};
  float* c = args.c + row * args.c_stride + column;
  const RegisterEpilogue& epilogue = args.epilogue;

  GemmArgs padded = args;
  if (args.a_table != nullptr) {
    padded.a_table += row * args.a_stride;
  } else {
    padded.a += row * args.a_stride;
  }
  padded.b += column * args.packed_k;
  padded.c = acc;
  padded.c_stride = kPanelWidth;
  padded.accumulate = true;
  if (args.accumulate) {
    CopyRows(c, args.c_stride, acc, kPanelWidth, rows, columns);
  } else if (epilogue.bias != nullptr) {
    CopyRows(epilogue.bias + column, 0, acc, kPanelWidth, rows, columns);
  }
  if (epilogue.residual != nullptr) {
    CopyRows(epilogue.residual + row * epilogue.residual_stride + column, epilogue.residual_stride,
             residual, kPanelWidth, rows, columns);
    padded.epilogue.residual = residual;
    padded.epilogue.residual_stride = kPanelWidth;
  }
  FindStrip<Terms>(rows, (columns + kLanes - 1) / kLanes)(padded, {0, 0, 1, 0, 0});
  CopyRows(acc, kPanelWidth, c, args.c_stride, rows, columns);
}

template <class Terms>
void Gemm(const GemmArgs& args) {
  const int64_t panels = args.columns / kPanelWidth;
  const int64_t rest = args.columns % kPanelWidth;
  // Rows are dealt evenly, since a last strip of one or two would wait on the FMA's latency.
  const int64_t strips = (args.rows + kTileRows - 1) / kTileRows;
  const int64_t short_rows = args.rows / strips;
  const int64_t tall_strips = args.rows % strips;

  // Each strip prefetches its share of the next block.
  Strip strip = {0, 0, 0, 0, 0};
  int64_t prefetch_share = 0;
  if (args.prefetch != nullptr) {
    constexpr int64_t kBytesPerIteration = kUnrollK * kPanelWidth * sizeof(float);
    strip.prefetch_distance = (args.prefetch - args.b - args.b_row * kPanelWidth) * sizeof(float);
    strip.prefetch_step = (kBytesPerIteration + strips - 1) / strips;
    prefetch_share = args.taps * args.k_size * kPanelWidth * sizeof(float) / strips;
  }

  for (int64_t index = 0; index < strips; ++index) {
    const int64_t rows = short_rows + (index < tall_strips ? 1 : 0);
    strip.column = 0;
    strip.tiles = panels;
    if (rows == 1) {
      MultiplyOneRow<Terms>(args, strip.row, 0, panels);
    } else if (panels > 0) {
      FindStrip<Terms>(rows, kPanelVectors)(args, strip);
    }
    strip.column = panels * kPanelWidth;
    strip.tiles = 1;
    if (rest % kLanes != 0) {
      MultiplyRagged<Terms>(args, strip.row, rows, strip.column);
    } else if (rest != 0) {
      FindStrip<Terms>(rows, rest / kLanes)(args, strip);
    }
    strip.row += rows;
    strip.prefetch_distance += prefetch_share;
  }
}

}  // namespace tiercel::cpu::TIERCEL_ISA
