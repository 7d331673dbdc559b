#include "dnn/cuda/attention/copies.cuh"
#include "dnn/cuda/device/cluster.cuh"

// Attention on mma.sync, with a running softmax, so that scores never leave the registers.
// Needs Element, Output, kLayout, kHeadSize, kValueSize and what rows.cuh does. The grid's third
// dimension counts slices of kValueSize along a head of values.

namespace tiercel::cuda::attention {

// One warp's rows. Index [t][h] is row 16 t + 8 h + lane / 4 of them.
struct Accumulator {
  // Takes in the kTiles * 16 keys from `key` on, which lie from `slot` on in that stage.
  template <int kTiles>
  void Attend(const QueryRows& rows, const AttentionParams& p, const void* mask, int key, int stage,
              int slot) {
    const int lane = Lane();
    float scores[kRowTiles][kTiles * 8] = {};
    const int keys = kKeysAt + stage * kStageBytes + (slot + lane / 16 * 8 + lane % 8) * kKeyPitch +
                     lane / 8 % 2 * 16;
#pragma unroll
    for (int d = 0; d < kHeadTiles; ++d) {
#pragma unroll
      for (int n = 0; n < kTiles; ++n) {
        const uint4 k = LoadMatrices(keys + 16 * n * kKeyPitch + 32 * d);
#pragma unroll
        for (int t = 0; t < kRowTiles; ++t) MultiplyWide<Element>(scores[t] + 8 * n, q[t][d], k);
      }
    }
#pragma unroll
    for (int i = 0; i < 2 * kRowTiles; ++i) {
      Weigh<2 * kTiles>(rows, p, mask, key + lane % 4 * 2, stage * kStepKeys + slot + lane % 4 * 2,
                        i / 2, i % 2, scores[i / 2] + i % 2 * 2);
    }
    const int values =
        kValuesAt + stage * kStageBytes + (slot + lane % 16) * kValuePitch + lane / 16 * 16;
    constexpr unsigned kOnes = kSame<Element, Half> ? 0x3c003c00 : 0x3f803f80;
#pragma unroll
    for (int n = 0; n < kTiles; ++n) {
      uint4 weights[kRowTiles];
#pragma unroll
      for (int t = 0; t < kRowTiles; ++t) {
        weights[t] = NarrowMatrices<Element>(scores[t] + 8 * n);
        Multiply16<Element>(acc[t] + 8 * kValueTiles, weights[t], kOnes, kOnes);
      }
#pragma unroll
      for (int d = 0; d < kValueTiles; ++d) {
        const uint4 v = LoadMatricesTransposed(values + 16 * n * kValuePitch + 32 * d);
#pragma unroll
        for (int t = 0; t < kRowTiles; ++t) MultiplyWide<Element>(acc[t] + 8 * d, weights[t], v);
      }
    }
  }

  // Turns one row's kPairs pairs of scores, 4 floats and 8 keys apart, into weights.
  template <int kPairs>
  void Weigh(const QueryRows& rows, const AttentionParams& p, const void* mask, int key, int slot,
             int t, int h, float* scores) {
    const int row = min(first_row + 16 * t + 8 * h + Lane() / 4, rows.count - 1);
    const Mask* row_mask = rows.Address<const Mask>(mask, p.mask, row);
    float top = maximum[t][h];
#pragma unroll
    for (int i = 0; i < 2 * kPairs; ++i) {
      const int along = i / 2 * 8 + i % 2;
      const float2 biases = *Shared<float2>(4 * (slot + i / 2 * 8));
      float bias = i % 2 == 0 ? biases.x : biases.y;
      if constexpr (kMaskKind == MaskKind::kPerRow) {
        // With no branch, so that the loads overlap. The bias hides the keys that do not exist.
        const int nearest = min(key + along, rows.keys - 1);
        bias += MaskExponent(Widen(row_mask[1LL * nearest * p.mask.inner]));
      }
      float& score = scores[i / 2 * 4 + i % 2];
      score = fmaf(score, p.scale * kLog2E, bias);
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
    for (int i = 0; i < 4 * kValueTiles + 2; ++i) acc[t][i / 2 * 4 + 2 * h + i % 2] *= decay;
  }

  void Publish(int key_warp) const {
#pragma unroll
    for (int i = 0; i < 2 * kRowTiles; ++i) {
      const int row = key_warp * kRows + first_row + 8 * i + Lane() / 4;
      float2* target = Shared<float2>(row * kResultPitch) + Lane() % 4;
      const float* source = acc[i / 2] + i % 2 * 2;
#pragma unroll
      for (int n = 0; n < 2 * kValueTiles; ++n) target[4 * n] = {source[4 * n], source[4 * n + 1]};
      target[8 * kValueTiles] = {maximum[i / 2][i % 2], source[8 * kValueTiles]};
    }
  }

  int first_row;
  uint4 q[kRowTiles][kHeadTiles];
  float maximum[kRowTiles][2];
  // The last four are the totals of the weights: their GEMM with a column of ones.
  float acc[kRowTiles][8 * kValueTiles + 4] = {};
};

// Merges what the warps of so many blocks published, in a fixed order. load(offset, block) reads
// it.
template <class Load>
void StoreResults(const QueryRows& rows, const RowCursor<Output>& output, int blocks, Load load) {
  ResultShare::ForEach([&](int i) {
    const int row = ResultShare::Row() + i;
    float top = -Infinity();
    float total = 0;
    float result[4] = {};
#pragma unroll 2
    for (int block = 0; block < blocks && (blocks == 1 || row < rows.count); ++block) {
      Floats<float, 4> statistics[kKeyWarps];
      Floats<float, 4> parts[kKeyWarps];
      const float earlier = top;
#pragma unroll
      for (int warp = 0; warp < kKeyWarps; ++warp) {
        const int at = (warp * kRows + row) * kResultPitch;
        statistics[warp] = load(at + 64 * kValueTiles, block);
        parts[warp] = load(at + 16 * ResultShare::Unit(), block);
        top = fmaxf(top, statistics[warp][0]);
      }
      if (block > 0) {
        const float decay = Exp2(earlier - Origin(top));
        total *= decay;
        for (float& value : result) value *= decay;
      }
#pragma unroll
      for (int warp = 0; warp < kKeyWarps; ++warp) {
        const float weight = kKeyWarps == 1 ? 1 : Exp2(statistics[warp][0] - Origin(top));
        total += weight * statistics[warp][1];
#pragma unroll
        for (int j = 0; j < 4; ++j) result[j] += weight * parts[warp][j];
      }
    }
    for (float& value : result) value *= Normalizer(total);
    StoreIf(row < rows.count, output(i), Floats<Output, 4>::Of(result));
  });
}

extern "C" __global__ void __launch_bounds__(kThreads)
    attention_mma(const Addresses a, const __grid_constant__ AttentionParams p) {
  ReleaseLaterKernels();
  const QueryRows rows(p, blockIdx.x, kRows);
  const RowCursor<const Element> q(rows, a.inputs[0], p.q, QueryCopy::Row(), 8 * QueryCopy::Unit());
  const int slice = blockIdx.z * kValueSize;
  const RowCursor<Output> output(rows, a.outputs[0], p.output, ResultShare::Row(),
                                 slice + 4 * ResultShare::Unit());
  const auto* k = rows.KeyAddress<Element>(a.inputs[1], p.k, KeyCopy::Row()) + 8 * KeyCopy::Unit();
  const auto* v =
      rows.KeyAddress<Element>(a.inputs[2], p.v, ValueCopy::Row()) + slice + 8 * ValueCopy::Unit();
  const Mask* mask = rows.Address<const Mask>(a.inputs[3], p.mask, 0);
  const auto fetch = [&](int key, int stage) {
    if (key < rows.keys) {
      KeyCopy::Start(kKeysAt + stage * kStageBytes, rows.keys - key,
                     [&](int i) { return k + 1LL * (key + i) * p.k.position; });
      ValueCopy::Start(kValuesAt + stage * kStageBytes, rows.keys - key,
                       [&](int i) { return v + 1LL * (key + i) * p.v.position; });
    }
    CommitCopies();
  };
  const auto bias = [&](int key) { return KeyBias(mask, p, key, rows.keys); };
  // Where warps divide the keys, the blocks of a cluster may too: they take the steps in turn.
  const int blocks = kKeyWarps > 1 && __CUDA_ARCH__ >= 900 ? gridDim.y : 1;
  const int stride = blocks * kStepKeys;
  int step = blocks > 1 ? blockIdx.y * kStepKeys : 0;
  const int key_warp = Warp() % kKeyWarps;
  Accumulator warp;
  warp.first_row = Warp() / kKeyWarps * 16 * kRowTiles;

  AwaitEarlierKernelsWith(q.start, k, v, mask, output.start);
  float biases[Tiles(2 * kStepKeys, kThreads)];
  Distribute<2 * kStepKeys, kThreads>([&](int i, int round) {
    biases[round] = bias(step + i / kStepKeys * stride + i % kStepKeys);
  });
  QueryCopy::Start(kQueriesAt, rows.count, q);
  fetch(step, 0);
  fetch(step + stride, 1);
  Distribute<2 * kStepKeys, kThreads>(
      [&](int i, int round) { Shared<float>()[i] = MaskExponent(biases[round]); });
  WaitForCopies<1>();
  __syncthreads();
#pragma unroll
  for (int t = 0; t < kRowTiles; ++t) {
    const int row = warp.first_row + 16 * t + Lane() % 16;
    warp.maximum[t][0] = warp.maximum[t][1] = -Infinity();
#pragma unroll
    for (int d = 0; d < kHeadTiles; ++d) {
      warp.q[t][d] = LoadMatrices(kQueriesAt + row * kKeyPitch + 32 * d + Lane() / 16 * 16);
    }
  }

  int stage = 0;
  do {
    const int own = key_warp * kWarpKeys;
    const int left = warp.first_row < rows.count ? rows.keys - step - own : 0;
    if (left > kWarpKeys / 2 || (kWarpKeys == 16 && left > 0)) {
      warp.Attend<kWarpKeys / 16>(rows, p, a.inputs[3], step + own, stage, own);
    } else if constexpr (kWarpKeys > 16) {
#pragma unroll 1
      for (int i = 0; i < left; i += 16) {
        warp.Attend<1>(rows, p, a.inputs[3], step + own + i, stage, own + i);
      }
    }
    WaitForCopies<0>();
    __syncthreads();
    if (const int later = step + 2 * stride; later < rows.keys) {
      fetch(later, stage);
      Distribute<kStepKeys, kThreads>(
          [&](int i) { Shared<float>()[stage * kStepKeys + i] = MaskExponent(bias(later + i)); });
    }
    step += stride;
    stage ^= 1;
  } while (step < rows.keys);

  warp.Publish(key_warp);
  if (blocks == 1) {
    __syncthreads();
    StoreResults(rows, output, 1, [](int at, int) { return *Shared<Floats<float, 4>>(at); });
  } else {
    SyncCluster();
    if (blockIdx.y == 0) StoreResults(rows, output, blocks, LoadFromBlock);
    SyncCluster();
  }
}

}  // namespace tiercel::cuda::attention
