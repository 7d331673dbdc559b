#include "dnn/reference/reference.h"

#include <algorithm>

#include "dnn/reference/kernels.h"
#include "dnn/selection/selection.h"

namespace tiercel::reference {
namespace {

using ComputeFunction = Status (*)(const Op& op, const Call& call);
using WorkspaceFunction = size_t (*)(const Op& op, const Call& call);

class PlainKernel final : public Kernel {
 public:
  PlainKernel(ComputeFunction compute, const Op& op, const Call& call)
      : compute_(compute), op_(op), call_(call) {}

  Status Run(const RunArgs& args) override {
    for (size_t i = 0; i < args.inputs.size(); ++i) {
      call_.inputs[i].data = const_cast<void*>(args.inputs[i]);
    }
    for (size_t i = 0; i < args.outputs.size(); ++i) call_.outputs[i].data = args.outputs[i];
    call_.workspace = args.workspace;
    call_.serial = args.serial;
    return compute_(op_, call_);
  }

 private:
  ComputeFunction compute_;
  Op op_;
  Call call_;
};

Result<std::span<Tensor>> Describe(BumpAllocator& pool, std::span<const Operand> operands) {
  TIERCEL_ASSIGN(const std::span<Tensor> tensors, pool.NewArray<Tensor>(operands.size()));
  for (size_t i = 0; i < operands.size(); ++i) {
    static_cast<TensorDesc&>(tensors[i]) = operands[i].desc;
    if (operands[i].host_values.empty()) continue;
    TIERCEL_ASSIGN(tensors[i].host_values, pool.Copy(operands[i].host_values));
  }
  return tensors;
}

Prepared Prepare(Problem& problem, ComputeFunction compute, WorkspaceFunction workspace) {
  Call call;
  TIERCEL_ASSIGN(call.inputs, Describe(problem.pool(), problem.inputs()));
  TIERCEL_ASSIGN(call.outputs, Describe(problem.pool(), problem.outputs()));
  Prepared prepared = problem.NewKernel<PlainKernel>(compute, problem.op(), call);
  prepared.workspace_bytes = workspace(problem.op(), call);
  return prepared;
}

template <class Parameters>
Status ComputeAs(const Op& op, const Call& call) {
  return Compute(*std::get_if<Parameters>(&op), call);
}

template <class Parameters>
size_t WorkspaceAs(const Op& op, const Call& call) {
  if constexpr (requires(const Parameters& parameters) { WorkspaceBytes(parameters, call); }) {
    return WorkspaceBytes(*std::get_if<Parameters>(&op), call);
  }
  return 0;
}

template <class Parameters>
constexpr Algorithm Entry(const char* name) {
  return {name, Parameters::kId, [](Problem& problem) {
            return Prepare(problem, ComputeAs<Parameters>, WorkspaceAs<Parameters>);
          }};
}

#define TIERCEL_REFERENCE_ENTRY(op, name) Entry<op>("reference." name),
constexpr Algorithm kAlgorithms[] = {TIERCEL_REFERENCE_KERNELS(TIERCEL_REFERENCE_ENTRY)};
#undef TIERCEL_REFERENCE_ENTRY

}  // namespace

std::span<const Algorithm> Algorithms() { return Selected<kAlgorithms>(); }

bool IsLeftOut(uint16_t op_id) {
  // Naming kAlgorithms here would keep every kernel in the build.
#define TIERCEL_REFERENCE_ID(op, name) op::kId,
  constexpr uint16_t kIds[] = {TIERCEL_REFERENCE_KERNELS(TIERCEL_REFERENCE_ID)};
#undef TIERCEL_REFERENCE_ID
  return std::ranges::count(kIds, op_id) >
         std::ranges::count(Algorithms(), op_id, &Algorithm::op_id);
}

}  // namespace tiercel::reference
