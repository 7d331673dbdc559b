#include "dnn/cuda/gemm/library.h"

#include <algorithm>

#include "dnn/core/extended_epilogue.h"
#include "dnn/cuda/elementwise/map.h"

namespace tiercel::cuda::gemm {
namespace {

class GemmThenMap final : public Kernel {
 public:
  GemmThenMap(Kernel* matmul, Kernel* map) : matmul_(matmul), map_(map) {}

  Status Run(const RunArgs& args) override {
    TIERCEL_TRY(matmul_->Run(args));
    const void* inputs[kMaxProgramInputs] = {args.outputs[0]};
    std::ranges::copy(args.inputs.subspan(kFirstEpilogueOperand), inputs + 1);
    RunArgs following = args;
    following.inputs = {inputs, args.inputs.size() - 1};
    return map_->Run(following);
  }

 private:
  Kernel* matmul_;
  Kernel* map_;
};

}  // namespace

DType GemmType(const Problem& problem) {
  const DType a = problem.ComputeType(0);
  if (a != DType::kFloat32 && a != DType::kFloat64 && a != DType::kFloat16 &&
      a != DType::kBFloat16) {
    return DType::kUndefined;
  }
  return a == problem.ComputeType(1) ? a : DType::kFloat32;
}

Prepared PrepareThenMap(Problem& problem, Prepared (*prepare_bare)(Problem&)) {
  const ScalarProgram program = *EpilogueOf(problem.op());
  if (program.empty()) return Decline("no epilogue");
  const std::optional<ExtendedEpilogue> epilogue = MatchExtendedEpilogue(problem);
  if (!epilogue) return Decline("an unsupported epilogue");
  if (epilogue->scale != 1)
    return Decline("a scaled epilogue, whose unscaled accumulators could overflow the output");

  Op bare_op = problem.op();
  *EpilogueOf(bare_op) = {};
  Problem bare(problem.context(), bare_op, problem.precision(),
               problem.inputs().first(kFirstEpilogueOperand), problem.outputs());
  Prepared matmul = prepare_bare(bare);
  if (matmul.kernel == nullptr) return matmul;

  const Op map_op = MapOp{program};
  Operand operands[kMaxProgramInputs] = {problem.outputs()[0]};
  std::ranges::copy(problem.inputs().subspan(kFirstEpilogueOperand), operands + 1);
  Problem following(problem.context(), map_op, problem.precision(),
                    {operands, problem.inputs().size() - 1}, problem.outputs());
  Prepared map = elementwise::PrepareMap(following);
  if (map.kernel == nullptr) return map;
  // It may have asked for a constant in another type.
  std::ranges::copy(following.inputs().subspan(1),
                    problem.inputs().begin() + kFirstEpilogueOperand);
  Prepared both = problem.NewKernel<GemmThenMap>(matmul.kernel, map.kernel);
  both.workspace_bytes = matmul.workspace_bytes;
  return both;
}

}  // namespace tiercel::cuda::gemm
