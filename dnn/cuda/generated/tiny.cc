#include <algorithm>

#include "dnn/core/window.h"
#include "dnn/cuda/generated/algorithms.h"
#include "dnn/cuda/generated/launch.h"
#include "dnn/cuda/generated/teams.h"
#include "dnn/cuda/generated/walk.h"

namespace tiercel::cuda::generated {
namespace {

// Past either of these, tensor cores make up for the microsecond that they take to start.
constexpr int64_t kMostProducts = 2 << 20;
constexpr int64_t kMostRows = 64;

// A factor as the output's elements see it, and its step along the depth.
struct Factor {
  Factor(TensorDesc whole, int depth_axis) : step(whole.strides[depth_axis]), desc(whole) {
    desc.shape[depth_axis] = 1;
  }

  int64_t step;
  TensorDesc desc;
};

Prepared PrepareDots(Problem& problem, const Factor& a, const Factor& b) {
  const TensorDesc& y = problem.output();
  const int64_t depth = problem.input(0).shape.back();
  const int inputs = problem.input_count();
  if (inputs > kMaxInputs) return Decline("so many operands");
  if (y.elements() > kMostRows * y.shape.back() ||
      y.elements() > kMostProducts / std::max<int64_t>(depth, 1)) {
    return Decline("so large a product");
  }
  WidenConstantVectors(problem, kFirstEpilogueOperand);
  TensorDesc all[kMaxInputs + 1] = {y};
  for (int i = 0; i < inputs; ++i) {
    all[i + 1] = Broadcasted(i == 0 ? a.desc : i == 1 ? b.desc : problem.input(i), y.shape);
  }
  const std::span<TensorDesc> descs(all, inputs + 1);
  CoalesceDims(descs);
  const DotParams params = {
      ChooseTeams(problem, y.elements(), depth, b.step, all[2].strides.back(), SizeOf(b.desc.type)),
      static_cast<int>(depth),
      {false, 0, {0, a.step, b.step}, MakeWalk<kMaxInputs + 1>(descs)}};
  if (depth > 2 * kLoadsInFlight * params.teams.lanes) return Decline("so deep a product");

  Text text;
  int64_t reach = 0;
  for (const Operand& input : problem.inputs()) reach = std::max(reach, Reach(input.desc));
  text.IndexType(reach);
  text.ProductTypes(a.desc.type, b.desc.type, y.type);
  const Instruction sum = {.type = AccumulatorType(a.desc.type)};
  const ScalarProgram epilogue = *EpilogueOf(problem.op());
  text.Program(epilogue.empty() ? ScalarProgram(&sum, 1) : epilogue, inputs - 1);
  text.Inputs(descs.subspan(1), kFirstEpilogueOperand);
  return Generate(problem, text, "dots", GridFor(y.elements() * params.teams.lanes), params);
}

}  // namespace

Prepared PrepareTinyMatMul(Problem& problem) {
  const TensorDesc& a = problem.input(0);
  const TensorDesc& b = problem.input(1);
  return PrepareDots(problem, {a, a.rank() - 1}, {b, b.rank() - 2});
}

Prepared PrepareTinyConv(Problem& problem) {
  const auto& op = problem.op<ConvOp>();
  const TensorDesc& x = problem.input(0);
  const TensorDesc& w = problem.input(1);
  const WindowGeometry window = ResolveWindow(op, x.shape, w.shape, problem.output().shape);
  const Dims ones(window.kernel.size(), 1);
  if (op.groups != 1 || window.kernel != ones || window.strides != ones ||
      window.input != window.output || window.pads_begin != Dims(ones.size(), 0)) {
    return Decline("a window");
  }
  // The filters, as a matrix of the depth by the output's channels.
  const TensorDesc matrix = {
      w.type, {w.shape.back(), w.shape[0]}, {w.strides.back(), w.strides[0]}};
  return PrepareDots(problem, {x, x.rank() - 1}, {matrix, 0});
}

}  // namespace tiercel::cuda::generated
