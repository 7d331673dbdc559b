#include "dnn/vulkan/gemm/algorithms.h"
#include "dnn/vulkan/gemm/product.h"
#include "dnn/vulkan/shader/program.h"
#include "dnn/vulkan/shader/teams.h"

namespace tiercel::vulkan {

// For decoding and classifiers, where reading the weights is all the cost. A team of threads goes
// along one or four of their rows.
Prepared PrepareFewRows(Problem& problem) {
  Product product;
  if (const char* reason = product.Read(problem)) return Decline(reason);
  if (product.m > 4 || product.batches > 1) return Decline("many rows");
  if (product.is_integer()) return Decline("integers");
  if (product.b.step != 1) return Decline("weights whose rows have gaps");
  const Limits& limits = LimitsOf(problem);
  const int count = product.b.form == Factor::Form::kBlocks ? 16 : 8;
  const int64_t items = CeilDiv(product.k, count);
  const int rows = static_cast<int>(product.m);
  const int columns = product.n % 4 == 0 && product.n * items >= 4096 * limits.cores ? 4 : 1;

  Shader shader(problem, std::min(limits.max_threads, 128), true);
  const Teams teams(shader, product.n / columns, items, true, product.work());
  const FactorReader a(shader, product, 0);
  const FactorReader b(shader, product, 1);
  const Value depth = shader.Number(product.k);
  Pack a_places[4];
  Pack b_places[4];
  Variable sums[4][4];
  for (int j = 0; j < columns; ++j) b_places[j] = b.Locate(0, teams.row() * columns + j);
  for (int i = 0; i < rows; ++i) {
    a_places[i] = a.Locate(0, i);
    for (int j = 0; j < columns; ++j) sums[i][j] = {shader, 0.0};
  }
  teams.ForItems([&](Value item) {
    Pack left[4];
    Pack right[4];
    for (int j = 0; j < columns; ++j) right[j] = b.Fetch(b_places[j], item * count, count, depth);
    for (int i = 0; i < rows; ++i) left[i] = a.Fetch(a_places[i], item * count, count, depth);
    for (int i = 0; i < rows; ++i) left[i] = a.Decode(left[i], count);
    for (int j = 0; j < columns; ++j) {
      const Pack weights = b.Decode(right[j], count);
      for (int i = 0; i < rows; ++i) {
        Value sum = sums[i][j];
        for (int k = 0; k < count; ++k) sum = Fma(left[i][k], weights[k], sum);
        sums[i][j].Set(sum);
      }
    }
  });
  const Results results(shader);
  for (int i = 0; i < rows; ++i) {
    Pack totals;
    for (int j = 0; j < columns; ++j) totals.push_back(sums[i][j]);
    totals = teams.Fold(totals, kAddEach);
    If(teams.Leads(), [&] { results.Store(i, teams.row() * columns, totals); });
  }
  return product.Finish(problem, {&shader});
}

}  // namespace tiercel::vulkan
