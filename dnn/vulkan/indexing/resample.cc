#include "dnn/gpu/resampling.h"
#include "dnn/vulkan/indexing/algorithms.h"
#include "dnn/vulkan/shader/shader.h"

namespace tiercel::vulkan {

Prepared PrepareResample(Problem& problem) {
  const gpu::Resampling walks(problem, 4);
  const int64_t elements = problem.output().elements();
  Shader shader(problem, 128);
  shader.ForEach(elements / walks.width, 16 * (4 + walks.taps) * elements, [&](Value item) {
    const Value output = shader.OffsetAt(walks.descs[walks.kStarts], item);
    const Value first = shader.OffsetAt(walks.descs[walks.kInput], item);
    const Value taps = shader.Number(walks.taps);
    const Value last = shader.Number(walks.size - 1);
    const Value stride = shader.Number(walks.stride);
    // A start that needs its second word lies beyond one end.
    const Pack words = shader.Input(1).Fetch(output, 1);
    const Value start = Select(Equal(words[1], Select(words[0] < 0, -1, 0)),
                               Min(Max(words[0], -taps), last), Select(words[1] < 0, -taps, last));
    InlineVector<Variable, 4> sums;
    for (int i = 0; i < walks.width; ++i) sums.push_back(Variable(shader, 0.0));
    For(shader, 0, taps, 1, [&](Value tap) {
      const Value weight = shader.Input(2).Load(output * taps + tap)[0];
      const Pack x =
          shader.Input(0).Load(first + Min(Max(start + tap, 0), last) * stride, walks.width);
      for (int i = 0; i < walks.width; ++i) {
        sums[i].Set(Fma(IsFloat(problem.input(0).type) ? x[i] : ToFloat(x[i]), weight, sums[i]));
      }
    });
    Pack results;
    for (const Variable& sum : sums) results.push_back(sum);
    shader.Output().Store(shader.OffsetAt(walks.descs[walks.kOutput], item), results);
  });
  return MakeKernel({&shader});
}

}  // namespace tiercel::vulkan
