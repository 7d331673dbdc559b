#include "dnn/cuda/norm/registers.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "dnn/cuda/jit/launch.h"
#include "dnn/cuda/jit/rows.h"
#include "dnn/cuda/norm/registers.cuh"

namespace tiercel::cuda::norm {
namespace {

// With the scale and the bias, more would spill from the registers.
constexpr int kMaxThreadElements = 32;

int64_t WidthOf(const Problem& problem) {
  return ElementCount(std::span(problem.input(0).shape).subspan(problem.op<NormOp>().axis));
}

int64_t PackSizeOf(const Problem& problem) {
  return std::gcd(WidthOf(problem), static_cast<int64_t>(16 / SizeOf(problem.input(0).type)));
}

Prepared PrepareTiled(Problem& problem, const QuantizedResult& result) {
  // A row's threads depend on its width alone, so that a new number of rows needs no new kernel.
  const int64_t width = WidthOf(problem);
  const auto packs = static_cast<uint64_t>(width / PackSizeOf(problem));
  const auto row_threads = static_cast<int>(
      std::clamp<uint64_t>(std::bit_ceil(CeilDiv(packs, 4)),
                           std::min<uint64_t>(std::bit_ceil(packs), 4), kMaxNormThreads));
  // An H100 starts a block every 1.3 ns, which many small ones would have to wait for.
  const int64_t all_threads = problem.input(0).elements() / width * row_threads;
  const int64_t few_blocks = 2 * problem.device<CudaDevice>().limits().multiprocessors;
  int threads = std::max(row_threads, 128);
  while (threads < kMaxNormThreads && all_threads > threads * few_blocks) threads *= 2;
  return PrepareRowNormWith(problem, {row_threads, threads}, result);
}

Prepared PrepareGroup(std::span<Problem> members, bool keeps_floats) {
  std::optional<QuantizedResult> result = QuantizedResult::Match(members, NormOp::kId);
  if (!result) return Decline("a group of other operators");
  result->keeps_floats = keeps_floats;
  return PrepareTiled(members[0], *result);
}

}  // namespace

Prepared PrepareRowNormWith(Problem& problem, const NormTiling& tiling,
                            const QuantizedResult& result) {
  if (!AreServed(problem)) return Decline("an unsupported type");
  if (NeedsWideSquares(problem.op<NormOp>())) return Decline("a norm with no epsilon");
  const auto& op = problem.op<NormOp>();
  auto& device = problem.device<CudaDevice>();
  const int64_t width = WidthOf(problem);
  const int64_t rows = problem.input(0).elements() / width;
  const int64_t pack_size = PackSizeOf(problem);
  const int64_t packs = CeilDiv(width / pack_size, tiling.row_threads);
  if (packs * pack_size > kMaxThreadElements) return Decline("rows too long for the registers");
  const LaunchConfig config = {.grid = {CeilDiv(rows, tiling.threads / tiling.row_threads)},
                               .block = {tiling.threads}};
  if (const char* reason = WhyLaunchUnsupported(config, device.limits())) return Decline(reason);
  const DType type = problem.input(0).type;
  const NormParams params = {
      rows, RequireRows(problem, type, width, pack_size * static_cast<int64_t>(SizeOf(type))),
      static_cast<int>(width), op.epsilon, result.params};

  const int count = problem.input_count();
  bool constant_weights = true;
  for (int i = 1; i < count; ++i) {
    problem.RequireInput(i);
    constant_weights &= problem.IsConstant(i);
  }
  KernelBuilder builder;
  builder.Type("Input", problem.input(0).type);
  builder.Type("Scale", problem.input(count > 1 ? 1 : 0).type);
  builder.Type("Bias", problem.input(count - 1).type);
  builder.Type("Output", problem.RequireOutput(0, problem.output().type).type);
  result.Describe(builder);

  builder.Constant("kKeepsFloats", result.keeps_floats);
  builder.Constant("kRowThreads", tiling.row_threads);
  builder.Constant("kPacks", packs);
  builder.Constant("kPackSize", pack_size);
  builder.Constant("kCenter", op.center);
  builder.Constant("kHasScale", count > 1);
  builder.Constant("kHasBias", count > 2);
  builder.Constant("kConstantWeights", constant_weights);
  TIERCEL_ASSIGN(const Function* function,
                 builder.Compile(device, "norm/registers.cuh", "norm_rows"));
  Prepared prepared =
      problem.NewKernel<BoundKernel<NormParams>>(function, config, FirstInputs(count), params);
  prepared.suits_any_constants = true;
  return prepared;
}

Prepared PrepareRowNorm(Problem& problem) { return PrepareTiled(problem, {}); }
Prepared PrepareQuantizingNorm(std::span<Problem> members) { return PrepareGroup(members, false); }
Prepared PrepareNormWithQuantizedCopy(std::span<Problem> members) {
  return PrepareGroup(members, true);
}

}  // namespace tiercel::cuda::norm
