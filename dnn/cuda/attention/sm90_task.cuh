#pragma once

#include "dnn/cuda/attention/rows.cuh"
#include "dnn/cuda/attention/sm90_wgmma.cuh"
#include "dnn/cuda/device/quantize.cuh"

// What a warp group of sm90_attention.cuh does with one task's rows.

namespace tiercel::cuda::attention {

constexpr int kGroups = kLayout.tiling.groups;
constexpr int kStepKeys = kLayout.tiling.step_keys;
constexpr int kWarpRows = kLayout.tiling.warp_rows;
constexpr int kTaskRows = kLayout.tiling.task_rows();
constexpr int kStages = kLayout.stages();
constexpr int kPanel = kLayout.panel();
constexpr int kPanelBytes = kLayout.panel_bytes();
constexpr int kKeyPanels = Tiles(kHeadSize, kPanel);
constexpr int kValuePanels = Tiles(kValueSize, kPanel);
constexpr int kHeadTiles = Tiles(kHeadSize, 16);
constexpr int kQueryPitch = kLayout.query_pitch();
constexpr int kResultPitch = kLayout.result_pitch();
constexpr int kKeysAt = kLayout.keys();
constexpr int kWarpBytes = kLayout.warp_bytes();
constexpr int kNotesAt = kLayout.notes();

// A place in the ring of stages, each of which holds the keys and values of one step.
struct Stage {
  struct Notes {
    float biases[kStepKeys];  // As exponents.
    unsigned long long barriers[4];
    bool biased;  // Whether any is not zero.
  };
  static_assert(sizeof(Notes) == kLayout.note_bytes());

  int keys() const { return kKeysAt + index * (kKeyPanels + kValuePanels) * kPanelBytes; }
  int values() const { return keys() + kKeyPanels * kPanelBytes; }
  Notes& notes() const { return Shared<Notes>(kNotesAt)[index]; }
  Barrier keys_ready() const { return {kNotesAt + index * int{sizeof(Notes)} + 4 * kStepKeys}; }
  Barrier values_ready() const { return {keys_ready().offset + 8}; }
  Barrier biases_ready() const { return {keys_ready().offset + 24}; }
  Barrier vacant() const { return {keys_ready().offset + 16}; }
  void Advance() {
    if (++index < kStages) return;
    index = 0;
    parity ^= 1;
  }

  int index = 0;
  int parity = 0;
};

// Calls visit(row, unit) for this lane's share of kRows rows of kUnits times 16 bytes.
template <int kRows, int kUnits, class Visit>
void ForEachUnit(Visit visit) {
  const unsigned lane = Lane();
#pragma unroll
  for (int i = 0; i < kRows * kUnits; i += kWarpSize) {
    if constexpr (kWarpSize % kUnits == 0) {
      visit(i / kUnits + lane / kUnits, lane % kUnits);
    } else {
      visit((i + lane) / kUnits, (i + lane) % kUnits);
    }
  }
}

// Whether that score or sum of a lane belongs to one of the warp's rows.
constexpr bool IsUsed(int index) { return index % 4 / 2 < kWarpRows / 8; }

inline int Opaque(int value) {
  asm volatile("" : "+r"(value));
  return value;
}

// One warp's rows. Index [h] is row 8 h + lane / 4 of them.
struct Task {
  static void FetchQueries(const QueryRows& rows, const AttentionParams& p, const void* q,
                           int buffer) {
    ForEachUnit<16, 2 * kHeadTiles>([&](int row, int unit) {
      CopyAsync(buffer + row * kQueryPitch + 16 * unit,
                rows.Address<const Element>(q, p.q, row) + 8 * unit,
                row < rows.count && 8 * unit < kHeadSize);
    });
    CommitCopies();
  }

  // Takes the queries out of `buffer`, which is free afterwards.
  explicit Task(int buffer) {
    WaitForCopies<0>();
    __syncwarp();
#pragma unroll
    for (int d = 0; d < kHeadTiles; ++d) {
      q[d] = LoadMatrices(buffer + Lane() % 16 * kQueryPitch + Lane() / 16 * 16 + 32 * d);
    }
    __syncwarp();
  }

  // Starts the GEMM of the queries with kWidth keys.
  template <int kWidth>
  void StartScores(SwizzledMatrix<2 * kPanel> keys, int first, float* scores) const {
#pragma unroll
    for (int d = 0; d < kHeadSize; d += 16) {
      const auto k = keys.Descriptor(d / kPanel * kPanelBytes + 2 * (first * kPanel + d % kPanel));
      if (d == 0) StartMultiply<Element, kWidth, false, false>(scores + first / 2, q[0], k);
      if (d != 0) StartMultiply<Element, kWidth, true, false>(scores + first / 2, q[d / 16], k);
    }
  }

  // Takes in the kKeys keys from `key` on, the first of the stage.
  template <int kKeys>
  void Attend(const QueryRows& rows, float scale, const Stage& stage, int key) {
    float scores[kKeys / 2];
    const SwizzledMatrix<2 * kPanel> keys(stage.keys());
    MultiplyInto(scores, [&] {
      StartScores<(kKeys < 64 ? kKeys : 64)>(keys, 0, scores);
      if constexpr (kKeys > 64) StartScores<kKeys - 64>(keys, 64, scores);
    });
    stage.biases_ready().Wait(stage.parity);
    uint4 weights[kKeys / 16];
    if (rows.count > 0) {
      const bool diagonal = kCausal && key + kKeys - 1 > rows.LastKey(0);
      const bool biased =
          stage.notes().biased && (kMaskKind != MaskKind::kNone || key + kKeys > rows.keys);
      // A loop, or the compiler would issue these instructions under a false predicate.
#pragma unroll 1
      for (int pass = Opaque(diagonal || biased); pass > 0; --pass) {
        Bias(rows, scale, stage.notes().biases, key, scores);
        scale = 1;
      }
      Weigh(scale, scores);
#pragma unroll
      for (int n = 0; n < kKeys / 16; ++n) {
        weights[n] = NarrowMatrices<Element>(scores + 8 * n);
        if (kWarpRows == 8) weights[n].y = weights[n].w = 0;  // What only they need is dropped too.
      }
    } else {
      for (uint4& none : weights) none = {};
      Pin(weights);
    }
    stage.values_ready().Wait(stage.parity);
    const SwizzledMatrix<2 * kPanel> values(stage.values());
    Pin(weights);
    Pin(acc);
    MultiplyInto(acc, [&] {
#pragma unroll
      for (int i = 0; i < kKeys / 16 * kValuePanels; ++i) {
        const int n = i / kValuePanels;
        const int panel = i % kValuePanels;
        StartMultiply<Element, kPanel, true, true>(
            acc + panel * kPanel / 2, weights[n],
            values.Descriptor(panel * kPanelBytes + n * 16 * 2 * kPanel));
      }
    });
  }

  // Turns scores into exponents.
  template <int kCount>
  static void Bias(const QueryRows& rows, float scale, const float* biases, int key,
                   float (&scores)[kCount]) {
    const int column = Lane() % 4 * 2;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int along = i / 4 * 8 + i % 2;
      const float2 pair = reinterpret_cast<const float2*>(biases + column)[i / 4 * 4];
      scores[i] = fmaf(scores[i], scale, i % 2 == 0 ? pair.x : pair.y);
      if (kCausal && along > rows.LastKey(i % 4 / 2 * 8 + Lane() / 4) - key - column) {
        scores[i] = -Infinity();
      }
    }
  }

  // Turns scores into weights. `scale`, which is positive, makes exponents of them.
  template <int kCount>
  void Weigh(float scale, float (&scores)[kCount]) {
    float tops[4];
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      tops[i % 4] = i < 4 ? scores[i] : fmaxf(tops[i % 4], scores[i]);
    float origins[2] = {};
    float scales[2] = {scale, scale};
    float decays[2] = {};
#pragma unroll
    for (int h = 0; h < kWarpRows / 8; ++h) {
      const float greatest = MaxOverLanes<4>(fmaxf(tops[2 * h], tops[2 * h + 1]));
      const float top = fmaxf(maximum[h], greatest * scale);
      origins[h] = Origin(top);
      decays[h] = Exp2(maximum[h] - origins[h]);
      maximum[h] = top;
      totals[h] *= decays[h];
      // The fused multiply-add below leaves the origin's rounding error in each exponent. Where
      // that passes 2, and could take the weights out of their type's range, the scale is rounded
      // up to a power of two, whose products are exact. It moves a score's distance from the
      // greatest by less than float32 has already, or else its weight is nothing either way.
      if (fabsf(origins[h]) >= 0x1p26f && top == greatest * scale) {
        scales[h] = __uint_as_float((__float_as_uint(scale) + 0x7fffff) & 0x7f800000);
        origins[h] = greatest * scales[h];
      }
    }
#pragma unroll
    for (int i = 0; i < kValuePanels * kPanel / 2; ++i) {
      if (IsUsed(i)) acc[i] *= decays[i % 4 / 2];
    }
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      scores[i] = Exp2(fmaf(scores[i], scales[i % 4 / 2], -origins[i % 4 / 2]));
      if (IsUsed(i)) totals[i % 4 / 2] += scores[i];
    }
  }

  // Goes through `buffer`, so that each lane stores 16 bytes at a time. Unless T is void, they are
  // quantized to it.
  template <class T>
  void Store(const QueryRows& rows, const AttentionParams& p, const Quantizing& quantizing,
             T* output, int buffer) {
    const float normalizers[] = {Normalizer(SumOverLanes<4>(totals[0])),
                                 Normalizer(SumOverLanes<4>(totals[1]))};
#pragma unroll
    for (int i = 0; i < kValuePanels * kPanel / 2; ++i) {
      if (IsUsed(i)) acc[i] *= normalizers[i % 4 / 2];
    }
#pragma unroll
    for (int first = 0; first < kValueSize; first += kPanel) {
#pragma unroll
      for (int n = 0; n < kPanel; n += 16) {
        StoreMatrices(buffer + Lane() % 16 * kResultPitch + Lane() / 16 * 16 + 2 * n,
                      NarrowMatrices<Element>(acc + (first + n) / 2));
      }
      __syncwarp();
      ForEachUnit<kWarpRows, kPanel / 8>([&](int row, int unit) {
        const bool exists = row < rows.count && first + 8 * unit < kValueSize;
        const auto eight = *Shared<Floats<Element, 8>>(buffer + row * kResultPitch + 16 * unit);
        if constexpr (kSame<T, void>) {
          StoreIf(exists, rows.Address<Element>(output, p.output, row) + first + 8 * unit, eight);
        } else {
          StoreIf(exists, rows.Address<T>(output, p.output, row) + first + 8 * unit,
                  Quantize<T, 8>(quantizing, eight));
        }
      });
      __syncwarp();
    }
  }

  uint4 q[kHeadTiles];
  float acc[kValuePanels * kPanel / 2] = {};
  float maximum[2] = {-Infinity(), -Infinity()};
  float totals[2] = {};  // Of this lane's keys.
};

}  // namespace tiercel::cuda::attention
