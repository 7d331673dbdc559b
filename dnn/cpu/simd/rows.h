#pragma once

#include "dnn/core/interrupt.h"
#include "dnn/cpu/simd/math.h"

// Folds, softmax and norms.

namespace tiercel::cpu::TIERCEL_ISA {

struct SumFold {
  static constexpr float kIdentity = 0;
  TIERCEL_SIMD_INLINE static Vec Apply(Vec a, Vec b) { return a + b; }
};
struct ProductFold {
  static constexpr float kIdentity = 1;
  TIERCEL_SIMD_INLINE static Vec Apply(Vec a, Vec b) { return a * b; }
};
struct MaxFold {
  static constexpr float kIdentity = -kInfinity;
  TIERCEL_SIMD_INLINE static Vec Apply(Vec a, Vec b) { return MaxOrNaN(a, b); }
};
struct MinFold {
  static constexpr float kIdentity = kInfinity;
  TIERCEL_SIMD_INLINE static Vec Apply(Vec a, Vec b) { return MinOrNaN(a, b); }
};

template <class Visit>
TIERCEL_SIMD_INLINE auto WithFold(ReduceKind kind, Visit visit) {
  if (kind == ReduceKind::kMax) return visit(MaxFold());
  if (kind == ReduceKind::kMin) return visit(MinFold());
  return kind == ReduceKind::kProduct ? visit(ProductFold()) : visit(SumFold());
}

// Folds term(index, lanes) over a row, lane by lane, in enough chains to hide their latency.
template <class Fold, class Term>
TIERCEL_SIMD_INLINE Vec FoldVectors(int64_t count, Term term) {
  const Vec identity = Splat(Fold::kIdentity);
  Vec chains[4] = {identity, identity, identity, identity};
  int64_t done = 0;
  for (; done + 4 * kLanes <= count; done += 4 * kLanes) {
    TIERCEL_UNROLL for (int j = 0; j < 4; ++j) {
      chains[j] = Fold::Apply(chains[j], term(done + j * kLanes, AllLanes()));
    }
  }
  Vec total = identity;
  if (done > 0) {
    total = Fold::Apply(Fold::Apply(chains[0], chains[1]), Fold::Apply(chains[2], chains[3]));
  }
  ForEachVector(count - done, [&](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    total = Fold::Apply(total, lanes.Or(term(done + i, lanes), identity));
  });
  return total;
}

[[gnu::noinline]] inline void FoldRows(ReduceKind kind, const MatrixRows& matrix, float scale,
                                       float* y) {
  WithFold(kind, [=, x = matrix]<class Fold>(Fold) {
    // A vector of rows share the folding of their lanes, which would take longer than a short row.
    for (int64_t first = 0; first < x.rows; first += kLanes) {
      int64_t count = x.rows - first < kLanes ? x.rows - first : kLanes;
      const FirstLanes results = {count};
      Vec totals[kLanes];
      for (int64_t r = 0; r < count; ++r) {
        const float* row = x.first + (first + r) * x.stride;
        totals[r] = FoldVectors<Fold>(x.columns, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
          return lanes.Get(row + i);
        });
      }
      for (int width = kLanes; width > 1; width /= 2, count = (count + 1) / 2) {
        for (int64_t r = 0; r < count; r += 2) {
          const Vec a = totals[r];
          const Vec b = totals[r + 1 < count ? r + 1 : r];
          totals[r / 2] = Fold::Apply(EvenLanes(a, b), OddLanes(a, b));
        }
      }
      results.Put(totals[0] * Splat(scale), y + first);
    }
  });
}

inline float FoldRow(ReduceKind kind, const float* x, int64_t count) {
  float total = 0;
  FoldRows(kind, {x, 0, 1, count}, 1, &total);
  return total;
}

inline void FoldWindow(ReduceKind kind, const FoldWindowArgs& args) {
  WithFold(kind, [window = args]<class Fold>(Fold) {
    ForEachVector(window.count, [&](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
      Vec total = Splat(Fold::kIdentity);
      for (int64_t r = 0; r < window.rows; ++r) {
        const float* row = window.x + r * window.row_stride + i;
        for (int64_t c = 0; c < window.columns; ++c) {
          total = Fold::Apply(total, lanes.Get(row + c * window.column_stride));
        }
      }
      lanes.Put(total * Splat(window.scale), window.y + i);
    });
  });
}

// The passes of a softmax or norm, which call term(index, lanes) or body(index, lanes).
struct ShortRow {
  // A NaN that this passes over still reaches the sum.
  struct QuickMax : MaxFold {
    TIERCEL_SIMD_INLINE static Vec Apply(Vec a, Vec b) { return AtLeast(a, b); }
  };

  TIERCEL_SIMD_INLINE float Max(auto term) const {
    return MaxOfLanes(FoldVectors<QuickMax>(count, term));
  }
  TIERCEL_SIMD_INLINE float Sum(auto term) const {
    return SumOfLanes(FoldVectors<SumFold>(count, term));
  }
  TIERCEL_SIMD_INLINE void ForEach(auto body) const { ForEachVector(count, body); }

  int64_t count;
};

// The same in pieces, since one float sum would lose digits, and one pass would outlast a cancel.
struct LongRow {
  static constexpr int64_t kPiece = 4096;

  TIERCEL_SIMD_INLINE float Max(auto term) const {
    float top = -kInfinity;
    InPieces(term, [&](ShortRow piece, auto moved) TIERCEL_SIMD_LAMBDA {
      const float own = piece.Max(moved);
      if (own > top) top = own;
    });
    return top;
  }
  TIERCEL_SIMD_INLINE double Sum(auto term) const {
    double sum = 0;
    InPieces(term,
             [&](ShortRow piece, auto moved) TIERCEL_SIMD_LAMBDA { sum += piece.Sum(moved); });
    return sum;
  }
  TIERCEL_SIMD_INLINE void ForEach(auto body) const {
    InPieces(body, [](ShortRow piece, auto moved) TIERCEL_SIMD_LAMBDA { piece.ForEach(moved); });
  }

  TIERCEL_SIMD_INLINE void InPieces(auto term, auto pass) const {
    for (int64_t first = 0; first < count; first += kPiece) {
      if (first % (16 * kPiece) == 15 * kPiece && Interrupted()) return;
      pass(ShortRow{count - first < kPiece ? count - first : kPiece},
           [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA { return term(first + i, lanes); });
    }
  }

  int64_t count;
};

// Subtracts `top`, the row's maximum, and the logarithm of the sum of the exponentials. The maxima
// are counted apart, since a sum of 1 and a little would round to 1.
template <class Row>
void ToLogProbabilities(Row row, float* y, float top) {
  const auto maxima = row.Sum([=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    return IfThenElse(lanes.Get(y + i) == Splat(top), Splat(1), Splat(0));
  });
  const auto rest = row.Sum([=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec shifted = lanes.Get(y + i) - Splat(top);
    lanes.Put(shifted, y + i);
    return IfThenElse(shifted == Splat(0), Splat(0), ExpOfNegative(shifted));
  });
  const Vec offset = Splat(__builtin_log1pf(static_cast<float>(maxima - 1 + rest)));
  row.ForEach([=](int64_t i, auto lanes)
                  TIERCEL_SIMD_LAMBDA { lanes.Put(lanes.Get(y + i) - offset, y + i); });
}

template <class Row>
[[gnu::noinline]] void SoftmaxOf(Row row, const float* x, float scale, const float* mask, float* y,
                                 SoftmaxForm form) {
  float top = row.Max([=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec score = MulAdd(lanes.Get(x + i), Splat(scale), GetOrZero(lanes, mask, i));
    lanes.Put(score, y + i);
    return score;
  });
  if (form == SoftmaxForm::kLog) return ToLogProbabilities(row, y, top);
  const bool masked = form == SoftmaxForm::kZeroIfMasked && top == -kInfinity;
  if (masked) top = 0;

  const auto sum = row.Sum([=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec power = ExpOfNegative(lanes.Get(y + i) - Splat(top));
    lanes.Put(power, y + i);
    return power;
  });
  if (masked && sum == 0) return;

  const Vec factor = Splat(static_cast<float>(1 / sum));
  row.ForEach([=](int64_t i, auto lanes)
                  TIERCEL_SIMD_LAMBDA { lanes.Put(lanes.Get(y + i) * factor, y + i); });
}

inline void Softmax(const float* x, float scale, const float* mask, float* y, int64_t count,
                    SoftmaxForm form) {
  if (count > LongRow::kPiece) return SoftmaxOf(LongRow{count}, x, scale, mask, y, form);
  SoftmaxOf(ShortRow{count}, x, scale, mask, y, form);
}

// Goes through memory row by row, so each column's state is in an array and not in a register.
inline void SoftmaxColumns(const MatrixRows& matrix, float* y, bool log) {
  const MatrixRows x = matrix;
  float tops[kSoftmaxColumns];
  float maxima[kSoftmaxColumns];  // Counted apart from the rest, as in ToLogProbabilities.
  float sums[kSoftmaxColumns];
  const auto for_each_element = [&](auto body) TIERCEL_SIMD_LAMBDA {
    for (int64_t row = 0; row < x.rows; ++row) {
      ForEachVector(x.columns, [&](int64_t i, auto lanes)
                                   TIERCEL_SIMD_LAMBDA { body(row * x.stride + i, i, lanes); });
    }
  };
  for (int64_t i = 0; i < x.columns; i += kLanes) {
    Store(Splat(-kInfinity), tops + i);
    Store(Splat(-1), maxima + i);
    Store(Splat(0), sums + i);
  }
  for_each_element([&](int64_t at, int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    Store(AtLeast(Load(tops + i), lanes.Get(x.first + at)), tops + i);
  });
  for_each_element([&](int64_t at, int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec shifted = lanes.Get(x.first + at) - Load(tops + i);
    const Vec power = ExpOfNegative(shifted);
    const auto is_top = shifted == Splat(0);
    lanes.Put(log ? shifted : power, y + at);
    Store(Load(maxima + i) + IfThenElse(is_top, Splat(1), Splat(0)), maxima + i);
    Store(Load(sums + i) + IfThenElse(is_top, Splat(0), power), sums + i);
  });
  for (int64_t i = 0; i < x.columns; i += kLanes) {
    const Vec above_one = Load(maxima + i) + Load(sums + i);
    Store(log ? Log1p(above_one) : Splat(1) / (Splat(1) + above_one), sums + i);
  }
  for_each_element([&](int64_t at, int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec held = lanes.Get(y + at);
    lanes.Put(log ? held - Load(sums + i) : held * Load(sums + i), y + at);
  });
}

template <class Row>
[[gnu::noinline]] bool NormOf(Row row, const float* x, const float* scale, const float* bias,
                              float* y, float epsilon, bool center) {
  const auto average = [=](double sum) {
    return static_cast<float>(sum / static_cast<double>(row.count));
  };
  const auto value = [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA { return lanes.Get(x + i); };
  const Vec mean = Splat(center ? average(row.Sum(value)) : 0);
  const float spread = epsilon + average(row.Sum([=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
                         const Vec deviation = value(i, lanes) - mean;
                         return deviation * deviation;
                       }));
  if (!__builtin_isnormal(spread)) return false;
  const Vec factor = Splat(1 / __builtin_sqrtf(spread));
  row.ForEach([=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec normal = (value(i, lanes) - mean) * factor;
    const Vec gain = scale == nullptr ? Splat(1) : lanes.Get(scale + i);
    lanes.Put(MulAdd(normal, gain, GetOrZero(lanes, bias, i)), y + i);
  });
  return true;
}

inline bool Norm(const float* x, const float* scale, const float* bias, float* y, int64_t count,
                 float epsilon, bool center) {
  return count > LongRow::kPiece ? NormOf(LongRow{count}, x, scale, bias, y, epsilon, center)
                                 : NormOf(ShortRow{count}, x, scale, bias, y, epsilon, center);
}

inline void ColumnMoments(const MatrixRows& matrix, float* offsets, float* squares) {
  ForEachVector(matrix.columns, [=, x = matrix](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec first = lanes.Get(x.first + i);
    const auto sum_of = [&](auto term) TIERCEL_SIMD_LAMBDA {
      const auto of_row = [&](int64_t row) TIERCEL_SIMD_LAMBDA {
        return term(lanes.Get(x.first + row * x.stride + i) - first);
      };
      Vec sum = Splat(0);
      int64_t row = 0;
      for (; row + 4 <= x.rows; row += 4) {
        sum = sum + ((of_row(row) + of_row(row + 1)) + (of_row(row + 2) + of_row(row + 3)));
      }
      for (; row < x.rows; ++row) sum = sum + of_row(row);
      return sum;
    };
    const Vec offset =
        sum_of([](Vec v) TIERCEL_SIMD_LAMBDA { return v; }) * Splat(1 / static_cast<float>(x.rows));
    lanes.Put(offset, offsets + i);
    lanes.Put(sum_of([=](Vec v) TIERCEL_SIMD_LAMBDA { return (v - offset) * (v - offset); }),
              squares + i);
  });
}

inline void NormalizeColumns(const MatrixRows& x, const float* means, const float* factors,
                             const float* shifts, float* y) {
  for (int64_t row = 0; row < x.rows; ++row) {
    const float* from = x.first + row * x.stride;
    float* to = y + row * x.stride;
    ForEachVector(x.columns, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
      const Vec deviation = lanes.Get(from + i) - lanes.Get(means + i);
      lanes.Put(MulAdd(deviation, lanes.Get(factors + i), lanes.Get(shifts + i)), to + i);
    });
  }
}

}  // namespace tiercel::cpu::TIERCEL_ISA
