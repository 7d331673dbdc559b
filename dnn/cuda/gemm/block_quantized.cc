#include <algorithm>

#include "dnn/core/dispatch.h"
#include "dnn/cuda/gemm/block_packing.h"
#include "dnn/cuda/gemm/few_rows_step.h"

namespace tiercel::cuda::gemm {
namespace {

// Each four read the weights again, so for more it pays to expand them for the tensor cores.
constexpr int64_t kMostRows = 16;
constexpr int kRowsAtOnce = 4;
// On tensor cores each 32 rows widen the weights again.
constexpr int64_t kMostMmaRows = 128;

PackedBlocks LayoutOf(const Problem& problem) {
  return gemm::LayoutOf(problem.op<BlockMatMulOp>(), problem.input(1));
}

// The workspace holds the matrix, and then the GEMM's own.
struct ExpandedKernel final : Kernel {
  Status Run(const RunArgs& args) override {
    TIERCEL_TRY(
        CudaStream::Of(args).Launch(*expand, config, weights, args.workspace, layout, k_size));
    InlineVector<const void*, kMaxProgramInputs + 1> inputs(args.inputs);
    inputs[1] = args.workspace;
    RunArgs rest = args;
    rest.inputs = inputs;
    rest.workspace = static_cast<std::byte*>(args.workspace) + matrix_bytes;
    return matmul->Run(rest);
  }

  const Function* expand = nullptr;
  LaunchConfig config;
  const void* weights = nullptr;
  PackedBlocks layout = {};
  int k_size = 0;
  size_t matrix_bytes = 0;
  Kernel* matmul = nullptr;
};

}  // namespace

// Takes a BlockMatMul of few rows, or a kRowsGemm group that ends in one.
Prepared PrepareFewRowsByBlocks(std::span<Problem> members) {
  if (IdOf(members.back().op()) != BlockMatMulOp::kId)
    return Decline("a group that ends with another operator");
  FewRowsStep step(members);
  if (step.rows > kMostRows) return Decline("more than 16 rows");
  const int64_t units = CeilDiv(step.k_size, kUnitCodes);
  const int64_t thread_groups =
      std::clamp<int64_t>(CeilDiv(units, kColumnLanes * kHeldUnits), 1, 4);
  const int threads = static_cast<int>(thread_groups) * kBlockColumns * kColumnLanes;
  if (const char* reason = step.Bind(threads)) return Decline(reason);
  const int rows = step.rows == 1 ? 1 : kRowsAtOnce;
  const LaunchConfig config = {
      .grid = {CeilDiv(step.columns, kBlockColumns), CeilDiv(step.rows, rows)},
      .block = {threads},
      .static_shared_bytes = kStaticSharedBytes,
      .dynamic_shared_bytes = 4 * std::min<int64_t>(rows, step.rows) * units * kUnitPitch};
  auto& device = step.matmul.device<CudaDevice>();
  if (const char* reason = WhyLaunchUnsupported(config, device.limits())) return Decline(reason);
  KernelBuilder builder;
  builder.Constant("kRows", rows);
  DescribeUnits(LayoutOf(step.matmul), builder);
  step.Describe(builder);
  TIERCEL_ASSIGN(const Function* function,
                 builder.Compile(device, "gemm/block_quantized_rows.cuh", "block_rows"));
  TIERCEL_ASSIGN(const void* weights, PackBlocks(step.matmul, 1, LayoutOf(step.matmul)));
  return step.NewKernel(function, config, weights);
}

// Takes the same of up to 4 rows in 16 bits.
Prepared PrepareBlockDots(std::span<Problem> members) {
  if (IdOf(members.back().op()) != BlockMatMulOp::kId)
    return Decline("a group that ends with another operator");
  FewRowsStep step(members);
  const DType type = step.matmul.ComputeType(0);
  if (!IsHalfWidth(type)) return Decline("float32");
  if (step.rows > kRowsAtOnce) return Decline("more than 4 rows");
  const auto& op = step.matmul.op<BlockMatMulOp>();
  if (step.k_size % kShareCodes != 0 || op.block % kShareCodes != 0)
    return Decline("K or the block is not a multiple of 32");
  if (type == DType::kBFloat16 && op.bits == 8) return Decline("codes too long for bfloat16");
  // One thread finishes each element, so there are at least four warps.
  const int64_t warps = CeilDiv(step.k_size, 4 * kShareCodes * HeldShares(op.bits));
  const int threads = kWarpSize * static_cast<int>(std::clamp<int64_t>(warps, 4, 16));
  if (const char* reason = step.Bind(threads)) return Decline(reason);
  const LaunchConfig config = {
      .grid = {CeilDiv(step.columns, kBlockColumns)},
      .block = {threads},
      .static_shared_bytes = kStaticSharedBytes,
      .dynamic_shared_bytes = 2 * step.rows * StagedPitch(static_cast<int>(step.k_size))};
  auto& device = step.matmul.device<CudaDevice>();
  if (const char* reason = WhyLaunchUnsupported(config, device.limits())) return Decline(reason);
  const PackedBlocks layout = LayoutOf(step.matmul);
  KernelBuilder builder;
  builder.Type("Element", type);
  builder.Constant("kRowPairs", CeilDiv(step.rows, 2));
  DescribeUnits(layout, builder);
  step.Describe(builder);
  TIERCEL_ASSIGN(const Function* function,
                 builder.Compile(device, "gemm/block_quantized_dots.cuh", "block_dots"));
  TIERCEL_ASSIGN(const void* weights, PackBlocks(step.matmul, 1, layout));
  return step.NewKernel(function, config, weights);
}

// Takes more rows than the kernels above have in one pass, in 16 bits.
Prepared PrepareBlockMma(Problem& problem) {
  auto& device = problem.device<CudaDevice>();
  FewRowsStep step({&problem, 1});
  if (!IsHalfWidth(problem.ComputeType(0))) return Decline("float32");
  if (step.rows <= kRowsAtOnce || step.rows > kMostMmaRows)
    return Decline("up to 4 rows, or more than 128");
  if (step.k_size == 0 || step.k_size % kUnitCodes != 0)
    return Decline("K is not a multiple of 16");
  const int row_tiles = step.rows <= 8 ? 1 : step.rows <= 16 ? 2 : 4;
  const int64_t row_blocks = CeilDiv(step.rows, 8 * row_tiles);
  // Wider blocks read the rows half as often, but must still fill the GPU.
  const int column_tiles =
      row_blocks * CeilDiv(step.columns, 32) >= device.limits().multiprocessors ? 2 : 1;
  const int warps = 16 / column_tiles;
  RequireRows(problem, problem.ComputeType(0), step.k_size, 16);
  if (const char* reason = step.Bind(warps * kWarpSize)) return Decline(reason);
  const LaunchConfig config = {
      .grid = {row_blocks, CeilDiv(step.columns, 16 * column_tiles)},
      .block = {warps * kWarpSize},
      .static_shared_bytes = int64_t{4} * warps * 8 * row_tiles * MmaPartsPitch(16 * column_tiles)};
  if (const char* reason = WhyLaunchUnsupported(config, device.limits())) return Decline(reason);
  KernelBuilder builder;
  builder.Constant("kRowTiles", row_tiles);
  builder.Constant("kColumnTiles", column_tiles);
  DescribeUnits(LayoutOf(problem), builder);
  step.Describe(builder);
  TIERCEL_ASSIGN(const Function* function,
                 builder.Compile(device, "gemm/block_quantized_mma.cuh", "block_mma"));
  TIERCEL_ASSIGN(const void* weights, PackBlocks(problem, 1, LayoutOf(problem)));
  return step.NewKernel(function, config, weights);
}

// Writes the weights out as floats on each run, and multiplies by any algorithm for MatMul.
Prepared PrepareExpandedBlocks(Problem& problem) {
  constexpr size_t kLibraryAlignment = 256;
  auto& device = problem.device<CudaDevice>();
  const DType type = problem.ComputeType(0);
  const int64_t k_size = problem.input(0).shape.back();
  const int64_t columns = problem.output().shape.back();
  if (!IsServed(type, device)) return Decline("an unsupported type");
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  if (k_size == 0 || std::max(k_size, columns) > kMaxSize)
    return Decline("K is 0, or K or N is above 2^28");
  const LaunchConfig config = {
      .grid = {CeilDiv(columns, kExpandThreads), CeilDiv(k_size, kUnitCodes)},
      .block = {kExpandThreads}};
  if (const char* reason = WhyLaunchUnsupported(config, device.limits())) return Decline(reason);

  // The GEMM sees the step's own operands, so what it asks of them is carried out.
  Operand& w = problem.inputs()[1];
  Operand matrix;
  matrix.desc = TensorDesc::Dense(type, {k_size, columns});
  const Op op = MatMulOp{problem.op<BlockMatMulOp>().epilogue};
  std::swap(w, matrix);
  Problem plain(problem.context(), op, problem.precision(), problem.inputs(), problem.outputs());
  Prepared matmul = Dispatch(device.algorithms(), plain).prepared;
  std::swap(w, matrix);
  if (matmul.kernel == nullptr) return matmul;
  if (matrix.needs_copy) return Decline("the GEMM would need a copy of the dequantized weights");

  Prepared prepared = problem.NewKernel<ExpandedKernel>();
  if (prepared.kernel == nullptr) return prepared;
  auto& kernel = *static_cast<ExpandedKernel*>(prepared.kernel);
  kernel.config = config;
  kernel.layout = LayoutOf(problem);
  kernel.k_size = static_cast<int>(k_size);
  kernel.matrix_bytes = RoundUp(matrix.desc.dense_bytes(), kLibraryAlignment);
  kernel.matmul = matmul.kernel;
  KernelBuilder builder;
  builder.Type("Element", type);
  DescribeUnits(kernel.layout, builder);
  TIERCEL_ASSIGN(kernel.expand,
                 builder.Compile(device, "gemm/block_quantized_expand.cuh", "expand_blocks"));
  TIERCEL_ASSIGN(kernel.weights, PackBlocks(problem, 1, kernel.layout));
  prepared.workspace_bytes = kernel.matrix_bytes + matmul.workspace_bytes;
  return prepared;
}

}  // namespace tiercel::cuda::gemm
