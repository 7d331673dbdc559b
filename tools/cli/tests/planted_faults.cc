// Faults for `tiercel diff` to find. The linker puts these functions in the place of the real ones.
//   FAULTY_NORM=NODE              recognize_norm gives that node's Norm a wrong epsilon
//   FAULTY_KERNEL=NAME            that kernel zeroes the last elements of its output,
//   FAULTY_FROM=N                 in the file's nodes from this one on

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "dnn/core/dispatch.h"
#include "graph/passes/rewriter.h"
#include "test/runtime/simulated_gpu.h"

#define DISPATCH "_ZN7tiercel8DispatchESt4spanIKNS_9AlgorithmELm18446744073709551615EERNS_7ProblemE"
#define OPEN_DEVICE "_ZN7tiercel4lite10OpenDeviceERKNS0_8DeviceIdEiRNS_9AllocatorE"
#define RECOGNIZE_NORM "_ZN7tiercel5graph13RecognizeNormERNS0_8RewriterERNS0_4NodeE"

namespace tiercel::test {

Choice RealDispatch(std::span<const Algorithm>, Problem&) asm("__real_" DISPATCH);
Choice FaultyDispatch(std::span<const Algorithm>, Problem&) asm("__wrap_" DISPATCH);
Result<Owned<Device>> RealOpen(const lite::DeviceId&, int, Allocator&) asm("__real_" OPEN_DEVICE);
Result<Owned<Device>> OpenEither(const lite::DeviceId&, int, Allocator&) asm("__wrap_" OPEN_DEVICE);
bool RealRecognizeNorm(graph::Rewriter&, graph::Node&) asm("__real_" RECOGNIZE_NORM);
bool FaultyRecognizeNorm(graph::Rewriter&, graph::Node&) asm("__wrap_" RECOGNIZE_NORM);

namespace {

std::string_view Setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

class LosesItsTail final : public Kernel {
 public:
  LosesItsTail(Kernel* kernel, int64_t elements) : kernel_(kernel), elements_(elements) {}

  Status Run(const RunArgs& args) override {
    TIERCEL_TRY(kernel_->Run(args));
    const int64_t lost = std::min<int64_t>(elements_, 8);
    if (args.step >= std::strtoul(Setting("FAULTY_FROM").data(), nullptr, 10))
      std::fill_n(static_cast<float*>(args.outputs[0]) + elements_ - lost, lost, 0.0F);
    return {};
  }

 private:
  Kernel* kernel_;
  int64_t elements_;
};

}  // namespace

Choice FaultyDispatch(std::span<const Algorithm> algorithms, Problem& problem) {
  Choice choice = RealDispatch(algorithms, problem);
  if (Kernel*& kernel = choice.prepared.kernel;
      kernel != nullptr && choice.algorithm == Setting("FAULTY_KERNEL"))
    kernel = problem.NewKernel<LosesItsTail>(kernel, problem.output().elements()).kernel;
  return choice;
}

Result<Owned<Device>> OpenEither(const lite::DeviceId& id, int threads, Allocator& host) {
  return (id.is_cpu() ? RealOpen : OpenSimulatedGpu)(id, threads, host);
}

bool FaultyRecognizeNorm(graph::Rewriter& r, graph::Node& node) {
  constexpr float kWrongEpsilon = 0.25F;
  const auto* norm = node.As<NormOp>();
  if (norm == nullptr || norm->epsilon == kWrongEpsilon ||
      std::ranges::count(node.sources, Setting("FAULTY_NORM")) == 0)
    return RealRecognizeNorm(r, node);
  return r.Replace(node, r.Add(NormOp{norm->axis, kWrongEpsilon, norm->center}, node.inputs()));
}

}  // namespace tiercel::test
