#include "dnn/cuda/gemm/int8_mma.h"

#include <algorithm>
#include <optional>

#include "dnn/core/window.h"
#include "dnn/cuda/gemm/int8_mma.cuh"
#include "dnn/cuda/jit/launch.h"
#include "dnn/gpu/walk.h"

namespace tiercel::cuda::gemm {
namespace {

constexpr int kUnitBytes = 16;
// This kernel takes about 4 us for so many multiplications on an H100: as long as a Map of the
// accumulators.
constexpr double kManyMultiplies = 1 << 28;

// Describes the output and the epilogue's operands as matrices. False if one is none.
bool DescribeEpilogue(const Problem& problem, KernelBuilder& builder, Int8GemmParams& params) {
  const int inputs = problem.input_count();
  if (inputs > kMaxInputs) return false;
  TensorDesc all[kMaxInputs + 1];
  for (int i = 0; i <= inputs; ++i) {
    const TensorDesc& desc = i > kFirstEpilogueOperand ? problem.input(i - 1) : problem.output();
    const std::optional<TensorDesc> matrix =
        Reshaped(Broadcasted(desc, problem.output().shape), {params.rows, params.columns});
    if (!matrix) return false;
    all[i] = *matrix;
    params.row_strides[i] = matrix->strides[0];
    params.map.steps[i] = matrix->strides[1];
  }
  const Instruction sum = {.type = DType::kInt32};
  const ScalarProgram epilogue = *EpilogueOf(problem.op());
  builder.Type("Y", problem.output().type);
  builder.Program(epilogue.empty() ? ScalarProgram(&sum, 1) : epilogue, inputs - 1);
  builder.Inputs(std::span(all).subspan(1, inputs), kFirstEpilogueOperand);
  return builder.has_all_types();
}

}  // namespace

Prepared PrepareInt8Gemm(Problem& problem, const Planes& planes, int64_t padding) {
  if (!IsByte(problem.input(0).type)) return Decline("a type other than 8-bit integers");
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  if (problem.input(0).elements() == 0 || problem.input(1).elements() == 0)
    return Decline("an empty input");
  problem.RequireInput(0);
  const TensorDesc& y = problem.RequireOutput(0, problem.output().type);
  const int64_t columns = y.shape.back();
  const int64_t rows = y.elements() / columns;
  const int64_t k_size = int64_t{planes.channels} * planes.taps_y.count * planes.taps_x.count;
  if (problem.input(1).elements() / columns != k_size) return Decline("groups, or batched weights");
  if (std::max(columns, k_size) > kMaxSize) return Decline("K or N is above 2^28");
  if (kHopperFamily.Serves(problem.device<CudaDevice>().capability()) &&
      !EpilogueOf(problem.op())->empty() && problem.input(1).type == DType::kInt8 &&
      static_cast<double>(y.elements()) * static_cast<double>(k_size) > kManyMultiplies) {
    return Decline("the wgmma kernel and a Map are faster");
  }
  const LaunchConfig config = {.grid = {CeilDiv(rows, kTileRows) * CeilDiv(columns, kTileColumns)},
                               .block = {kBlockThreads},
                               .max_index = rows + kTileRows};
  if (const char* reason = WhyLaunchUnsupported(config, problem.device<CudaDevice>().limits()))
    return Decline(reason);

  Int8GemmParams params = {};
  params.planes = planes;
  params.channels = gpu::MakeExtent(planes.channels);
  params.line_taps = gpu::MakeExtent(planes.taps_x.count);
  params.rows = static_cast<int>(rows);
  params.columns = static_cast<int>(columns);
  params.k_size = static_cast<int>(RoundUp<int64_t>(k_size, kTileK));
  params.padding = static_cast<uint8_t>(padding);
  KernelBuilder builder;
  WidenConstantVectors(problem, kFirstEpilogueOperand);
  if (!DescribeEpilogue(problem, builder, params))
    return Decline("an epilogue with unsupported operands");
  builder.Constant("kWholeUnits", planes.channels % kUnitBytes == 0 ? 1 : 0);
  const auto sign = [&](int input) {
    return problem.input(input).type == DType::kInt8 ? 's' : 'u';
  };
  builder.Add("#define TIERCEL_OPERAND_TYPES \"%c8.%c8\"\n", sign(0), sign(1));

  const bool is_conv = IdOf(problem.op()) == ConvOp::kId;
  const size_t bytes = RoundUp<int64_t>(columns, kTileColumns) * params.k_size;
  const auto fill = [&](const tiercel::Constant& source, void* packed) {
    const auto* stored = static_cast<const uint8_t*>(source.data);
    auto* target = static_cast<uint8_t*>(packed);
    std::fill_n(target, bytes, 0);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t k = 0; k < k_size; ++k) {
        target[column * params.k_size + k] =
            stored[is_conv ? column * k_size + k : k * columns + column];
      }
    }
    return Status();
  };
  TIERCEL_ASSIGN(
      const void* weights,
      problem.Pack(1, {"padded rows of bytes", {columns, is_conv ? 1 : 0}}, bytes, fill));
  params.weights = static_cast<const uint8_t*>(weights);
  return Generate(problem, builder, "gemm/int8_mma.cuh", "int8_gemm", config.grid, params);
}

Prepared PrepareInt8MatMul(Problem& problem) {
  const int64_t k_size = problem.input(0).shape.back();
  if (k_size > kMaxSize) return Decline("K or N is above 2^28");
  return PrepareInt8Gemm(
      problem, {{1, 1, 1}, {1, 1, 1}, {1, 1, 0, 0}, {1, 1, 0, 0}, static_cast<int>(k_size)}, 0);
}

}  // namespace tiercel::cuda::gemm
