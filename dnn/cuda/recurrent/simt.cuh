#include "dnn/cuda/recurrent/params.h"

// A step's sums in float32, at any size. A warp takes one unit, and its lanes divide K.

namespace tiercel::cuda::recurrent {

class Sums {
 public:
  static constexpr int kParts = 1;
  static_assert(kUnits == kWarps);

  Sums(const Factor* weights, int first_unit, int units)
      : weights_(weights + 1LL * min(first_unit + Warp(), units - 1) * units), units_(units) {}

  void FetchWeights() {}

  void Multiply(const Factor* h, int rows, float (*sums)[kGates][kRows][kUnits]) const {
    float acc[kGates][kRows] = {};
#pragma unroll 4
    for (int k = Lane(); k < units_; k += kWarpSize) {
      float w[kGates];
#pragma unroll
      for (int gate = 0; gate < kGates; ++gate)
        w[gate] = Widen(weights_[1LL * gate * units_ * units_ + k]);
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const float state = Widen(h[1LL * min(row, rows - 1) * units_ + k]);
#pragma unroll
        for (int gate = 0; gate < kGates; ++gate)
          acc[gate][row] = fmaf(w[gate], state, acc[gate][row]);
      }
    }
#pragma unroll
    for (int i = 0; i < kGates * kRows; ++i) {
      const float sum = SumOverLanes<kWarpSize>(acc[i / kRows][i % kRows]);
      if (Lane() == 0) sums[0][i / kRows][i % kRows][threadIdx.x / kWarpSize] = sum;
    }
  }

 private:
  const Factor* weights_;
  int units_;
};

}  // namespace tiercel::cuda::recurrent

#include "dnn/cuda/recurrent/step.cuh"
