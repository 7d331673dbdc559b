#include "dnn/vulkan/indexing/algorithms.h"
#include "dnn/vulkan/shader/shader.h"

namespace tiercel::vulkan {
namespace {

// Where a position reads from, among `size` elements. `before` bounds how negative it is.
Value Folded(Shader& shader, PadFill fill, const Value& position, int64_t size, int64_t before) {
  if (fill == PadFill::kConstant) return position;
  if (fill == PadFill::kEdge || size <= 1) return Min(Max(position, 0), shader.Number(size - 1));
  const int64_t period = fill == PadFill::kWrap ? size : 2 * (size - 1);
  const Value phase = (position + shader.Number(RoundUp(before, period))) % shader.Number(period);
  return Select(phase < shader.Number(size), phase, shader.Number(period) - phase);
}

}  // namespace

Prepared PreparePad(Problem& problem) {
  const PadFill fill = problem.op<PadOp>().fill;
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output();
  const std::span<const int64_t> pads = problem.inputs()[2].host_values;
  const int last = x.rank() - 1;
  const int width = last >= 0 && pads[last] == 0 && pads.back() == 0
                        ? std::min(LongestRun(x, problem.inputs()[0].alignment, 4),
                                   LongestRun(y, problem.outputs()[0].alignment, 4))
                        : 1;
  Shader shader(problem, 128);
  shader.ForEach(y.elements() / width, 64 * y.elements(), [&](Value item) {
    Value rest = item * width;
    Value from = 0;
    Value inside = true;
    for (int axis = last; axis >= 0; --axis) {
      const Value outer = shader.Quotient(rest, y.shape[axis]);
      Value position = rest - outer * shader.Number(y.shape[axis]);
      rest = outer;
      if (pads[axis] != 0 || pads[x.rank() + axis] != 0) {
        const int64_t before = std::max<int64_t>(pads[axis], 0);
        const int64_t cropped = before - pads[axis];
        const int64_t kept = x.shape[axis] - cropped + std::min<int64_t>(pads[x.rank() + axis], 0);
        position = Folded(shader, fill, position - shader.Number(before), kept, before);
        inside = inside & Below(position, shader.Number(std::max<int64_t>(kept, 0)));
        position = position + shader.Number(cropped);
      }
      from = from + position * shader.Number(x.strides[axis]);
    }
    const Pack constant(width, shader.Input(1).Load(0)[0]);
    shader.Output().Store(
        item * width, Guarded(inside, constant, [&] { return shader.Input(0).Load(from, width); }));
  });
  return MakeKernel({&shader});
}

}  // namespace tiercel::vulkan
