#include "dnn/cpu/conv/conv_weights.h"

#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {

Result<PackedMatrices> PackFilters(Problem& problem, const WindowShape& shape,
                                   std::optional<FloatGemm> float_gemm) {
  const TensorDesc& w = RequireDense(problem, 1, problem.input(1).type);
  const int64_t filters = shape.filters / shape.groups;
  const int64_t k_size = w.elements() / shape.filters;
  return PackedMatrices::Prepare(
      problem, 1, {w.type, {shape.groups, k_size, filters}, {filters * k_size, 1, k_size}},
      float_gemm);
}

Result<DepthwiseWeights> DepthwiseWeights::Prepare(Problem& problem, const WindowShape& shape) {
  DepthwiseWeights weights;
  weights.taps_ = shape.taps();
  weights.channels_ = shape.channels;
  if (!problem.IsConstant(1)) {
    RequireDense(problem, 1);
    return weights;
  }
  const auto pack = [&](const Constant& constant, void* packed) {
    weights.Pack(constant.data, constant.type, packed);
    return Status();
  };
  TIERCEL_ASSIGN(const void* packed,
                 problem.Pack(1, {"cpu.depthwise", {shape.channels}},
                              SaturatedSize(weights.scratch_floats() * sizeof(float)), pack));
  weights.constant_ = static_cast<const float*>(packed);
  return weights;
}

const float* DepthwiseWeights::Get(const RunArgs& args, float* scratch) const {
  if (constant_ != nullptr) return constant_;
  Pack(args.inputs[1], DType::kFloat32, scratch);
  return scratch;
}

void DepthwiseWeights::Pack(const void* data, DType type, void* packed) const {
  CopyBlock({data, type, 1, taps_}, {packed, DType::kFloat32, channels_}, taps_, channels_);
}

}  // namespace tiercel::cpu
