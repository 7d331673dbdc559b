#include "dnn/reference/reference.h"

#include <type_traits>

#include "dnn/reference/kernels.h"

namespace tiercel::reference {
namespace {

using ComputeFunction = Status (*)(const Op& op, const Call& call);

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
    return compute_(op_, call_);
  }

 private:
  ComputeFunction compute_;
  Op op_;
  Call call_;
};

Result<std::span<Tensor>> Describe(Pool& pool, std::span<const Operand> operands) {
  TIERCEL_ASSIGN(const std::span<Tensor> tensors, pool.NewArray<Tensor>(operands.size()));
  for (size_t i = 0; i < operands.size(); ++i) {
    static_cast<TensorDesc&>(tensors[i]) = operands[i].desc;
    if (operands[i].host_values.empty()) continue;
    TIERCEL_ASSIGN(tensors[i].host_values, pool.Copy(operands[i].host_values));
  }
  return tensors;
}

Prepared Prepare(Problem& problem, ComputeFunction compute) {
  Call call;
  TIERCEL_ASSIGN(call.inputs, Describe(problem.pool(), problem.inputs()));
  TIERCEL_ASSIGN(call.outputs, Describe(problem.pool(), problem.outputs()));
  return problem.NewKernel<PlainKernel>(compute, problem.op(), call);
}

template <class Parameters>
constexpr Algorithm Entry(const char* name) {
  return {name, Parameters::kId, [](Problem& problem) {
            Prepared prepared = Prepare(problem, [](const Op& op, const Call& call) {
              return Compute(*std::get_if<Parameters>(&op), call);
            });
            if constexpr (std::is_same_v<Parameters, AttentionOp>) {
              prepared.workspace_bytes = problem.input(1).shape[1] * sizeof(double);
            }
            return prepared;
          }};
}

constexpr Algorithm kAlgorithms[] = {
    Entry<MapOp>("reference.map"),
    Entry<MatMulOp>("reference.matmul"),
    Entry<ConvOp>("reference.conv"),
    Entry<PoolOp>("reference.pool"),
    Entry<AttentionOp>("reference.attention"),
    Entry<ReduceOp>("reference.reduce"),
    Entry<SoftmaxOp>("reference.softmax"),
    Entry<NormOp>("reference.norm"),
    Entry<PadOp>("reference.pad"),
    Entry<GatherOp>("reference.gather"),
    Entry<IotaOp>("reference.iota"),
    Entry<NonZeroOp>("reference.nonzero"),
};

}  // namespace

std::span<const Algorithm> Algorithms() { return kAlgorithms; }

}  // namespace tiercel::reference
