#include "dnn/vulkan/elementwise/algorithms.h"
#include "dnn/vulkan/shader/program.h"

namespace tiercel::vulkan {

Prepared PrepareMap(Problem& problem) {
  Shader shader(problem, 128);
  const Results results(shader);
  const int width = results.width();
  const int64_t packs = results.columns() / width;
  const int64_t cost = 32 * (problem.input_count() + 1) + std::ssize(problem.op<MapOp>().program);
  shader.ForEach(results.rows() * packs, cost * problem.output().elements(), [&](Value index) {
    const Value length = shader.Number(packs);
    const Value row = results.rows() == 1 ? 0 : shader.Quotient(index, packs);
    results.Store(row, (index - row * length) * width, Pack(width, 0));
  });
  return MakeKernel({&shader});
}

Prepared PrepareIota(Problem& problem) {
  Shader shader(problem, 128);
  const int64_t count = problem.output().elements();
  shader.ForEach(count, 64 * count,
                 [&](Value index) { shader.Output().Put(index, {index, 0}, 1); });
  return MakeKernel({&shader});
}

}  // namespace tiercel::vulkan
