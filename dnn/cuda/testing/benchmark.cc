// Times the kernels between the GEMMs on the steps of well-known models, in float16:
//
//   benchmark [PART_OF_A_NAME] [sweep]
//
// A figure is microseconds for each launch in a graph that repeats the kernel on the same operands.
// `sweep` also times other tilings, which is where the heuristics' constants come from.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <list>
#include <random>
#include <string>

#include "dnn/core/dispatch.h"
#include "dnn/core/shape_inference.h"
#include "dnn/cuda/attention/attention.h"
#include "dnn/cuda/attention/sm90_attention.h"
#include "dnn/cuda/conv/mobile_block.h"
#include "dnn/cuda/norm/registers.h"
#include "dnn/cuda/runtime/graph_replay.h"
#include "dnn/cuda/testing/cases.h"
#include "dnn/cuda/testing/selection.h"

namespace tiercel::cuda {
namespace {

constexpr Precision kPrecision = Precision::kFp16;
constexpr size_t kOperandBytes = size_t{64} << 20;

struct Variant {
  std::string name;
  std::function<Prepared(std::span<Problem>, std::string& name)> prepare;
};

check::Cases Workloads() {
  check::Cases cases;
  for (const int64_t batch : {1, 8, 32}) {
    for (const AttentionShape& shape : {AttentionShape{batch, 128, 128, 12, 12, 64, true},
                                        {batch, 128, 128, 12, 12, 32, true},
                                        {batch, 197, 197, 12, 12, 64},
                                        {batch, 384, 384, 12, 12, 64, true},
                                        {1, 1, 256 * batch, 9, 3, 64, true, true}}) {
      cases.push_back(AttentionCase(kPrecision, shape));
    }
    cases.push_back(NormCase(kPrecision, batch * 128, 384));
    cases.push_back(NormCase(kPrecision, batch * 128, 768));
    cases.push_back(NormCase(kPrecision, batch * 197, 768));
    cases.push_back({"pool " + std::to_string(batch),
                     kPrecision,
                     PoolOp{check::Sliding(2, 1), PoolKind::kMax, {3, 3}},
                     {check::Floats({batch, 112, 112, 64})}});
    cases.push_back(check::ConvCase(kPrecision, {batch, 56, 56, 144}, 144, 3, 1, 144));
    cases.push_back(check::ConvCase(kPrecision, {batch, 56, 56, 144}, 144, 5, 2, 144));
    for (const int64_t size : {56, 14, 7}) {
      const int64_t channels = 96 * 56 / size;
      cases.push_back(
          check::ConvCase(kPrecision, {batch, size, size, channels}, channels, 7, 1, channels));
    }
    // MobileNetV2: size, channels, expanded channels, outputs, stride.
    constexpr int64_t kBlocks[][5] = {
        {112, 32, 0, 16, 1},  {112, 16, 96, 24, 2},  {56, 24, 144, 24, 1},  {56, 24, 144, 32, 2},
        {28, 32, 192, 32, 1}, {28, 32, 192, 64, 2},  {14, 64, 384, 64, 1},  {14, 64, 384, 96, 1},
        {14, 96, 576, 96, 1}, {14, 96, 576, 160, 2}, {7, 160, 960, 160, 1}, {7, 160, 960, 320, 1}};
    for (const auto& [size, channels, expanded, outputs, stride] : kBlocks) {
      cases.push_back(
          BlockCase(kPrecision, {{batch, size, size, channels}, expanded, outputs, stride}));
    }
  }
  return cases;
}

std::vector<Variant> OtherTilings(const check::Case& one) {
  std::vector<Variant> variants;
  const auto add = [&](const Dims& name, auto prepare) {
    variants.push_back({DimsText(name).c_str(), prepare});
  };
  const uint16_t op = IdOf(one.steps[0].op());
  if (op == AttentionOp::kId) {
    for (const attention::AttentionTiling& t : {attention::AttentionTiling{1, 1, 4, 32},
                                                {1, 1, 8, 16},
                                                {1, 1, 8, 32},
                                                {1, 1, 4, 64},
                                                {2, 1, 4, 32},
                                                {2, 1, 2, 64},
                                                {4, 1, 2, 64},
                                                {4, 1, 1, 64},
                                                {8, 1, 1, 64},
                                                {2, 1, 4, 64}}) {
      add({t.row_warps, t.row_tiles, t.key_warps, t.warp_keys},
          [t](std::span<Problem> steps, std::string&) {
            return attention::PrepareMmaAttentionWith(steps[0], t);
          });
    }
  }
  if (op == AttentionOp::kId) {
    for (const attention::Sm90AttentionTiling& t :
         {attention::Sm90AttentionTiling{1, 128, 8}, {1, 128, 16}, {3, 128, 16}, {4, 64, 16}}) {
      add({t.groups, t.step_keys, t.warp_rows}, [t](std::span<Problem> steps, std::string&) {
        return attention::PrepareSm90AttentionWith(
            steps[0], t, steps[0].device<CudaDevice>().limits().multiprocessors);
      });
    }
  }
  if (op == NormOp::kId) {
    for (const norm::NormTiling& t : {norm::NormTiling{16, 128},
                                      {32, 32},
                                      {32, 64},
                                      {32, 256},
                                      {32, 512},
                                      {64, 128},
                                      {128, 128}}) {
      add({t.row_threads, t.threads}, [t](std::span<Problem> steps, std::string&) {
        return norm::PrepareRowNormWith(steps[0], t);
      });
    }
  }
  for (int place = 0; one.group && place < conv::kMaxBlockTilings; ++place) {
    add({}, [place](std::span<Problem> steps, std::string& name) {
      return conv::PrepareBlockWith(
          steps, [&](const conv::BlockWork& work) -> std::optional<conv::BlockTiling> {
            const conv::BlockTilings tilings = conv::BestBlockTilings(work);
            if (place >= tilings.size()) return std::nullopt;
            const conv::BlockTiling t = tilings[place];
            name = DimsText(Dims{t.row_pairs, t.warps_x, t.warps_y, t.channel_warps, t.chunk_groups,
                                 t.cluster})
                       .c_str();
            return t;
          });
    });
  }
  return variants;
}

class Bench {
 public:
  explicit Bench(CudaDevice& device) : device_(device), weights_(&device, host_), pool_(host_) {}

  Status Open() {
    TIERCEL_ASSIGN(stream_, device_.NewStream(nullptr));
    TIERCEL_TRY(stream_->Enter());
    // Pairs of small float16 values are small float32 values too, so all operands share these.
    std::mt19937 random;
    const size_t period = noise_.size() / 256;
    std::generate_n(noise_.begin(), period, [&] { return (random() & 0x87ff87ff) | 0x30003000; });
    for (size_t at = period; at < noise_.size(); at *= 2)
      std::memcpy(&noise_[at], noise_.data(), 4 * at);
    TIERCEL_TRY(memory_.Reserve(device_.memory(), 2 * kOperandBytes));
    return device_.Upload(memory_.data(), noise_.data(), kOperandBytes);
  }

  // Starts compiling. The first variant is what dispatch chooses.
  Status Add(const check::Case& one, bool sweep) {
    std::vector<Variant> variants = sweep ? OtherTilings(one) : std::vector<Variant>();
    variants.insert(variants.begin(),
                    {"\n" + one.name + ":", [&](std::span<Problem> steps, std::string&) {
                       return (one.group ? Dispatch(device_.group_algorithms(), *one.group, steps)
                                         : Dispatch(device_.algorithms(), steps[0]))
                           .prepared;
                     }});
    for (Variant& variant : variants) {
      std::list<std::vector<Operand>> operands;
      std::vector<Problem> steps;
      for (const check::Step& step : one.steps) {
        std::vector<Operand> inputs = steps.empty() ? std::vector<Operand>() : operands.back();
        for (const check::Spec& spec : step.inputs) inputs.push_back(Describe(spec));
        std::vector<ShapeInput> shapes;
        for (const Operand& input : inputs)
          shapes.push_back({DType::kFloat32, input.desc.shape, {}});
        TIERCEL_ASSIGN(const InferredOutputs outputs, InferOutputs(step.op(), shapes));
        const std::span kept(operands.emplace_back(inputs));
        steps.emplace_back(PrepareContext{&device_, &weights_, &pool_}, step.op(), kPrecision, kept,
                           operands.emplace_back(1, Describe(check::Floats(outputs[0].shape))));
      }
      Prepared prepared = variant.prepare(steps, variant.name);
      TIERCEL_TRY(std::move(prepared.failure));
      kernels_.emplace_back(variant.name, prepared.kernel);
    }
    return {};
  }

  Status Report() {
    TIERCEL_TRY(device_.FinishPreparing());
    for (const auto& [name, kernel] : kernels_) {
      double microseconds = NAN;
      if (kernel != nullptr) {
        TIERCEL_ASSIGN(microseconds, Time(*kernel));
      }
      std::printf("%s %.2f  ", name.c_str(), microseconds);
    }
    std::puts("");
    return {};
  }

 private:
  Operand Describe(const check::Spec& spec) const {
    Operand operand;
    const bool lowered = spec.storage == DType::kUndefined;
    operand.desc = TensorDesc::Dense(lowered ? DType::kFloat16 : spec.storage, spec.shape);
    if (!spec.strides.empty()) operand.desc.strides = spec.strides;
    if (spec.constant) operand.constant = {noise_.data(), DType::kFloat16, operand.desc.elements()};
    return operand;
  }

  Result<double> Time(Kernel& kernel) {
    constexpr int kLaunches = 50;
    // A merged projection's slices start this far apart, when it has 12 heads of 64.
    std::vector<const void*> inputs;
    for (int i = 0; i < 16; ++i) inputs.push_back(memory_.data() + i * 1536);
    void* const outputs[] = {memory_.data() + kOperandBytes};
    auto& stream = static_cast<CudaStream&>(*stream_);
    ExecutableGraph graph;
    const bool recorded = graph.Record(stream, [&]() -> Status {
      for (int i = 0; i < kLaunches; ++i)
        TIERCEL_TRY(kernel.Run({inputs, outputs, nullptr, &stream}));
      return {};
    });
    if (!recorded) return Error(StatusCode::kDevice, "a kernel could not be recorded");
    std::chrono::duration<double, std::micro> best = std::chrono::hours(1);
    for (int round = 0; round < 3; ++round) {
      const auto start = std::chrono::steady_clock::now();
      TIERCEL_TRY(graph.Launch(stream));
      TIERCEL_TRY(stream.Synchronize());
      best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    return best.count() / kLaunches;
  }

  CudaDevice& device_;
  Allocator host_;
  Owned<Stream> stream_;
  Buffer memory_;
  std::vector<uint32_t> noise_ = std::vector<uint32_t>(kOperandBytes / 4);
  WeightCache weights_;
  BumpAllocator pool_;
  std::vector<std::pair<std::string, Kernel*>> kernels_;
};

Status Run(const std::string& filter, bool sweep) {
  Allocator host;
  TIERCEL_ASSIGN(const Settings settings, Settings::FromEnvironment());
  TIERCEL_ASSIGN(const DriverApi* driver, InstalledDriver());
  const Selection selection = {"attention.wgmma", "attention.mma",  "attention.simt", "block.*",
                               "conv.depthwise*", "norm.registers", "pool.planes"};
  TIERCEL_ASSIGN(Owned<CudaDevice> device,
                 CudaDevice::Open(*driver, 0, settings, selection.list(), host));
  const check::Cases cases = Workloads();
  Bench bench(*device);
  TIERCEL_TRY(bench.Open());
  for (const check::Case& one : cases) {
    if (one.name.find(filter) != std::string::npos) TIERCEL_TRY(bench.Add(one, sweep));
  }
  return bench.Report();
}

}  // namespace
}  // namespace tiercel::cuda

int main(int argc, char** argv) {
  const tiercel::Status status = tiercel::cuda::Run(argc > 1 ? argv[1] : "", argc > 2);
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
