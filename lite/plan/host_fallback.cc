#include "lite/plan/host_fallback.h"

#include "lite/model/footprint.h"

namespace tiercel::lite {
namespace {

// An operand's copy on the host.
struct Mirror {
  std::byte* data = nullptr;  // Null if the kernel does not use the operand.
  Footprint footprint;
  // An output with gaps is fetched too, or sending it back would overwrite what lies between.
  bool fetch = false;
};

class HostKernel final : public Kernel {
 public:
  HostKernel(Kernel* kernel, std::span<Mirror> mirrors, std::span<void*> pointers, void* workspace)
      : kernel_(kernel), mirrors_(mirrors), pointers_(pointers), workspace_(workspace) {}

  Status Run(const RunArgs& args) override {
    const size_t inputs = args.inputs.size();
    for (size_t i = 0; i < mirrors_.size(); ++i) {
      const Mirror& mirror = mirrors_[i];
      if (!mirror.fetch) continue;
      const void* first = i < inputs ? args.inputs[i] : args.outputs[i - inputs];
      TIERCEL_TRY(args.stream->Copy(mirror.data, mirror.footprint.Begin(first),
                                    mirror.footprint.bytes, CopyDirection::kToHost));
    }
    TIERCEL_TRY(args.stream->Synchronize());
    TIERCEL_TRY(kernel_->Run({.inputs = {pointers_.data(), inputs},
                              .outputs = pointers_.subspan(inputs),
                              .workspace = workspace_,
                              .step = args.step,
                              .serial = args.serial}));
    for (size_t i = inputs; i < mirrors_.size(); ++i) {
      const Mirror& mirror = mirrors_[i];
      TIERCEL_TRY(args.stream->Copy(mirror.footprint.Begin(args.outputs[i - inputs]), mirror.data,
                                    mirror.footprint.bytes, CopyDirection::kToDevice));
    }
    return {};
  }

 private:
  Kernel* kernel_;
  std::span<Mirror> mirrors_;
  std::span<void*> pointers_;
  void* workspace_;
};

}  // namespace

Prepared RunThroughHost(const Prepared& on_host, const Problem& problem) {
  BumpAllocator& pool = problem.pool();
  const size_t inputs = problem.inputs().size();
  const size_t count = inputs + problem.outputs().size();
  TIERCEL_ASSIGN(const std::span<Mirror> mirrors, pool.NewArray<Mirror>(count));
  TIERCEL_ASSIGN(const std::span<void*> pointers, pool.NewArray<void*>(count));
  for (size_t i = 0; i < count; ++i) {
    const Operand& operand = i < inputs ? problem.inputs()[i] : problem.outputs()[i - inputs];
    if (operand.unused) continue;
    const Footprint footprint = FootprintOf(operand.desc);
    TIERCEL_ASSIGN(void* data, pool.Allocate(footprint.bytes));
    const bool fetch = i < inputs || !operand.desc.IsDense() || OperandsOf(problem.op()).in_place;
    mirrors[i] = {static_cast<std::byte*>(data), footprint, fetch};
    pointers[i] = mirrors[i].data + footprint.before;
  }
  TIERCEL_ASSIGN(void* workspace, pool.Allocate(on_host.workspace_bytes));
  return problem.NewKernel<HostKernel>(on_host.kernel, mirrors, pointers, workspace);
}

}  // namespace tiercel::lite
