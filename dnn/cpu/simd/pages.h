#pragma once

#include "dnn/cpu/simd/elementwise.h"
#include "dnn/cpu/simd/gemm.h"

// Attention to pages of float16 keys and values, which are widened as they are loaded. Every sum
// runs in order, so a row's result does not depend on which rows share its tile.

namespace tiercel::cpu::TIERCEL_ISA {

// c = a times b, or c += a times b, where b is part of the keys or of the values of one page.
struct PageProduct {
  const float* a;
  int64_t a_stride;
  const uint16_t* b;
  int64_t b_stride;
  int64_t k_size;
  float* c;
  int64_t c_stride;
  bool accumulate;
  // Pages lie anywhere, so the processor cannot guess the next. It is this many bytes from `b`.
  intptr_t next;
};

template <int kRows, int kVectors>
TIERCEL_PLAIN_ADDRESSES void MultiplyPageTile(const PageProduct& p, int64_t column) {
  constexpr int kLineElements = 64 / sizeof(uint16_t);
  float* c = p.c + column;
  Tile<FloatTerms, kRows, kVectors, 1> tile;
  if (p.accumulate) {
    tile.Start(c, p.c_stride);
  } else {
    tile.StartEachRow(nullptr, 0);
  }
  const float* a[kRows];
  TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) a[r] = Opaque(p.a + r * p.a_stride);
  const uint16_t* b = p.b + column;
  const int64_t b_stride = p.b_stride;
  const intptr_t next = p.next;
  for (int64_t k = 0, k_size = p.k_size; k < k_size; ++k, b += b_stride) {
    TIERCEL_UNROLL for (int i = 0; i < kVectors * kLanes; i += kLineElements) {
      __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<intptr_t>(b + i) + next), 0,
                         2);
    }
    Vec widened[kVectors];
    TIERCEL_UNROLL for (int v = 0; v < kVectors; ++v) widened[v] = LoadHalves(b + v * kLanes);
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vec broadcast = Splat(a[r][k]);
      TIERCEL_UNROLL for (int v = 0; v < kVectors; ++v) {
        AddProduct(tile.acc[r][v], broadcast, widened[v]);
      }
    }
  }
  TIERCEL_UNROLL for (int r = 0; r < kRows; ++r, c = Opaque(c + p.c_stride)) {
    TIERCEL_UNROLL for (int v = 0; v < kVectors; ++v) Store(tile.acc[r][v], c + v * kLanes);
  }
}

// `columns` are a multiple of 16.
template <int kVectors = kPanelVectors>
inline void MultiplyPage(const PageProduct& product, int64_t rows, int64_t columns,
                         int64_t column = 0) {
  static constexpr void (*kByRows[kSpanRows])(const PageProduct&, int64_t) = {
      MultiplyPageTile<1, kVectors>, MultiplyPageTile<2, kVectors>, MultiplyPageTile<3, kVectors>,
      MultiplyPageTile<4, kVectors>, MultiplyPageTile<5, kVectors>, MultiplyPageTile<6, kVectors>};
  for (; column + kVectors * kLanes <= columns; column += kVectors * kLanes) {
    kByRows[rows - 1](product, column);
  }
  if constexpr (kVectors * kLanes > kHeadMultiple) {
    MultiplyPage<kVectors / 2>(product, rows, columns, column);
  }
}

// Turns a row's scores into weights, and notes their top and total. The vectors from `first` to
// `end` cover all that the row's tile sees. Each key has a fixed lane, and hidden ones add zeros.
inline void WeighKeys(const SpanArgs& args, int64_t row, int64_t first, int64_t end,
                      float* scores) {
  if (args.soft_cap != 0) {
    FindFloatLoop(Opcode::kTanh)(scores + first, nullptr, nullptr, scores + first, end - first);
    for (int64_t i = first; i < end; i += kLanes) {
      Store(Load(scores + i) * Splat(args.soft_cap), scores + i);
    }
  }
  for (int64_t key = first; key < args.first[row]; ++key) scores[key] = -kInfinity;
  for (int64_t key = args.end[row]; key < end; ++key) scores[key] = -kInfinity;
  Vec tops = Splat(-kInfinity);  // A NaN that this passes over still reaches the total.
  for (int64_t i = first; i < end; i += kLanes) tops = AtLeast(tops, Load(scores + i));
  const float top = MaxOfLanes(tops);
  const Vec origin = Splat(top == -kInfinity ? 0 : top);
  Vec totals = Splat(0);
  for (int64_t i = first; i < end; i += kLanes) {
    const Vec weights = ExpOfNegative(Load(scores + i) - origin);
    Store(weights, scores + i);
    totals = totals + weights;
  }
  float* statistics = args.partials + row * (args.size + kPartialExtra) + args.size;
  statistics[0] = top;
  statistics[1] = SumOfLanes(totals);
}

inline void AttendToSpan(const SpanArgs& args) {
  const int64_t size = args.size;
  const int64_t stride = size + kPartialExtra;
  // Later rows see later keys.
  const int64_t first = args.first[0];
  const int64_t end = args.end[args.rows - 1];
  const int64_t first_page = first / kPageTokens;
  const int64_t last_page = (end - 1) / kPageTokens;
  const auto values = [&](int64_t page) { return args.pages[page] + kPageTokens * size; };
  const auto distance = [](const uint16_t* from, const uint16_t* to) {
    return reinterpret_cast<intptr_t>(to) - reinterpret_cast<intptr_t>(from);
  };
  alignas(64) float scores[kSpanRows][kSpanTokens];
  for (int64_t page = first_page; page <= last_page; ++page) {
    const uint16_t* next = page < last_page ? args.pages[page + 1] : values(first_page);
    MultiplyPage(
        {args.queries, size, args.pages[page], kPageTokens, size, scores[0] + page * kPageTokens,
         kSpanTokens, false, distance(args.pages[page], next)},
        args.rows, kPageTokens);
  }
  for (int64_t r = 0; r < args.rows; ++r) {
    WeighKeys(args, r, first / kLanes * kLanes, (end + kLanes - 1) / kLanes * kLanes, scores[r]);
  }
  for (int64_t page = first_page; page <= last_page; ++page) {
    const int64_t from = page == first_page ? first : page * kPageTokens;
    const int64_t to = page == last_page ? end : (page + 1) * kPageTokens;
    const uint16_t* next = page < last_page ? values(page + 1) : args.pages[page + 1];
    MultiplyPage(
        {scores[0] + from, kSpanTokens, values(page) + from % kPageTokens * size, size, to - from,
         args.partials, stride, page != first_page, distance(values(page), next)},
        args.rows, size);
  }
}

inline void MergePartial(const float* partial, float* whole, int64_t size) {
  if (partial[size + 1] == 0) return;
  const float top = partial[size] > whole[size] ? partial[size] : whole[size];
  const Vec kept = ExpOfNegative(Splat(whole[size] - top));
  const Vec added = ExpOfNegative(Splat(partial[size] - top));
  float totals[kLanes];
  Store(MulAdd(Splat(partial[size + 1]), added, Splat(whole[size + 1]) * kept), totals);
  for (int64_t i = 0; i < size; i += kLanes) {
    Store(MulAdd(Load(partial + i), added, Load(whole + i) * kept), whole + i);
  }
  whole[size + 1] = totals[0];
  whole[size] = top;
}

}  // namespace tiercel::cpu::TIERCEL_ISA
