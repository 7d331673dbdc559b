#include "dnn/cuda/gemm/tiny.h"

#include <algorithm>

#include "dnn/cuda/gemm/tiny.cuh"
#include "dnn/cuda/jit/launch.h"
#include "dnn/cuda/jit/rows.h"
#include "dnn/gpu/walk.h"

namespace tiercel::cuda::gemm {
namespace {

// Past either of these, tensor cores make up for the microsecond that they take to start.
constexpr int64_t kMostMultiplies = 2 << 20;
constexpr int64_t kMostRows = 64;

}  // namespace

Prepared PrepareTinyGemm(Problem& problem, const TinyOperand& a, const TinyOperand& b) {
  const TensorDesc& y = problem.RequireOutput(0, problem.output().type);
  const int64_t k_size = problem.input(0).shape.back();
  const int inputs = problem.input_count();
  if (inputs > kMaxInputs) return Decline("more than 8 operands");
  if (y.elements() > kMostRows * y.shape.back() ||
      y.elements() > kMostMultiplies / std::max<int64_t>(k_size, 1)) {
    return Decline("a GEMM too large for the tiny kernel");
  }
  WidenConstantVectors(problem, kFirstEpilogueOperand);
  TensorDesc all[kMaxInputs + 1] = {y};
  for (int i = 0; i < inputs; ++i) {
    all[i + 1] = Broadcasted(i == 0 ? a.desc : i == 1 ? b.desc : problem.input(i), y.shape);
  }
  const std::span<TensorDesc> descs(all, inputs + 1);
  CoalesceDims(descs);
  const TinyGemmParams params = {
      ChooseThreadGroups(problem, y.elements(), k_size, b.step, all[2].strides.back(),
                         SizeOf(b.desc.type)),
      static_cast<int>(k_size),
      {false, 0, {0, a.step, b.step}, gpu::MakeWalk<kMaxInputs + 1>(descs)}};
  if (k_size > 2 * kLoadsInFlight * params.thread_groups.lanes)
    return Decline("K is too large for the tiny kernel");

  KernelBuilder builder;
  int64_t reach = 0;
  for (const Operand& input : problem.inputs()) reach = std::max(reach, gpu::Reach(input.desc));
  builder.IndexType(reach);
  builder.GemmTypes(a.desc.type, b.desc.type, y.type);
  const Instruction sum = {.type = AccumulatorType(a.desc.type)};
  const ScalarProgram epilogue = *EpilogueOf(problem.op());
  builder.Program(epilogue.empty() ? ScalarProgram(&sum, 1) : epilogue, inputs - 1);
  builder.Inputs(descs.subspan(1), kFirstEpilogueOperand);
  return Generate(problem, builder, "gemm/tiny.cuh", "dots",
                  GridFor(y.elements() * params.thread_groups.lanes), params);
}

Prepared PrepareTinyMatMul(Problem& problem) {
  const TensorDesc& a = problem.input(0);
  const TensorDesc& b = problem.input(1);
  return PrepareTinyGemm(problem, {a, a.rank() - 1}, {b, b.rank() - 2});
}

}  // namespace tiercel::cuda::gemm
