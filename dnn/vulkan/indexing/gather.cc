#include "dnn/vulkan/indexing/algorithms.h"
#include "dnn/vulkan/shader/indices.h"

namespace tiercel::vulkan {

Prepared PrepareGather(Problem& problem) {
  const GatherOp& op = problem.op<GatherOp>();
  const TensorDesc& x = problem.input(0);
  const TensorDesc& indices = problem.input(1);
  const TensorDesc& y = problem.output();
  const bool tuples = op.mode == GatherMode::kTuples;
  const int indexed = tuples ? static_cast<int>(indices.shape.back()) : 1;

  // How the data, apart from the indexed axes, and the indices move with the output's position.
  TensorDesc walks[] = {y, y};
  const int begin = op.mode == GatherMode::kSlices ? op.axis : 0;
  const int end = begin + indices.rank() - (tuples ? 1 : 0);
  for (int axis = 0; axis < y.rank(); ++axis) {
    const int source = axis < op.axis ? axis : axis - y.rank() + x.rank();
    walks[0].strides[axis] = axis < op.axis || source >= op.axis + indexed ? x.strides[source] : 0;
    walks[1].strides[axis] = axis >= begin && axis < end ? indices.strides[axis - begin] : 0;
  }
  const int width = end < y.rank() && op.axis + indexed < x.rank()
                        ? std::min(LongestRun(x, problem.inputs()[0].alignment, 16),
                                   LongestRun(y, problem.outputs()[0].alignment, 16))
                        : 1;
  if (width > 1) gpu::GroupIntoPacks(walks, width);

  Shader shader(problem, 128);
  shader.ForEach(y.elements() / width, 64 * y.elements(), [&](Value item) {
    Value from = shader.OffsetAt(walks[0], item);
    const Value first = shader.OffsetAt(walks[1], item);
    Value valid = true;
    for (int k = 0; k < indexed; ++k) {
      const CheckedIndex index = ReadIndex(
          shader, shader.Input(1),
          k == 0 ? first : first + k * shader.Number(indices.strides.back()), x.shape[op.axis + k]);
      valid = valid & index.fits;
      from = from + index.position * shader.Number(x.strides[op.axis + k]);
    }
    If(valid, [&] { shader.Output().CopyFrom(item * width, shader.Input(0), from, width); });
  });
  return MakeKernel({&shader});
}

}  // namespace tiercel::vulkan
