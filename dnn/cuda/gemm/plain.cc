#include "dnn/cuda/gemm/plain.cuh"

#include "dnn/cuda/jit/launch.h"
#include "dnn/gpu/walk.h"

namespace tiercel::cuda::gemm {

// The last resort, for any type and shape. It declines an epilogue, which then runs as a Map.
Prepared PreparePlainMatMul(Problem& problem) {
  if (!problem.op<MatMulOp>().epilogue.empty()) return Decline("an epilogue");
  const TensorDesc& a = problem.input(0);
  const TensorDesc& b = problem.input(1);
  const TensorDesc& y = problem.RequireOutput(0, problem.output().type);
  const auto matrices = [](const TensorDesc& desc) {
    return gpu::Select(desc, (1u << (desc.rank() - 2)) - 1);
  };
  const Dims batches = matrices(y).shape;
  const MatMulParams params = {
      a.shape[a.rank() - 2],
      b.shape.back(),
      a.shape.back(),
      {a.strides[a.rank() - 2], a.strides.back()},
      {b.strides[b.rank() - 2], b.strides.back()},
      gpu::ShortestWalk(Broadcasted(matrices(a), batches), Broadcasted(matrices(b), batches))};
  KernelBuilder builder;
  builder.GemmTypes(problem.input(0).type, problem.input(1).type, problem.output().type);
  const int64_t tiles = CeilDiv(params.rows, kMatMulTile) * CeilDiv(params.columns, kMatMulTile);
  return Generate(problem, builder, "gemm/plain.cuh", "matmul", {tiles * params.batches.count},
                  params);
}

}  // namespace tiercel::cuda::gemm
