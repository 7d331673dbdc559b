#pragma once

#include "dnn/cuda/device/activations.cuh"
#include "dnn/cuda/gemm/few_rows_params.h"

// The two ends of a GEMM of a few rows. Each block makes the rows for itself, which costs less
// than a kernel before it would.
// Needs kThreads, kSizeK, kRowSource, First and Second (the types of the rows' operands), kPack,
// kCenter, kNormWeights (how many of a Norm's scale and bias), Program() for a Map, Residual,
// Output, Activation and kResidualPlace.

namespace tiercel::cuda::gemm {

inline constexpr int kWarps = kThreads / kWarpSize;

class RowMaker {
 public:
  // Reads only constants.
  RowMaker(const Addresses& a, const FewRowsParams& p) : a_(a), p_(p) {
    if constexpr (kRowSource == kNormalizedRows && kNormWeights > 0) {
      Distribute<kPacks, kThreads>([&](int i, int round) {
#pragma unroll
        for (int k = 0; k < kNormWeights; ++k) {
          norm_weights_[round][k] = Floats<Second, kPack>::Load(a.inputs[4 + k], i * kPack);
        }
      });
    }
  }

  // Calls store(k, values) for each kPack elements of the row. The whole block calls this.
  template <class Store>
  void Make(long long row, Store store) const {
    if constexpr (kRowSource == kNormalizedRows) {
      Normalize(row, store);
    } else {
#pragma unroll 4
      for (int at = threadIdx.x * kPack; at < kSizeK; at += kThreads * kPack) {
        const auto x = Floats<First, kPack>::Load(a_.inputs[0], row * p_.row_strides[0] + at);
        Floats<Second, kPack> y = {};
        if (kRowSource == kMappedRows) y = y.Load(a_.inputs[4], row * p_.row_strides[1] + at);
        float values[kPack];
#pragma unroll
        for (int k = 0; k < kPack; ++k) values[k] = Program(x[k], y[k]);
        store(at, values);
      }
    }
  }

 private:
  static constexpr int kPacks = kSizeK / kPack;
  static constexpr int kRounds = kRowSource == kNormalizedRows ? Tiles(kPacks, kThreads) : 1;

  // Calls take turns between two buffers, so that one barrier is enough.
  static float Mean(float part, int turn) {
    __shared__ float parts[2][kWarps];
    part = SumOverLanes<kWarpSize>(part);
    if (Lane() == 0) parts[turn][threadIdx.x / kWarpSize] = part;
    __syncthreads();
    float sum = 0;
#pragma unroll
    for (const float each : parts[turn]) sum += each;
    return sum * (1.0f / kSizeK);
  }

  template <class Store>
  void Normalize(long long row, Store store) const {
    float x[kRounds][kPack];
    float sum = 0;
    Distribute<kPacks, kThreads>([&](int i, int round) {
      const auto pack =
          Floats<First, kPack>::Load(a_.inputs[0], row * p_.row_strides[0] + i * kPack);
#pragma unroll
      for (int k = 0; k < kPack; ++k) sum += x[round][k] = pack[k];
    });
    const float mean = kCenter ? Mean(sum, 1) : 0;
    float squares = 0;
    Distribute<kPacks, kThreads>([&](int, int round) {
#pragma unroll
      for (float& value : x[round]) {
        value -= mean;
        squares = fmaf(value, value, squares);
      }
    });
    const float factor = rsqrtf(Mean(squares, kCenter ? 0 : row % 2) + p_.epsilon);
    Distribute<kPacks, kThreads>([&](int i, int round) {
#pragma unroll
      for (int k = 0; k < kPack; ++k) {
        x[round][k] *= factor;
        if (kNormWeights > 0) x[round][k] *= norm_weights_[round][0][k];
        if (kNormWeights > 1) x[round][k] += norm_weights_[round][1][k];
      }
      store(i * kPack, x[round]);
    });
  }

  const Addresses& a_;
  const FewRowsParams& p_;
  Floats<Second, kPack> norm_weights_[kRounds][2];
};

// One element's epilogue, for a thread that has one.
struct ElementEpilogue {
  ElementEpilogue() = default;
  // Reads only constants.
  ElementEpilogue(const Addresses& a, const FewRowsParams& p, bool has_row, long long row,
                  int column)
      : is_active(has_row && column < p.columns),
        residual_at(static_cast<const Residual*>(a.inputs[3]) + row * p.residual_stride + column),
        target(static_cast<Output*>(a.outputs[0]) + row * p.columns + column) {
    if (is_active && a.inputs[2] != nullptr) bias = static_cast<const float*>(a.inputs[2])[column];
  }

  void Await() {
    AwaitEarlierKernelsWith(residual_at, target);
    if (kResidualPlace != 0 && is_active) residual = *residual_at;
  }

  void Store(float sum, const FewRowsParams& p) const {
    *target = Narrow<Output>(ActivateWithResidual<Activation, kResidualPlace>(
        fmaf(sum, p.scale, bias), Widen(residual), p.bounds));
  }

  bool is_active;
  const Residual* residual_at;
  Output* target;
  float bias = 0;
  Residual residual = {};
};

}  // namespace tiercel::cuda::gemm
