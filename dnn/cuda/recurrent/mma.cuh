#include "dnn/cuda/device/sm80_mma.cuh"
#include "dnn/cuda/recurrent/params.h"

// A step's sums on tensor cores. The warps divide K. A lane reads 16 consecutive bytes of each
// operand, which permutes K alike in both, so the weights need no packing.

namespace tiercel::cuda::recurrent {

class Sums {
 public:
  static constexpr int kParts = kWarps;

  Sums(const Factor* weights, int first_unit, int units)
      : weights_(weights + 1LL * (first_unit + Lane() / 4) * units), units_(units) {}

  void FetchWeights(int first = 0) {
#pragma unroll
    for (int i = 0; i < kRuns; ++i) {
#pragma unroll
      for (int gate = 0; gate < kGates; ++gate)
        fetched_[i][gate] = Load(weights_ + 1LL * gate * units_ * units_, first, i);
    }
  }

  void Multiply(const Factor* h, int rows, float (*sums)[kGates][kRows][kUnits]) {
    float acc[kRows / 16][kGates][4] = {};
    for (int first = 0; first < units_; first += kRuns * kWarps * kRun) {
      if (first != 0) FetchWeights(first);
      uint4 states[kRuns][kRows / 8];
#pragma unroll
      for (int i = 0; i < kRuns; ++i) {
#pragma unroll
        for (int j = 0; j < kRows / 8; ++j)
          states[i][j] = Load(h + 1LL * min(8 * j + Lane() / 4, rows - 1) * units_, first, i);
      }
#pragma unroll
      for (int i = 0; i < kRuns; ++i) {
#pragma unroll
        for (int j = 0; j < kRows / 16; ++j) {
          const uint4 upper = states[i][2 * j];
          const uint4 lower = states[i][2 * j + 1];
#pragma unroll
          for (int gate = 0; gate < kGates; ++gate) {
            const uint4 w = fetched_[i][gate];
            Multiply16<Factor>(acc[j][gate], {upper.x, lower.x, upper.y, lower.y}, w.x, w.y);
            Multiply16<Factor>(acc[j][gate], {upper.z, lower.z, upper.w, lower.w}, w.z, w.w);
          }
        }
      }
    }
#pragma unroll
    for (int j = 0; j < kRows / 8; ++j) {
#pragma unroll
      for (int gate = 0; gate < kGates; ++gate) {
        const float* pair = acc[j / 2][gate] + j % 2 * 2;
        reinterpret_cast<float2*>(sums[threadIdx.x / kWarpSize][gate][8 * j])[Lane()] = {pair[0],
                                                                                         pair[1]};
      }
    }
  }

 private:
  static constexpr int kRun = 32;  // Along K.
  static constexpr int kRuns = 2;  // That a warp has in flight.

  uint4 Load(const Factor* row, int first, int run) const {
    const int k = first + (run * kWarps + threadIdx.x / kWarpSize) * kRun + Lane() % 4 * 8;
    return k < units_ ? *reinterpret_cast<const uint4*>(row + k) : uint4{};
  }

  const Factor* weights_;
  int units_;
  uint4 fetched_[kRuns][kGates];
};

}  // namespace tiercel::cuda::recurrent

#include "dnn/cuda/recurrent/step.cuh"
