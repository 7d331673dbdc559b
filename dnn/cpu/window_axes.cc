#include "dnn/cpu/window_axes.h"

#include "dnn/core/window.h"
#include "dnn/cpu/operands.h"

namespace tiercel::cpu {

const char* WindowShape::WhyNot(const Problem& problem) {
  if (problem.input(0).rank() > 5) return "more than three spatial dimensions";
  return WhyNotFloatStep(problem);
}

WindowShape WindowShape::Of(const Problem& problem) {
  const Dims& input = problem.input(0).shape;
  const Dims& output = problem.output().shape;
  const auto* conv = std::get_if<ConvOp>(&problem.op());
  const WindowGeometry window = conv != nullptr
                                    ? ResolveWindow(*conv, input, problem.input(1).shape, output)
                                    : ResolveWindow(problem.op<PoolOp>(), input, output);
  const auto axis = [&](int from_end) -> WindowAxis {
    const int i = window.input.size() - from_end;
    if (i < 0) return {};
    return {window.input[i],     window.output[i],     window.kernel[i],  window.strides[i],
            window.dilations[i], window.pads_begin[i], window.pads_end[i]};
  };
  return {.batch = input[0],
          .z = axis(3),
          .y = axis(2),
          .x = axis(1),
          .channels = input.back(),
          .filters = output.back(),
          .groups = conv != nullptr ? conv->groups : input.back()};
}

}  // namespace tiercel::cpu
