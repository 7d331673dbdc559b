#pragma once

#include "dnn/cuda/device/scalar.cuh"
#include "dnn/cuda/device/vectors.cuh"

// The activations of the standard epilogue, as types.

namespace tiercel::cuda {

struct Identity {
  static float Of(float x, Bounds) { return x; }
};
struct Clamp {
  static float Of(float x, Bounds bounds) {
    return -MaxKeepingNan(-MaxKeepingNan(x, bounds.low), -bounds.high);
  }
};
struct ClampFromZero : Clamp {};
struct Gelu {
  static float Of(float x, Bounds) { return scalar::Gelu(x); }
};
struct Sigmoid {
  static float Of(float x, Bounds) { return __fdividef(1, 1 + __expf(-x)); }
};
struct GeluTanh {
  static float Of(float x, Bounds) { return scalar::GeluTanh(x); }
};
struct Silu {
  static float Of(float x, Bounds) { return x * Sigmoid::Of(x, {}); }
};
struct HardSwish {
  static float Of(float x, Bounds) { return x * __saturatef(fmaf(x, 1.0f / 6, 0.5f)); }
};
struct Tanh {
  static float Of(float x, Bounds) { return tanhf(x); }
};

// The end of an epilogue. kResidualPlace is 0 for none, 1 before the activation and 2 after it.
template <class Activation, int kResidualPlace>
float ActivateWithResidual(float x, float residual, Bounds bounds) {
  x = Activation::Of(kResidualPlace == 1 ? x + residual : x, bounds);
  return kResidualPlace == 2 ? x + residual : x;
}

}  // namespace tiercel::cuda
