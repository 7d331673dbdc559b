#include "tools/cli/roofline.h"

#include <algorithm>
#include <cstring>

#include "convert/arrays/errors.h"
#include "graph/ir/builder.h"
#include "serialization/format/writer.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/workload.h"

namespace tiercel::cli {
namespace {

template <class T>
T Unwrap(Result<T> result) {
  if (!result.ok()) throw Failure(std::string("the roofline: ") + result.status().message());
  return *std::move(result);
}

// Three products or three negations, so that the middle one is all in the precision's own type.
std::shared_ptr<std::string> Probe(bool multiplies, int64_t side) {
  graph::Graph graph;
  graph::Builder builder(graph);
  graph::Value* x =
      graph.AddInput("x", DType::kFloat32, std::vector<graph::DeclaredDim>(2, {side, ""}));
  for (int i = 0; i < 3; ++i)
    x = Unwrap(multiplies ? builder.Add(MatMulOp(), {x, x}) : builder.Apply(Opcode::kNeg, {x}));
  graph.AddOutput("y", x);
  const format::FileImage image = Unwrap(format::FileImage::Encode(graph, Precision::kFp32));
  auto bytes = std::make_shared<std::string>(image.size(), '\0');
  image.CopyTo(reinterpret_cast<std::byte*>(bytes->data()));
  return bytes;
}

// Per second.
double BestRate(const ModelOptions& options, bool multiplies, int64_t side) {
  constexpr size_t kRuns = 3;
  const auto bytes = Probe(multiplies, side);
  const Model model = Model::LoadMemory({bytes, bytes->data()}, bytes->size(), options);
  Array x = {kFloat32, {side, side}, std::string(side * side * sizeof(float), '\0')};
  // This matrix is its own square, so nothing overflows.
  const float element = 1.0F / static_cast<float>(side);
  for (size_t i = 0; i < x.bytes.size(); i += sizeof(float))
    std::memcpy(&x.bytes[i], &element, sizeof(float));
  Workload work(model, {{"x", std::move(x), "", {}}});
  double best = 0;
  for (const std::vector<StepInfo>& run : work.Profile(kRuns)) {
    for (const StepInfo& step : run) {
      if (step.milliseconds > 0 && !step.is_auxiliary)
        best = std::max(best, (multiplies ? step.operations : step.bytes) / step.milliseconds);
    }
  }
  return 1000 * best;
}

}  // namespace

Roofline MeasureRoofline(const ModelArguments& arguments, const std::string& precision) {
  const ModelOptions options = {
      .device = arguments.device, .precision = precision, .threads = arguments.threads};
  const bool on_cpu = arguments.device == "cpu";
  return {BestRate(options, true, on_cpu ? 960 : 4096),
          BestRate(options, false, on_cpu ? 4096 : 8192)};
}

}  // namespace tiercel::cli
