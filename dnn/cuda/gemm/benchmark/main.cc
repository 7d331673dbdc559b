// Checks and times the Hopper kernels on the layers that standard input lists:
//
//   benchmark [REACH [float32]] < layers.txt
//
// For each layer it runs the plan that the cost model chooses, and every plan whose estimate is
// within REACH times that one's (default 1), and prints a line for each: the layer, the plan, the
// estimated and the measured microseconds, and the count of wrong elements. The operands are
// float16 unless float32 is named.

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "dnn/cuda/conv/sm90_stem_launch.h"
#include "dnn/cuda/gemm/benchmark/blas.h"
#include "dnn/cuda/gemm/benchmark/fixture.h"
#include "dnn/cuda/gemm/sm90_cost_model.h"
#include "dnn/cuda/gemm/sm90_gemm_launch.h"

namespace tiercel::cuda::gemm {
namespace {

class LayerBenchmark {
 public:
  LayerBenchmark(CudaStream& stream, const Layer& layer)
      : stream_(stream),
        device_(stream.device()),
        machine_(MachineOf(device_.limits())),
        layer_(layer),
        fixture_(stream, layer) {}

  Status Run(double reach) {
    TIERCEL_TRY(fixture_.Initialize());
    if (!layer_.planar()) return RunGemm(reach);
    if (layer_.is_float()) return {};
    return conv::StemLaunch::WhyUnsupported(layer_.shape) == nullptr ? RunStem() : RunUnfolded();
  }
  bool all_right() const { return all_right_; }

 private:
  GemmPlan BestPlan(const GemmShape& shape) const {
    return MakePlan(shape, machine_, RankSchedules(shape, machine_)[0]).value_or(GemmPlan());
  }

  Status Upload(const PackedWeights& layout, FunctionRef<void(void*)> pack) {
    std::vector<char> packed(layout.bytes());
    pack(packed.data());
    if (layer_.is_float()) EncodeFloat32(layout, packed.data());
    return fixture_.UploadWeights(packed.data(), packed.size());
  }

  Status Report(const std::string& plan, double estimate, Fixture::Launcher launch) {
    // The name goes first, so that it is there to see if the kernel hangs or faults.
    std::printf("%-22s %-28s %8.2f ", layer_.name.c_str(), plan.c_str(), estimate);
    std::fflush(stdout);
    TIERCEL_ASSIGN(const Measurement measurement, fixture_.Measure(launch));
    std::printf("%8.2f %u\n", measurement.microseconds, measurement.wrong);
    all_right_ &= measurement.wrong == 0;
    return {};
  }

  Status RunGemm(double reach) {
    const GemmShape& shape = layer_.shape;
    if (const char* reason = WhyGemmUnsupported(shape)) {
      return Error(StatusCode::kUnsupported, "%s", reason);
    }
    const PackedWeights layout = GemmLaunch::WeightLayout(shape);
    TIERCEL_TRY(Upload(layout, [&](void* packed) {
      PackFilters(fixture_.weights(), shape.taps(), layout, packed);
    }));
    const auto estimate = [&](const GemmPlan& plan) {
      return EstimateMicroseconds(shape, machine_, plan, CostsFor(shape.type));
    };
    std::vector<GemmPlan> plans = {BestPlan(shape)};
    ForEachPlan(shape, machine_, [&](const GemmPlan& plan) {
      if (reach > 1 && estimate(plan) <= reach * estimate(plans[0]) &&
          NameOf(plan.schedule) != NameOf(plans[0].schedule)) {
        plans.push_back(plan);
      }
    });
    for (const GemmPlan& plan : plans) {
      GemmLaunch gemm(shape, plan, shape.channels, layer_.epilogue);
      TIERCEL_TRY(gemm.Load(device_));
      TIERCEL_TRY(
          Report(NameOf(plan.schedule).data(), estimate(plan),
                 [&](const GemmAddresses& addresses) { return gemm.Run(stream_, addresses); }));
    }
    if (!shape.is_pointwise() || layer_.is_float()) return {};
    TIERCEL_ASSIGN(const double rival, TimeCublasLt(stream_, shape, fixture_));
    std::printf("%-22s %-28s %8s %8.2f -\n", layer_.name.c_str(), "cuBLASLt", "-", rival);
    return {};
  }

  Status RunStem() {
    conv::StemLaunch stem(layer_.shape, layer_.image(), layer_.epilogue, machine_);
    TIERCEL_TRY(stem.Load(device_));
    TIERCEL_TRY(Upload(stem.weight_layout(),
                       [&](void* packed) { stem.PackWeights(fixture_.weights(), packed); }));
    return Report("stem", 0, [&](const GemmAddresses& at) { return stem.Run(stream_, at); });
  }

  Status RunUnfolded() {
    const GemmShape gemm_shape = conv::UnfoldLaunch::Gemm(layer_.shape);
    conv::UnfoldLaunch unfold(layer_.shape, layer_.image());
    GemmLaunch gemm(gemm_shape, BestPlan(gemm_shape), gemm_shape.channels, layer_.epilogue);
    TIERCEL_TRY(unfold.Load(device_));
    TIERCEL_TRY(gemm.Load(device_));
    const PackedWeights layout = GemmLaunch::WeightLayout(gemm_shape);
    TIERCEL_TRY(Upload(
        layout, [&](void* packed) { unfold.PackWeights(fixture_.weights(), layout, packed); }));
    Buffer matrix;
    TIERCEL_TRY(matrix.Reserve(device_.memory(), unfold.matrix_bytes()));
    return Report("unfolded", 0, [&](GemmAddresses addresses) -> Status {
      TIERCEL_TRY(unfold.Run(stream_, addresses.input, matrix.data()));
      addresses.input = matrix.data();
      return gemm.Run(stream_, addresses);
    });
  }

  CudaStream& stream_;
  CudaDevice& device_;
  Machine machine_;
  const Layer& layer_;
  Fixture fixture_;
  bool all_right_ = true;
};

Status RunAll(double reach, DType type) {
  Allocator host;
  TIERCEL_ASSIGN(const Settings settings, Settings::FromEnvironment());
  TIERCEL_ASSIGN(const DriverApi* driver, InstalledDriver());
  TIERCEL_ASSIGN(const Owned<CudaDevice> device, CudaDevice::Open(*driver, 0, settings, {}, host));
  const ContextScope scope(*driver, device->context());
  TIERCEL_ASSIGN(const Owned<Stream> stream, device->NewStream(nullptr));
  bool all_right = true;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.empty() || line[0] == '#') continue;
    TIERCEL_ASSIGN(const Layer layer, Layer::Parse(line, type));
    LayerBenchmark benchmark(static_cast<CudaStream&>(*stream), layer);
    TIERCEL_TRY(benchmark.Run(reach).In("layer %s", layer.name.c_str()));
    all_right &= benchmark.all_right();
  }
  return all_right ? Status() : Error(StatusCode::kInternal, "some results were wrong");
}

}  // namespace
}  // namespace tiercel::cuda::gemm

int main(int argc, char** argv) {
  const double reach = argc > 1 ? std::strtod(argv[1], nullptr) : 1;
  const bool is_float = argc > 2 && argv[2] == std::string("float32");
  const tiercel::Status status = tiercel::cuda::gemm::RunAll(
      reach, is_float ? tiercel::DType::kFloat32 : tiercel::DType::kFloat16);
  if (!status.ok()) std::fprintf(stderr, "\n%s\n", status.message());
  return status.ok() ? 0 : 1;
}
