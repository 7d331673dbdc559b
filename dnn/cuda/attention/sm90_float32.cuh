#include "dnn/cuda/attention/rows.cuh"
#include "dnn/cuda/device/sm80_mma.cuh"
#include "dnn/cuda/device/sm90_tf32.cuh"

// Attention in float32, as three TF32 products on mma.sync, with a running softmax. Each warp takes
// 16 rows. Needs kHeadSize, kValueSize and what rows.cuh does.

namespace tiercel::cuda::attention {

constexpr int kThreads = kFloat32Tiling.threads();
constexpr int kRows = kFloat32Tiling.rows();
constexpr int kStepKeys = kFloat32Tiling.step_keys();
constexpr int kKeyTiles = kStepKeys / 8;
constexpr int kKeyPitch = Float32Pitch(kHeadSize);
constexpr int kValuePitch = Float32Pitch(kValueSize);
constexpr int kStagesAt = kRows * kKeyPitch;
constexpr int kValuesInStage = kStepKeys * kKeyPitch;
constexpr int kStageBytes = kStepKeys * (kKeyPitch + kValuePitch);

// Of a 16 x 8 matrix, element 2 c + h is row lane / 4 + 8 h and column lane % 4 + 4 c.
struct LeftOperand {
  Tf32Parts parts[4];
};

// A 16 x 8 sum of products. Element 2 h + e is row lane / 4 + 8 h and column 2 (lane % 4) + e.
struct Sums {
  // `b0` and `b1` are rows lane % 4 and 4 further of column lane / 4.
  void Add(const LeftOperand& a, float b0, float b1) {
    const Tf32Parts b[] = {SplitToTf32(b0), SplitToTf32(b1)};
    const auto multiply = [&](float* acc, float Tf32Parts::* left, float Tf32Parts::* right) {
      asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
          " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])
          : "r"(__float_as_uint(a.parts[0].*left)), "r"(__float_as_uint(a.parts[1].*left)),
            "r"(__float_as_uint(a.parts[2].*left)), "r"(__float_as_uint(a.parts[3].*left)),
            "r"(__float_as_uint(b[0].*right)), "r"(__float_as_uint(b[1].*right)));
    };
    // The tensor cores would round the running sum toward zero.
    float slice[4] = {};
    multiply(slice, &Tf32Parts::high, &Tf32Parts::high);
    multiply(cross, &Tf32Parts::low, &Tf32Parts::high);
    multiply(cross, &Tf32Parts::high, &Tf32Parts::low);
#pragma unroll
    for (int i = 0; i < 4; ++i) high[i] += slice[i];
  }
  float operator[](int i) const { return JoinTf32Sums(high[i], cross[i]); }

  float high[4] = {};
  float cross[4] = {};
};

inline LeftOperand Split(float a, float b, float c, float d) {
  return {{SplitToTf32(a), SplitToTf32(b), SplitToTf32(c), SplitToTf32(d)}};
}

inline float4 LoadFloatMatrices(int row) {
  const uint4 m = LoadMatrices(row);
  return {__uint_as_float(m.x), __uint_as_float(m.y), __uint_as_float(m.z), __uint_as_float(m.w)};
}

// Starts to copy kCount rows, with zeros from row `present` on. address(i) is that of row i.
template <int kCount, int kWidth, class Address>
void CopyRows(int target, int present, Address address) {
  constexpr int kRuns = kWidth / 4;
  Distribute<kCount * kRuns, kThreads>([&](int i) {
    const int row = i / kRuns;
    CopyAsync(target + row * Float32Pitch(kWidth) + i % kRuns * 16, address(row) + i % kRuns * 4,
              row < present);
  });
}

// One warp's rows. Index h is row 8 h + lane / 4 of them.
struct Accumulator {
  // Takes in the step's keys from `key` on, which lie at `stage`.
  void Attend(const QueryRows& rows, const AttentionParams& p, const void* mask, int key,
              int stage) {
    const int lane = Lane();
    const int queries = (first_row + lane % 16) * kKeyPitch + lane / 16 * 16;
    const int keys = stage + (lane / 16 * 8 + lane % 8) * kKeyPitch + lane / 8 % 2 * 16;
    Sums scores[kKeyTiles];
#pragma unroll
    for (int d = 0; d < kHeadSize / 8; ++d) {
      const float4 four = LoadFloatMatrices(queries + 32 * d);
      const LeftOperand q = Split(four.x, four.y, four.z, four.w);
#pragma unroll
      for (int n = 0; n < kKeyTiles; n += 2) {
        const float4 k = LoadFloatMatrices(keys + 8 * n * kKeyPitch + 32 * d);
        scores[n].Add(q, k.x, k.y);
        scores[n + 1].Add(q, k.z, k.w);
      }
    }
    float weights[2][2 * kKeyTiles];
    float decay[2];
#pragma unroll
    for (int h = 0; h < 2; ++h) {
#pragma unroll
      for (int i = 0; i < 2 * kKeyTiles; ++i) weights[h][i] = scores[i / 2][2 * h + i % 2];
      decay[h] = Weigh(rows, p, mask, key + lane % 4 * 2, h, weights[h]);
    }
    // A lane holds the weights of two neighbouring keys, so it takes those two rows of the values.
    LeftOperand left[kKeyTiles];
#pragma unroll
    for (int n = 0; n < kKeyTiles; ++n) {
      left[n] =
          Split(weights[0][2 * n], weights[1][2 * n], weights[0][2 * n + 1], weights[1][2 * n + 1]);
    }
    const int values = stage + kValuesInStage + lane % 4 * 2 * kValuePitch + lane / 4 * 4;
#pragma unroll
    for (int d = 0; d < kValueSize / 8; ++d) {
      Sums sums;
#pragma unroll
      for (int n = 0; n < kKeyTiles; ++n) {
        const int at = values + 8 * n * kValuePitch + 32 * d;
        sums.Add(left[n], *Shared<float>(at), *Shared<float>(at + kValuePitch));
      }
#pragma unroll
      for (int i = 0; i < 4; ++i) acc[d][i] = fmaf(acc[d][i], decay[i / 2], sums[i]);
    }
  }

  // Turns a row's pairs of scores, 8 keys apart, into weights. Returns the earlier weights' factor.
  float Weigh(const QueryRows& rows, const AttentionParams& p, const void* mask, int key, int h,
              float (&scores)[2 * kKeyTiles]) {
    const int row = min(first_row + 8 * h + Lane() / 4, rows.count - 1);
    const Mask* row_mask = rows.Address<const Mask>(mask, p.mask, row);
    const int last = kCausal ? rows.LastKey(row) : rows.keys - 1;
    float top = maximum[h];
#pragma unroll
    for (int i = 0; i < 2 * kKeyTiles; ++i) {
      const int own = key + i / 2 * 8 + i % 2;
      float score = scores[i] * p.scale;
      if constexpr (kMaskKind != MaskKind::kNone) {
        score += Widen(row_mask[1LL * min(own, rows.keys - 1) * p.mask.inner]);
      }
      scores[i] = own <= last ? score : -Infinity();
      top = fmaxf(top, scores[i]);
    }
    top = MaxOverLanes<4>(top);
    const float decay = Exp2((maximum[h] - Origin(top)) * kLog2E);
    maximum[h] = top;
    float total = 0;
#pragma unroll
    for (float& score : scores) total += score = Exp2((score - Origin(top)) * kLog2E);
    totals[h] = fmaf(totals[h], decay, total);
    return decay;
  }

  int first_row;
  float maximum[2] = {-Infinity(), -Infinity()};
  float totals[2] = {};  // Of this lane's keys.
  float acc[kValueSize / 8][4] = {};
};

extern "C" __global__ void __launch_bounds__(kThreads, kValueSize <= 64 ? 4 : 2)
    attention_float32(const Addresses a, const __grid_constant__ AttentionParams p) {
  ReleaseLaterKernels();
  const QueryRows rows(p, blockIdx.x, kRows);
  const auto fetch = [&](int key, int stage) {
    CopyRows<kStepKeys, kHeadSize>(stage, rows.keys - key, [&](int i) {
      return rows.KeyAddress<float>(a.inputs[1], p.k, key + i);
    });
    CopyRows<kStepKeys, kValueSize>(stage + kValuesInStage, rows.keys - key, [&](int i) {
      return rows.KeyAddress<float>(a.inputs[2], p.v, key + i);
    });
    CommitCopies();
  };
  Accumulator warp = {Warp() * 16};

  AwaitEarlierKernels();
  CopyRows<kRows, kHeadSize>(0, rows.count,
                             [&](int i) { return rows.Address<const float>(a.inputs[0], p.q, i); });
  fetch(0, kStagesAt);
  for (int key = 0, stage = 0; key < rows.keys; key += kStepKeys, stage ^= 1) {
    WaitForCopies<0>();
    __syncthreads();
    if (key + kStepKeys < rows.keys) fetch(key + kStepKeys, kStagesAt + (stage ^ 1) * kStageBytes);
    if (warp.first_row < rows.count) {
      warp.Attend(rows, p, a.inputs[3], key, kStagesAt + stage * kStageBytes);
    }
  }
  WaitForCopies<0>();  // Where no row sees a key.

#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const int row = warp.first_row + 8 * h + Lane() / 4;
    const float normalizer = Normalizer(SumOverLanes<4>(warp.totals[h]));
    float* output = rows.Address<float>(a.outputs[0], p.output, row) + Lane() % 4 * 2;
#pragma unroll
    for (int d = 0; d < kValueSize / 8; ++d) {
      StoreIf(row < rows.count, output + 8 * d,
              float2{warp.acc[d][2 * h] * normalizer, warp.acc[d][2 * h + 1] * normalizer});
    }
  }
}

}  // namespace tiercel::cuda::attention
