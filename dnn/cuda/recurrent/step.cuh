#include "dnn/cuda/recurrent/params.h"

// One time step of Recurrent. The grid is units by rows by directions, and a thread finishes one
// unit of one row. Needs X, Factor, Bias, Initial, Y, Last, kGates, kRows, kRectifies,
// kConstantWeights, and Sums, which multiplies the block's rows of h by its units' weights and
// leaves kParts partial sums.

namespace tiercel::cuda::recurrent {

inline constexpr int kStates = kGates == 4 ? 2 : 1;

inline void ApplyCell(const float* x, const float* s, float* states) {
  const auto gate = [&](int index) { return scalar::Sigmoid(x[index] + s[index]); };
  if constexpr (kGates == 4) {
    states[1] = gate(2) * states[1] + gate(0) * tanhf(x[3] + s[3]);
    states[0] = gate(1) * tanhf(states[1]);
  } else if constexpr (kGates == 3) {
    const float update = gate(0);
    states[0] = (1 - update) * tanhf(x[2] + gate(1) * s[2]) + update * states[0];
  } else {
    states[0] = kRectifies ? MaxKeepingNan(x[0] + s[0], 0) : tanhf(x[0] + s[0]);
  }
}

extern "C" __global__ void __launch_bounds__(kBlockThreads)
    recurrent_step(const __grid_constant__ Addresses at,
                   const __grid_constant__ RecurrentParams p) {
  __shared__ __align__(16) float partial[Sums::kParts][kGates][kRows][kUnits];
  ReleaseLaterKernels();
  const int direction = blockIdx.z;
  const int first_unit = blockIdx.x * kUnits;
  const int first_row = blockIdx.y * kRows;
  const long long first_gate = 1LL * direction * kGates * p.units;
  Sums sums(static_cast<const Factor*>(at.inputs[1]) + first_gate * p.units, first_unit, p.units);
  if constexpr (kConstantWeights) sums.FetchWeights();
  AwaitEarlierKernels();
  if constexpr (!kConstantWeights) sums.FetchWeights();

  const int own_row = threadIdx.x / kUnits;
  const int own_unit = threadIdx.x % kUnits;
  const int row = first_row + own_row;
  const int unit = first_unit + own_unit;
  const bool exists = own_row < kRows && row < p.rows && unit < p.units;
  const long long state_size = 1LL * gridDim.z * p.rows * p.units;
  const long long state = (1LL * direction * p.rows + row) * p.units + unit;
  auto* const kept = static_cast<float*>(at.workspace);
  auto* const factors = reinterpret_cast<Factor*>(kept + kStates * state_size);
  const int time = p.reverse != (direction % 2 == 1) ? p.steps - 1 - p.step : p.step;
  const long long place = (1LL * time * p.rows + row) * gridDim.z + direction;

  // These loads overlap with the product's.
  float states[kStates] = {};
  float x[kGates] = {};
  float s[kGates] = {};
  int length = p.steps;
  if (exists) {
#pragma unroll
    for (int i = 0; i < kStates; ++i) {
      states[i] = p.step < 0
                      ? Widen(static_cast<const Initial*>(at.inputs[3])[i * state_size + state])
                      : kept[i * state_size + state];
    }
  }
  if (exists && p.step >= 0) {
    if (at.inputs[4] != nullptr) length = static_cast<const int*>(at.inputs[4])[row];
#pragma unroll
    for (int gate = 0; gate < kGates; ++gate) {
      x[gate] =
          Widen(static_cast<const X*>(at.inputs[0])[(place * kGates + gate) * p.units + unit]);
      s[gate] = Widen(static_cast<const Bias*>(at.inputs[2])[first_gate + gate * p.units + unit]);
    }
  }
  if (p.step >= 0) {
    const long long first_state = (1LL * direction * p.rows + first_row) * p.units;
    sums.Multiply(factors + p.step % 2 * state_size + first_state, p.rows - first_row, partial);
    __syncthreads();
  }
  if (!exists) return;
  if (p.step >= 0) {
#pragma unroll
    for (int i = 0; i < Sums::kParts * kGates; ++i)
      s[i % kGates] += partial[i / kGates][i % kGates][own_row][own_unit];
    if (time < length) ApplyCell(x, s, states);
    static_cast<Y*>(at.outputs[0])[place * p.units + unit] =
        Narrow<Y>(time < length ? states[0] : 0.0f);
  }
  factors[(p.step + 1) % 2 * state_size + state] = Narrow<Factor>(states[0]);
#pragma unroll
  for (int i = 0; i < kStates; ++i) {
    kept[i * state_size + state] = states[i];
    if (p.step == p.steps - 1)
      static_cast<Last*>(at.outputs[1])[i * state_size + state] = Narrow<Last>(states[i]);
  }
}

}  // namespace tiercel::cuda::recurrent
