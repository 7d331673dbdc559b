#pragma once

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
  Vec total = Fold::Apply(Fold::Apply(chains[0], chains[1]), Fold::Apply(chains[2], chains[3]));
  ForEachVector(count - done, [&](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    total = Fold::Apply(total, lanes.Or(term(done + i, lanes), identity));
  });
  return total;
}

inline float FoldRow(ReduceKind kind, const float* x, int64_t count) {
  return WithFold(kind, [=]<class Fold>(Fold) {
    Vec total = FoldVectors<Fold>(
        count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA { return lanes.Get(x + i); });
    float spilled[2 * kLanes] = {};
    for (int half = kLanes / 2; half > 0; half /= 2) {
      Store(total, spilled);
      total = Fold::Apply(total, Load(spilled + half));
    }
    Store(total, spilled);
    return spilled[0];
  });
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

// Subtracts `top`, the row's maximum, and the logarithm of the sum of the exponentials. The maxima
// are counted apart, since a sum of 1 and a little would round to 1.
inline void ToLogProbabilities(float* y, int64_t count, float top) {
  const float maxima =
      SumOfLanes(FoldVectors<SumFold>(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
        return IfThenElse(lanes.Get(y + i) == Splat(top), Splat(1), Splat(0));
      }));
  const float rest =
      SumOfLanes(FoldVectors<SumFold>(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
        const Vec shifted = lanes.Get(y + i) - Splat(top);
        lanes.Put(shifted, y + i);
        return IfThenElse(shifted == Splat(0), Splat(0), ExpOfNegative(shifted));
      }));
  const Vec offset = Splat(__builtin_log1pf(maxima - 1 + rest));
  ForEachVector(count, [=](int64_t i, auto lanes)
                           TIERCEL_SIMD_LAMBDA { lanes.Put(lanes.Get(y + i) - offset, y + i); });
}

inline void Softmax(const float* x, float scale, const float* mask, float* y, int64_t count,
                    SoftmaxForm form) {
  // A NaN that this passes over still reaches the sum.
  struct QuickMax : MaxFold {
    TIERCEL_SIMD_INLINE static Vec Apply(Vec a, Vec b) { return AtLeast(a, b); }
  };
  float top =
      MaxOfLanes(FoldVectors<QuickMax>(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
        const Vec score = MulAdd(lanes.Get(x + i), Splat(scale), GetOrZero(lanes, mask, i));
        lanes.Put(score, y + i);
        return score;
      }));
  if (form == SoftmaxForm::kLog) return ToLogProbabilities(y, count, top);
  const bool masked = form == SoftmaxForm::kZeroIfMasked && top == -kInfinity;
  if (masked) top = 0;

  const float sum =
      SumOfLanes(FoldVectors<SumFold>(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
        const Vec power = ExpOfNegative(lanes.Get(y + i) - Splat(top));
        lanes.Put(power, y + i);
        return power;
      }));
  if (masked && sum == 0) return;

  const Vec factor = Splat(1 / sum);
  ForEachVector(count, [=](int64_t i, auto lanes)
                           TIERCEL_SIMD_LAMBDA { lanes.Put(lanes.Get(y + i) * factor, y + i); });
}

// The mean of term(index, lanes). Rows as long as a whole image would lose digits in one float sum.
template <class Term>
TIERCEL_SIMD_INLINE float Mean(int64_t count, Term term) {
  constexpr int64_t kChunk = 4096;
  double sum = 0;
  for (int64_t first = 0; first < count; first += kChunk) {
    sum += SumOfLanes(FoldVectors<SumFold>(
        count - first < kChunk ? count - first : kChunk,
        [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA { return term(first + i, lanes); }));
  }
  return static_cast<float>(sum / static_cast<double>(count));
}

inline void Norm(const float* x, const float* scale, const float* bias, float* y, int64_t count,
                 float epsilon, bool center) {
  const auto value = [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA { return lanes.Get(x + i); };
  const Vec mean = Splat(center ? Mean(count, value) : 0);
  const float variance = Mean(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec deviation = value(i, lanes) - mean;
    return deviation * deviation;
  });
  const Vec factor = Splat(1 / __builtin_sqrtf(variance + epsilon));
  ForEachVector(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec normal = (value(i, lanes) - mean) * factor;
    const Vec gain = scale == nullptr ? Splat(1) : lanes.Get(scale + i);
    lanes.Put(MulAdd(normal, gain, GetOrZero(lanes, bias, i)), y + i);
  });
}

}  // namespace tiercel::cpu::TIERCEL_ISA
