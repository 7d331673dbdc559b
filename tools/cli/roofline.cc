#include "tools/cli/roofline.h"

#include <algorithm>
#include <cstring>

#include "convert/arrays/errors.h"
#include "convert/roofline_probe.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/workload.h"

namespace tiercel::cli {
namespace {

using convert::RooflineProbe;

// Per second.
double BestRate(const ModelOptions& options, RooflineProbe probe, int64_t side) {
  constexpr size_t kRuns = 3;
  const bool multiplies = probe == RooflineProbe::kMatMul;
  Result<std::string> file = convert::EncodeRooflineProbe(probe, side);
  if (!file.ok()) throw Failure(std::string("the roofline: ") + file.status().message());
  const auto bytes = std::make_shared<std::string>(*std::move(file));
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
  // A Vulkan device may be a small GPU, whose buffers hold 128 MiB.
  const bool on_cuda = arguments.device.starts_with("cuda");
  const int64_t side = on_cuda ? 4096 : arguments.device == "cpu" ? 960 : 2048;
  return {BestRate(options, RooflineProbe::kMatMul, side),
          BestRate(options, RooflineProbe::kMemory, on_cuda ? 8192 : 4096)};
}

}  // namespace tiercel::cli
