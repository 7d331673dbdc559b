#include <algorithm>

#include "dnn/vulkan/runtime/stream.h"
#include "dnn/vulkan/shader/shader.h"

namespace tiercel::vulkan {

class ShaderKernel final : public Kernel {
 public:
  static Prepared Make(std::initializer_list<Shader*> shaders, const PackWeights* pack) {
    for (Shader* shader : shaders) {
      shader->demands_.int64 = shader->Requires(spv::CapabilityInt64);
      if (const char* limit = BrokenLimit(shader->limits_, shader->demands_)) return Decline(limit);
      if (shader->group_work_ > shader->limits_.submission_work / shader->limits_.cores) {
        return Decline("so much work for one workgroup");
      }
    }
    const Problem& problem = (*shaders.begin())->problem();
    Prepared prepared;
    TIERCEL_ASSIGN(auto* kernel, problem.pool().New<ShaderKernel>());
    TIERCEL_ASSIGN(kernel->passes_, problem.pool().NewArray<Pass>(shaders.size()));
    Pass* pass = kernel->passes_.data();
    for (Shader* shader : shaders) {
      TIERCEL_ASSIGN(Vector<uint32_t> code, shader->Assemble(shader->threads()));
      TIERCEL_ASSIGN(const Pipeline* pipeline,
                     problem.device<VulkanDevice>().pipelines().Request(
                         std::move(code), shader->bindings_.size(), shader->subgroup_size_));
      *pass = {pipeline, shader->bindings_, shader->push_, shader->groups_, shader->work_};
      pass++->push.resize(shader->limits_.push_words);
      prepared.workspace_bytes = std::max(prepared.workspace_bytes, shader->workspace_bytes_);
    }
    if (pack != nullptr) {
      TIERCEL_ASSIGN(kernel->packed_, (*pack)());
    }
    prepared.kernel = kernel;
    prepared.suits_any_constants = pack == nullptr;
    return prepared;
  }

  Status Run(const RunArgs& args) override {
    auto& stream = static_cast<VulkanStream&>(*args.stream);
    for (Pass& pass : passes_) {
      InlineVector<Access, kMaxBindings> accesses;
      for (const Binding& binding : pass.bindings) {
        const auto* lowest =
            static_cast<const std::byte*>(AddressOf(binding, args)) - binding.before;
        TIERCEL_ASSIGN(const Place place, stream.context().memory().Find(lowest, binding.bytes));
        const uint64_t slack = place.offset % stream.limits().offset_alignment;
        pass.push[Shader::kFirstOffset + accesses.size()] =
            (slack + binding.before) / binding.element_bytes;
        accesses.push_back(
            {{place.buffer, place.offset - slack, RoundUp(slack + binding.bytes, 16)},
             binding.writes});
      }
      pass.push[Shader::kStep] = args.step;
      TIERCEL_ASSIGN(Recording * recording, stream.Current());
      TIERCEL_TRY(recording->Dispatch(*pass.pipeline, accesses, pass.push, pass.groups, pass.work));
    }
    return {};
  }

 private:
  struct Pass {
    const Pipeline* pipeline = nullptr;
    InlineVector<Binding, kMaxBindings> bindings;
    InlineVector<uint32_t, kMaxPushWords> push;
    int64_t groups = 0;
    int64_t work = 0;
  };

  const void* AddressOf(const Binding& binding, const RunArgs& args) const {
    switch (binding.source) {
      case Binding::Source::kInput:
        return args.inputs[binding.index];
      case Binding::Source::kOutput:
        return args.outputs[binding.index];
      case Binding::Source::kWorkspace:
        return args.workspace;
      case Binding::Source::kPacked:
        return packed_;
      default:
        return static_cast<VulkanStream*>(args.stream)->faults();
    }
  }

  std::span<Pass> passes_;
  const void* packed_ = nullptr;
};

Prepared MakeKernel(std::initializer_list<Shader*> shaders, const PackWeights* pack) {
  return ShaderKernel::Make(shaders, pack);
}

}  // namespace tiercel::vulkan
