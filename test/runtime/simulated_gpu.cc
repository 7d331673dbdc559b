#include "test/runtime/simulated_gpu.h"

#include <cstring>
#include <map>
#include <vector>

#include "dnn/core/dispatch.h"
#include "dnn/core/groups.h"
#include "dnn/reference/reference.h"
#include "lite/model/model.h"

namespace tiercel::test {
namespace {

class Memory {
 public:
  MemorySource source() { return {"GPU", this, Allocate, Free}; }

  // Runs `work` as the device would, with its memory legible.
  Status OnDevice(FunctionRef<Status()> work) {
    Scramble();
    Status status = work();
    Scramble();
    return status;
  }

  Status Copy(void* target, const void* source, size_t bytes) {
    return OnDevice([&] {
      if (bytes != 0) std::memcpy(target, source, bytes);
      return Status();
    });
  }

 private:
  static void* Allocate(void* context, size_t bytes) {
    void* block = SystemMemory().allocate(nullptr, bytes);
    static_cast<Memory*>(context)->blocks_[static_cast<uint8_t*>(block)] = bytes;
    return block;
  }
  static void Free(void* context, void* block, size_t bytes) {
    static_cast<Memory*>(context)->blocks_.erase(static_cast<uint8_t*>(block));
    SystemMemory().free(nullptr, block, bytes);
  }
  void Scramble() {
    for (const auto& [block, bytes] : blocks_) {
      for (size_t i = 0; i < bytes; ++i) block[i] ^= 0x5a;
    }
  }

  std::map<uint8_t*, size_t> blocks_;
};

class SimulatedStream final : public Stream {
 public:
  explicit SimulatedStream(Memory& device_memory) : memory(device_memory) {}
  Status Copy(void* target, const void* source, size_t bytes, CopyDirection /*to*/) override {
    return memory.Copy(target, source, bytes);
  }
  bool IsPageable(const void* /*host*/) const override { return true; }

  Memory& memory;
};

// Reference kernels in a chain; what passes between them lies in the workspace.
class ChainKernel final : public Kernel {
 public:
  Status Run(const RunArgs& args) override {
    return static_cast<SimulatedStream*>(args.stream)->memory.OnDevice([&]() -> Status {
      std::span<const void* const> rest = args.inputs;
      for (const Link& link : links) {
        std::vector<const void*> inputs(rest.begin(), rest.begin() + link.input_count);
        rest = rest.subspan(link.input_count);
        if (&link != &links.front()) inputs[0] = args.workspace;
        void* output = &link == &links.back() ? args.outputs[0] : args.workspace;
        TIERCEL_TRY(link.kernel->Run(
            {inputs, {&output, 1}, static_cast<std::byte*>(args.workspace) + passed_bytes}));
      }
      return {};
    });
  }

  struct Link {
    Kernel* kernel;
    int input_count;
  };
  std::vector<Link> links;
  size_t passed_bytes = 0;
};

Prepared PrepareChain(std::span<Problem> members) {
  Prepared prepared = members[0].NewKernel<ChainKernel>();
  if (prepared.kernel == nullptr) return prepared;
  auto& chain = *static_cast<ChainKernel*>(prepared.kernel);
  if (members.size() > 1) {
    chain.passed_bytes = RoundUp(members[0].output().dense_bytes(), kAlignment);
    members.back().RequireOutput(0, members.back().output().type);
  }
  for (Problem& member : members) {
    Prepared link = Dispatch(reference::Algorithms(), member).prepared;
    if (link.kernel == nullptr) return link;
    chain.links.push_back({link.kernel, member.input_count()});
    prepared.workspace_bytes =
        std::max(prepared.workspace_bytes, chain.passed_bytes + link.workspace_bytes);
  }
  return prepared;
}

Prepared PrepareMap(Problem& problem) { return PrepareChain({&problem, 1}); }

Prepared PrepareMatMul(Problem& problem) {
  const DType type = problem.ComputeType(0);
  problem.RequireInput(0, type);
  problem.RequireInput(1, type);
  problem.RequireOutput(0, type);
  if (!problem.op<MatMulOp>().epilogue.empty()) return Decline("an epilogue");
  return PrepareChain({&problem, 1});
}

constexpr Algorithm kAlgorithms[] = {{"simulated.map", MapOp::kId, PrepareMap},
                                     {"simulated.matmul", MatMulOp::kId, PrepareMatMul}};
constexpr GroupAlgorithm kGroups[] = {{"simulated.group", GroupKind::kRowsGemm, PrepareChain}};

class SimulatedGpu final : public Device {
 public:
  explicit SimulatedGpu(Allocator& host) : host_(host), allocator_(memory_.source()) {}

  const char* name() const override { return "cuda:0"; }
  bool is_host() const override { return false; }
  bool Supports(Precision /*precision*/) const override { return true; }
  std::span<const Algorithm> algorithms() const override { return kAlgorithms; }
  std::span<const GroupAlgorithm> group_algorithms() const override { return kGroups; }
  Allocator& memory() override { return allocator_; }
  Allocator* pinned_memory() override { return &pinned_; }
  Status Upload(void* target, const void* source, size_t bytes) override {
    return memory_.Copy(target, source, bytes);
  }
  Status Download(void* target, const void* source, size_t bytes) override {
    return memory_.Copy(target, source, bytes);
  }
  Result<Owned<Stream>> NewStream(void* /*borrowed*/) override {
    TIERCEL_ASSIGN(Owned<Stream> stream, MakeOwned<SimulatedStream>(host_, memory_));
    return stream;
  }

 private:
  Allocator& host_;
  Memory memory_;
  Allocator allocator_;
  Allocator pinned_;
};

}  // namespace

Result<Owned<Device>> OpenSimulatedGpu(const lite::DeviceId& /*id*/, int /*threads*/,
                                       Allocator& host) {
  TIERCEL_ASSIGN(Owned<Device> device, MakeOwned<SimulatedGpu>(host, host));
  return device;
}

Result<tiercel_model*> LoadSimulated(const std::string& bytes, Precision precision,
                                     std::span<const tiercel_operator* const> operators) {
  auto* copy = new std::string(bytes);
  const auto release = [](void* text) { delete static_cast<std::string*>(text); };
  lite::ExternalBytes external(std::as_bytes(std::span(*copy)), release, copy);
  lite::ModelOptions options;
  TIERCEL_ASSIGN(options.device, lite::DeviceId::Parse("cuda"));
  options.precision = precision;
  options.operators = operators;
  options.open_device = OpenSimulatedGpu;
  TIERCEL_ASSIGN(lite::Shared<lite::Model> model, lite::Model::Load(std::move(external), options));
  return reinterpret_cast<tiercel_model*>(model.Release());
}

}  // namespace tiercel::test
