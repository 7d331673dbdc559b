#pragma once

// Needs Output, Residual, Activation, kResidualPlace and kHasBias.

namespace tiercel::cuda::conv {

// Applies the epilogue to kCount neighbouring channels, and stores them.
template <int kCount, class Index>
void StoreResults(const Addresses& a, const LocalParams<Index>& p, float* acc, Index offset,
                  Index channel) {
  auto bias = Floats<float, kCount>::Filled(0);
  auto residual = Floats<Residual, kCount>::Filled(0);
  if constexpr (kHasBias != 0) bias = bias.Load(a.inputs[2], channel);
  if constexpr (kResidualPlace != 0) residual = residual.Load(a.inputs[3], offset);
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    acc[i] = ActivateWithResidual<Activation, kResidualPlace>(acc[i] * p.scale + bias[i],
                                                              residual[i], p.bounds);
  }
  Floats<Output, kCount>::Of(acc).Store(a.outputs[0], offset);
}

}  // namespace tiercel::cuda::conv
