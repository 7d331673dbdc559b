#include "dnn/cuda/kernels/device/attention_rows.cuh"
#include "dnn/cuda/kernels/device/mma.cuh"

// Attention on mma.sync, with a running softmax, so that scores never leave the registers.
// Needs Element, Mask, Output, kLayout, kMaskKind, kDepth and what attention_rows.cuh does.

namespace tiercel::cuda::kernels {

constexpr int kThreads = kLayout.tiling.threads();
constexpr int kRows = kLayout.tiling.rows();
constexpr int kRowTiles = kLayout.tiling.row_tiles;
constexpr int kKeyWarps = kLayout.tiling.key_warps;
constexpr int kWarpKeys = kLayout.tiling.warp_keys;
constexpr int kStepKeys = kLayout.tiling.step_keys();
constexpr int kKeyPitch = kLayout.key_pitch();
constexpr int kValuePitch = kLayout.value_pitch();
constexpr int kResultPitch = kLayout.result_pitch();
constexpr int kKeysAt = kLayout.keys();
constexpr int kValuesAt = kLayout.values();
constexpr int kBiasesAt = kLayout.biases();
constexpr int kDepthTiles = Tiles(kDepth, 16);
constexpr int kValueTiles = Tiles(kValueDepth, 16);

// Copies kCount rows of kWidth elements, with zeros from row `present` on and up to whole tiles.
template <int kCount, int kWidth, class RowAddress>
void FetchRows(int target, int present, RowAddress address) {
  constexpr int kUnits = Padded(kWidth, 16) / 8;
  Distribute<kCount * kUnits, kThreads>([&](unsigned i) {
    const int row = i / kUnits;
    const int unit = i % kUnits;
    CopyAsync(target + 16 * (row * (kUnits + 1) + unit), address(row) + 8 * unit,
              row < present && 8 * unit < kWidth);
  });
}

// One warp's rows. Index [t][h] is row 16 t + 8 h + lane / 4 of them.
struct Accumulator {
  // Takes in the kTiles * 16 keys from `key` on, which lie at `slot` of the stages.
  template <int kTiles>
  void Attend(const Rows& rows, const void* mask, int key, int slot) {
    const int lane = Lane();
    float scores[kRowTiles][kTiles * 8] = {};
    const int keys = kKeysAt + (slot + lane / 16 * 8 + lane % 8) * kKeyPitch + lane / 8 % 2 * 16;
#pragma unroll
    for (int d = 0; d < kDepthTiles; ++d) {
#pragma unroll
      for (int n = 0; n < kTiles; ++n) {
        const uint4 k = LoadMatrices(keys + 16 * n * kKeyPitch + 32 * d);
#pragma unroll
        for (int t = 0; t < kRowTiles; ++t) MultiplyWide<Element>(scores[t] + 8 * n, q[t][d], k);
      }
    }
#pragma unroll
    for (int i = 0; i < 2 * kRowTiles; ++i) {
      Weigh<2 * kTiles>(rows, mask, key + lane % 4 * 2, slot + lane % 4 * 2, i / 2, i % 2,
                        scores[i / 2] + i % 2 * 2);
    }
    const int values = kValuesAt + (slot + lane % 16) * kValuePitch + lane / 16 * 16;
    constexpr unsigned kOnes = kSame<Element, Half> ? 0x3c003c00 : 0x3f803f80;
#pragma unroll
    for (int n = 0; n < kTiles; ++n) {
      uint4 weights[kRowTiles];
#pragma unroll
      for (int t = 0; t < kRowTiles; ++t) {
        const float* w = scores[t] + 8 * n;
        weights[t] = {NarrowPair<Element>(w[0], w[1]), NarrowPair<Element>(w[2], w[3]),
                      NarrowPair<Element>(w[4], w[5]), NarrowPair<Element>(w[6], w[7])};
        Multiply16<Element>(sums[t] + 8 * kValueTiles, weights[t], kOnes, kOnes);
      }
#pragma unroll
      for (int d = 0; d < kValueTiles; ++d) {
        const uint4 v = LoadMatricesTransposed(values + 16 * n * kValuePitch + 32 * d);
#pragma unroll
        for (int t = 0; t < kRowTiles; ++t) MultiplyWide<Element>(sums[t] + 8 * d, weights[t], v);
      }
    }
  }

  // Turns one row's kPairs pairs of products, 4 floats and 8 keys apart, into weights.
  template <int kPairs>
  void Weigh(const Rows& rows, const void* mask, int key, int slot, int t, int h, float* scores) {
    const int row = min(first_row + 16 * t + 8 * h + Lane() / 4, rows.count - 1);
    float top = maximum[t][h];
#pragma unroll
    for (int i = 0; i < 2 * kPairs; ++i) {
      const int along = i / 2 * 8 + i % 2;
      const float2 biases = *Shared<float2>(kBiasesAt + 4 * (slot + i / 2 * 8));
      float bias = i % 2 == 0 ? biases.x : biases.y;
      if (kMaskKind == MaskKind::kPerRow && key + along < rows.keys) {
        bias = MaskExponent(
            LoadOne<Mask>(mask, rows.Offset(rows.p.mask, row) + (key + along) * rows.p.mask.inner));
      }
      float& score = scores[i / 2 * 4 + i % 2];
      score = fmaf(score, rows.p.scale * kLog2E, bias);
      if (kCausal && along > rows.LastKey(row) - key) score = -Infinity();
      top = fmaxf(top, score);
    }
    top = MaxOverLanes<4>(top);
    const float origin = Origin(top);
    const float decay = Exp2(maximum[t][h] - origin);
    maximum[t][h] = top;
#pragma unroll
    for (int i = 0; i < 2 * kPairs; ++i) {
      scores[i / 2 * 4 + i % 2] = Exp2(scores[i / 2 * 4 + i % 2] - origin);
    }
#pragma unroll
    for (int i = 0; i < 4 * kValueTiles + 2; ++i) sums[t][i / 2 * 4 + 2 * h + i % 2] *= decay;
  }

  void Publish(int key_warp) const {
#pragma unroll
    for (int i = 0; i < 2 * kRowTiles; ++i) {
      const int row = key_warp * kRows + first_row + 8 * i + Lane() / 4;
      float2* target = Shared<float2>(row * kResultPitch) + Lane() % 4;
      const float* source = sums[i / 2] + i % 2 * 2;
#pragma unroll
      for (int n = 0; n < 2 * kValueTiles; ++n) target[4 * n] = {source[4 * n], source[4 * n + 1]};
      target[8 * kValueTiles] = {maximum[i / 2][i % 2], source[8 * kValueTiles]};
    }
  }

  int first_row;
  uint4 q[kRowTiles][kDepthTiles];
  float maximum[kRowTiles][2];
  // The last four are the totals of the weights: their product with a column of ones.
  float sums[kRowTiles][8 * kValueTiles + 4] = {};
};

// Merges what the warps published, in a fixed order.
inline void StoreResults(const Rows& rows, void* output) {
  Distribute<kRows * kValueDepth / 4, kThreads>([&](unsigned i) {
    const int row = i / (kValueDepth / 4);
    const int column = i % (kValueDepth / 4) * 4;
    if (row >= rows.count) return;
    const auto at = [&](int warp, int index) {
      return (warp * kRows + row) * kResultPitch + 4 * index;
    };
    float top = -Infinity();
#pragma unroll
    for (int warp = 0; warp < kKeyWarps; ++warp) {
      top = fmaxf(top, Shared<float2>(at(warp, 16 * kValueTiles))->x);
    }
    float total = 0;
    float result[4] = {};
#pragma unroll
    for (int warp = 0; warp < kKeyWarps; ++warp) {
      const float2 statistics = *Shared<float2>(at(warp, 16 * kValueTiles));
      const auto part = *Shared<Floats<float, 4>>(at(warp, column));
      const float weight = kKeyWarps == 1 ? 1 : Exp2(statistics.x - Origin(top));
      total += weight * statistics.y;
#pragma unroll
      for (int j = 0; j < 4; ++j) result[j] += weight * part[j];
    }
    for (float& value : result) value *= rows.Normalizer(total);
    Floats<Output, 4>::Of(result).Store(output, rows.OutputOffset(row) + column);
  });
}

extern "C" __global__ void __launch_bounds__(kThreads)
    attention_mma(const Addresses a, const __grid_constant__ AttentionParams p) {
  ReleaseLaterKernels();
  const Rows rows(p, kRows);
  const auto* q = static_cast<const Element*>(a.inputs[0]);
  const auto* k = static_cast<const Element*>(a.inputs[1]) + rows.KeyOffset(p.k);
  const auto* v = static_cast<const Element*>(a.inputs[2]) + rows.KeyOffset(p.v);
  const auto fetch = [&](int key, int slot) {
    if (key < rows.keys) {
      FetchRows<kStepKeys, kDepth>(kKeysAt + slot * kKeyPitch, rows.keys - key,
                                   [&](int row) { return k + (key + row) * p.k.position; });
      FetchRows<kStepKeys, kValueDepth>(kValuesAt + slot * kValuePitch, rows.keys - key,
                                        [&](int row) { return v + (key + row) * p.v.position; });
    }
    CommitCopies();
  };
  const auto bias = [&](int key) {
    if (key >= rows.keys) return -Infinity();
    if (kMaskKind != MaskKind::kPerKey) return 0.0f;
    return MaskExponent(LoadOne<Mask>(a.inputs[3], rows.Offset(p.mask, 0) + key * p.mask.inner));
  };
  const int key_warp = Warp() % kKeyWarps;
  Accumulator warp;
  warp.first_row = Warp() / kKeyWarps * 16 * kRowTiles;

  AwaitEarlierKernels();
  FetchRows<kRows, kDepth>(0, rows.count, [&](int row) { return q + rows.Offset(p.q, row); });
  fetch(0, 0);
  fetch(kStepKeys, kStepKeys);
  Distribute<2 * kStepKeys, kThreads>([&](int i) { Shared<float>(kBiasesAt)[i] = bias(i); });
  WaitForCopies<1>();
  __syncthreads();
#pragma unroll
  for (int t = 0; t < kRowTiles; ++t) {
    const int row = warp.first_row + 16 * t + Lane() % 16;
    warp.maximum[t][0] = warp.maximum[t][1] = -Infinity();
#pragma unroll
    for (int d = 0; d < kDepthTiles; ++d) {
      warp.q[t][d] = LoadMatrices(row * kKeyPitch + 32 * d + Lane() / 16 * 16);
    }
  }

  int step = 0;
  do {
    const int stage = step / kStepKeys % 2 * kStepKeys;
    const int own = key_warp * kWarpKeys;
    const int left = warp.first_row < rows.count ? rows.keys - step - own : 0;
    if (left > kWarpKeys / 2 || (kWarpKeys == 16 && left > 0)) {
      warp.Attend<kWarpKeys / 16>(rows, a.inputs[3], step + own, stage + own);
    } else if constexpr (kWarpKeys > 16) {
#pragma unroll 1
      for (int i = 0; i < left; i += 16) {
        warp.Attend<1>(rows, a.inputs[3], step + own + i, stage + own + i);
      }
    }
    WaitForCopies<0>();
    __syncthreads();
    if (const int later = step + 2 * kStepKeys; later < rows.keys) {
      fetch(later, stage);
      Distribute<kStepKeys, kThreads>(
          [&](int i) { Shared<float>(kBiasesAt)[stage + i] = bias(later + i); });
    }
    step += kStepKeys;
  } while (step < rows.keys);

  warp.Publish(key_warp);
  __syncthreads();
  StoreResults(rows, a.output);
}

}  // namespace tiercel::cuda::kernels
