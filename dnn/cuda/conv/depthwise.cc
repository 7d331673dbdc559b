#include "dnn/cuda/pool/sliding_window.h"

namespace tiercel::cuda::conv {

// Takes float filters of one channel each, with the standard epilogue.
Prepared PrepareDepthwise(Problem& problem) {
  const auto& op = problem.op<ConvOp>();
  const Dims w = problem.input(1).shape;
  const int64_t channels = w[0];
  if (op.groups != channels || w.back() != 1) return Decline("a convolution that is not depthwise");
  if (!AreServed(problem)) return Decline("an unsupported type");
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  const std::optional<StandardEpilogue> epilogue = MatchStandardEpilogue(problem);
  if (!epilogue) return Decline("an unsupported epilogue");
  DType residual_type = DType::kFloat32;
  if (epilogue->residual >= 0) {
    if (problem.input(epilogue->residual).elements() != problem.output().elements() ||
        epilogue->residual == epilogue->bias) {
      return Decline("a broadcast residual");
    }
    residual_type = problem.RequireInput(epilogue->residual).type;
  }
  if (epilogue->bias >= 0) problem.RequireInput(epilogue->bias, DType::kFloat32);

  const DType type = problem.input(0).type;
  pool::SlidingWindow sliding;
  if (const char* reason = sliding.Plan(
          problem, ResolveWindow(op, problem.input(0).shape, w, problem.output().shape), type)) {
    return Decline(reason);
  }
  sliding.params.scale = epilogue->scale;
  sliding.params.bounds = {epilogue->low, epilogue->high};
  sliding.builder.Add("#define TIERCEL_OPERATION conv::Depthwise<%s, %d, %s>\n",
                      ActivationName(*epilogue), ResidualPlace(*epilogue),
                      StoredName(residual_type));
  const int64_t taps = ElementCount(w) / channels;
  TIERCEL_ASSIGN(
      const void* weights,
      PackElements(problem, 1, {"taps first", {static_cast<int64_t>(type), channels}}, type,
                   taps * channels, [&](int64_t i) { return i % channels * taps + i / channels; }));
  return sliding.Finish(problem, "conv/depthwise.cuh",
                        {{0}, {.address = weights}, {epilogue->bias}, {epilogue->residual}});
}

}  // namespace tiercel::cuda::conv
