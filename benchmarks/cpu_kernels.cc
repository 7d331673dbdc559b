// Times typical layers, and gives each one's share of the processor's measured peak.
//
//   benchmark [THREADS [FILTER [bf16]]]
//
// Weights come from memory, as in a model, while activations stay in the caches. A share counts the
// arithmetic of the plain definition against the float32 peak, so Winograd, bf16 and int8 can
// exceed 100%. It is that of the fastest run, as the peak is.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <list>
#include <string>
#include <vector>

#include "dnn/core/groups.h"
#include "dnn/cpu/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/testing/blocked_cases.h"
#include "dnn/cpu/testing/prepared_case.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::cpu {
namespace {

using check::ConvCase;
using check::Floats;

constexpr Precision kFp32 = Precision::kFp32;

template <class Function>
double Seconds(Function function) {
  const auto start = std::chrono::steady_clock::now();
  function();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

constexpr int kChains = 12;
constexpr int kRounds = 500'000;

template <int kLanes>
[[gnu::always_inline]] inline void MultiplyAdds() {
  using Vector [[gnu::vector_size(4 * kLanes)]] = float;
  volatile float opaque = 0.5f;
  const Vector factor = Vector{} + opaque;
  Vector sums[kChains];
#pragma GCC unroll 12
  for (Vector& sum : sums) sum = Vector{} + opaque;
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
#pragma GCC unroll 12
  for (const Vector& sum : sums) [[maybe_unused]]
    volatile Vector kept = sum;
}
void MultiplyAdds4() { MultiplyAdds<4>(); }
#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void MultiplyAdds8() { MultiplyAdds<8>(); }
[[gnu::target("avx512f")]] void MultiplyAdds16() { MultiplyAdds<16>(); }
constexpr void (*kLoopsByLanes[])() = {MultiplyAdds4, MultiplyAdds8, MultiplyAdds16};
#else
constexpr void (*kLoopsByLanes[])() = {MultiplyAdds4};
#endif

// In operations a second, on registers alone.
double MeasurePeak(int lanes, int threads) {
  const auto loop = kLoopsByLanes[lanes / 8];
  double best = 1;
  for (int i = 0; i < 30; ++i) {
    best = std::min(best,
                    Seconds([&] { ParallelFor(threads, threads, [&](int64_t, int) { loop(); }); }));
  }
  return 2.0 * kChains * kRounds * lanes * threads / best;
}

check::Case InvertedResidual(int64_t size, int64_t channels, int64_t filters, int64_t stride) {
  constexpr check::Fused kRelu6 = {.bias = true, .activation = Activation::kClamp, .high = 6};
  const int64_t wide = 6 * channels;
  std::vector<check::Step> steps = {
      ConvCase(kFp32, {1, size, size, channels}, wide, 1, 1, 1, kRelu6).steps[0],
      ConvCase(kFp32, {1, size, size, wide}, wide, 3, stride, wide, kRelu6).steps[0],
      ConvCase(kFp32, {1, size / stride, size / stride, wide}, filters, 1, 1, 1, {.bias = true})
          .steps[0]};
  for (const int member : {1, 2}) steps[member].inputs.erase(steps[member].inputs.begin());
  return {"inverted residual " + std::to_string(size) + "x" + std::to_string(channels), kFp32,
          GroupKind::kInvertedResidual, steps};
}

check::Cases Layers() {
  constexpr check::Fused kRelu = {.bias = true, .activation = Activation::kClamp};
  check::Cases cases;
  // M, K, N.
  for (const Dims& size : {Dims{128, 768, 2304},
                           {128, 768, 768},
                           {128, 3072, 768},
                           {197, 768, 3072},
                           {197, 3072, 768},
                           {128, 384, 1536},
                           {128, 1536, 384},
                           {1, 2048, 1000}}) {
    cases.push_back(check::MatMulCase(kFp32, Floats({size[0], size[1]}),
                                      Floats({size[1], size[2]}).Constant(), {.bias = true}));
  }
  // Image size, channels, filters, kernel size, stride, groups.
  for (const Dims& conv : {Dims{224, 3, 64, 7, 2, 1},
                           {224, 3, 32, 3, 2, 1},
                           {56, 64, 256, 1, 1, 1},
                           {56, 256, 64, 1, 1, 1},
                           {28, 512, 128, 1, 1, 1},
                           {14, 256, 1024, 1, 1, 1},
                           {14, 1024, 256, 1, 1, 1},
                           {7, 512, 2048, 1, 1, 1},
                           {7, 2048, 512, 1, 1, 1},
                           {56, 64, 64, 3, 1, 1},
                           {28, 128, 128, 3, 1, 1},
                           {14, 256, 256, 3, 1, 1},
                           {7, 512, 512, 3, 1, 1},
                           {56, 128, 128, 3, 2, 1},
                           {14, 512, 512, 3, 2, 1},
                           {56, 144, 144, 3, 1, 144},
                           {14, 576, 576, 3, 1, 576},
                           {28, 256, 256, 3, 1, 32}}) {
    cases.push_back(
        ConvCase(kFp32, {1, conv[0], conv[0], conv[1]}, conv[2], conv[3], conv[4], conv[5], kRelu));
  }
  cases.push_back(InvertedResidual(112, 16, 24, 2));
  cases.push_back(InvertedResidual(56, 24, 24, 1));
  cases.push_back(InvertedResidual(28, 32, 32, 1));
  for (const Dims& heads : {Dims{1, 197, 12, 64}, {1, 128, 12, 32}}) {
    cases.emplace_back(std::string("attention ") + DimsText(heads).c_str(), kFp32,
                       AttentionOp{0.125f}, std::vector(3, Floats(heads)));
  }
  for (const Dims& size :
       {Dims{128, 768, 2304}, {128, 3072, 768}, {3136, 64, 256}, {1, 768, 3072}}) {
    cases.emplace_back(std::string("int8 ") + DimsText(size).c_str(), kFp32, MatMulOp(),
                       std::vector{check::Typed(DType::kUint8, {size[0], size[1]}),
                                   check::Typed(DType::kInt8, {size[1], size[2]}).Constant()});
  }
  return cases;
}

double Operations(const check::Sample& sample) {
  double sum = 0;
  for (size_t i = 0; i < sample.members().size(); ++i) {
    const uint16_t id = IdOf(sample.source().steps[i].op());
    const TensorDesc& second = sample.members()[i].inputs[1].operand.desc;
    const int64_t terms = id == ConvOp::kId     ? second.elements() / second.shape[0]
                          : id == MatMulOp::kId ? second.shape[0]
                                                : 2 * second.shape[1];
    sum += 2.0 * static_cast<double>(terms * sample.members()[i].outputs[0].desc.elements());
  }
  return sum;
}

Status Report(Device& device, const check::Case& layer, double peak) {
  TIERCEL_ASSIGN(const check::Sample sample, check::Sample::Make(layer));
  // Large weights get enough copies to flush each other out of the last cache.
  const auto weight_bytes = static_cast<int64_t>(sample.members()[0].inputs[1].file.size());
  const int64_t count = weight_bytes < (512 << 10) ? 1 : CeilDiv<int64_t>(64 << 20, weight_bytes);
  std::list<PreparedCase> copies;
  for (int64_t i = 0; i < count; ++i) copies.emplace_back(device, sample);
  const Choice& choice = copies.front().choice();
  if (choice.prepared.kernel == nullptr) {
    std::printf("%-64.64s declined\n", layer.name.c_str());
    return {};
  }
  std::vector<double> times;
  while (times.size() < 60) {
    for (PreparedCase& copy : copies) {
      Status status;
      times.push_back(Seconds([&] { status = copy.RunOn(copies.front()); }));
      TIERCEL_TRY(std::move(status));
    }
  }
  std::ranges::sort(times);
  const double median = times[times.size() / 2];
  std::printf("%-64.64s %-24s %7.3f ms, least %7.3f %4.0f%%\n", layer.name.c_str(),
              choice.algorithm, median * 1e3, times[0] * 1e3,
              100 * Operations(sample) / times[0] / peak);
  return {};
}

Status Benchmark(int threads, const std::string& filter, Precision precision) {
  Allocator host;
  TIERCEL_ASSIGN(const Owned<Device> device, OpenDevice(host, threads));
  const CpuDevice& cpu = static_cast<CpuDevice&>(*device);
  const double peak = MeasurePeak(cpu.simd().lanes, cpu.threads());
  std::printf("peak: %.0f GFLOP/s on %d threads, with %d lanes\n", peak / 1e9, cpu.threads(),
              cpu.simd().lanes);
  for (const check::Case& layer : WithLoweredOperands(Layers(), precision)) {
    if (layer.name.find(filter) != std::string::npos) TIERCEL_TRY(Report(*device, layer, peak));
  }
  return {};
}

}  // namespace
}  // namespace tiercel::cpu

int main(int argc, char** argv) {
  using tiercel::Precision;
  const bool lowered = argc > 3 && std::string(argv[3]) == "bf16";
  const tiercel::Status status =
      tiercel::cpu::Benchmark(argc > 1 ? std::stoi(argv[1]) : 0, argc > 2 ? argv[2] : "",
                              lowered ? Precision::kBf16 : Precision::kFp32);
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message());
  return status.ok() ? 0 : 1;
}
