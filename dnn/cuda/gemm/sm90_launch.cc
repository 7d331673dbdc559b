#include "dnn/cuda/gemm/sm90_launch.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tiercel::cuda::gemm {
namespace {

// Of the form sigmoid(linear * x + cubic * x^3).
void SetLogistic(float linear, float cubic, EpilogueParams& params) {
  params.activation = ActivationKind::kLogistic;
  params.linear = -std::numbers::log2e_v<float> * linear;
  // Never zero, which would make an infinite x NaN.
  params.cubic = -std::numbers::log2e_v<float> * std::max(cubic, 1e-30f);
}

}  // namespace

EpilogueParams DescribeEpilogue(const StandardEpilogue& epilogue, int columns,
                                int64_t residual_rows, DType output_type) {
  EpilogueParams params;
  params.columns = params.output_pitch = params.residual_pitch = columns;
  params.scale = epilogue.scale;
  params.low = epilogue.low;
  params.high = epilogue.high;
  params.float_output = output_type == DType::kFloat32;
  params.packed_output = !params.float_output && columns % 8 == 0;
  if (epilogue.residual >= 0) {
    params.residual_rows = Divisor(residual_rows);
    params.residual_place = epilogue.residual_after_activation ? ResidualPlace::kAfterActivation
                                                               : ResidualPlace::kBeforeActivation;
  }
  const auto logistic = [&](float linear, float cubic) { SetLogistic(linear, cubic, params); };
  // (1 + tanh(u)) / 2 is sigmoid(2 u).
  constexpr float kGeluSlope = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  switch (epilogue.activation) {
    case Activation::kNone:
      break;
    case Activation::kClamp:
      params.activation = ActivationKind::kClamp;
      if (epilogue.low == 0 && epilogue.high == INFINITY && params.packed_output &&
          !epilogue.residual_after_activation) {
        params.activation = ActivationKind::kRelu;
      }
      break;
    case Activation::kGelu:
      params.activation = ActivationKind::kGelu;
      break;
    case Activation::kHardSwish:
      params.activation = ActivationKind::kHardSwish;
      break;
    case Activation::kGeluTanh:
      logistic(kGeluSlope, kGeluSlope * 0.044715f);
      break;
    case Activation::kSilu:
      logistic(1, 0);
      break;
    case Activation::kSigmoid:
      logistic(1, 0);
      params.height = 1;
      break;
    case Activation::kTanh:
      logistic(2, 0);
      params.height = 2;
      params.offset = -1;
      break;
  }
  return params;
}

void DescribeParametric(const ExtendedEpilogue& epilogue, EpilogueParams& params) {
  if (epilogue.parametric == ParametricActivation::kSwish) SetLogistic(epilogue.slope, 0, params);
  if (epilogue.parametric == ParametricActivation::kLeakyRelu) {
    params.activation = ActivationKind::kLeakyRelu;
    params.linear = epilogue.slope;
  }
}

}  // namespace tiercel::cuda::gemm
