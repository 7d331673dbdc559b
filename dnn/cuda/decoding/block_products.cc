#include <algorithm>
#include <cstring>

#include "dnn/core/dispatch.h"
#include "dnn/core/weight_blocks.h"
#include "dnn/cuda/decoding/product_step.h"

namespace tiercel::cuda::kernels {
namespace {

// Each four read the weights again, so for more it pays to expand them for the tensor cores.
constexpr int64_t kMostRows = 16;
constexpr int kRowsAtOnce = 4;

PackedBlocks LayoutOf(const Problem& problem) {
  const auto& op = problem.op<BlockMatMulOp>();
  const Dims& shape = problem.input(1).shape;
  return {static_cast<int>(shape[0]), static_cast<int>(shape[1]), op.block, op.bits};
}

void DescribeUnits(const PackedBlocks& layout, Program& program) {
  program.Constant("kBits", layout.bits);
  program.Constant("kBlock", layout.block);
}

Result<const void*> PackBlocks(Problem& problem) {
  const PackedBlocks layout = LayoutOf(problem);
  const size_t code_bytes = size_t{1} * layout.block * layout.bits / 8;
  const Packing packing = {"cuda blocks", {layout.block, layout.bits}};
  return problem.Pack(
      1, packing, layout.bytes(), [&](const tiercel::Constant& source, void* packed) {
        auto* bytes = static_cast<uint8_t*>(packed);
        for (int64_t i = 0; i < layout.count(); ++i) {
          const WeightBlock block = ReadBlock(problem.op<BlockMatMulOp>(), source.data, i);
          std::memcpy(bytes + i * code_bytes, block.codes, code_bytes);
          std::memcpy(bytes + layout.scales() + i * sizeof(float), &block.scale, sizeof(float));
          bytes[layout.zero_points() + i] = static_cast<uint8_t>(block.zero_point);
        }
        return Status();
      });
}

// The workspace holds the matrix, and then the product's own.
struct ExpandedKernel final : Kernel {
  Status Run(const RunArgs& args) override {
    TIERCEL_TRY(
        CudaStream::Of(args).Launch(*expand, config, weights, args.workspace, layout, depth));
    InlineVector<const void*, kMaxProgramInputs + 1> inputs(args.inputs);
    inputs[1] = args.workspace;
    RunArgs rest = args;
    rest.inputs = inputs;
    rest.workspace = static_cast<std::byte*>(args.workspace) + matrix_bytes;
    return product->Run(rest);
  }

  const Function* expand = nullptr;
  LaunchConfig config;
  const void* weights = nullptr;
  PackedBlocks layout = {};
  int depth = 0;
  size_t matrix_bytes = 0;
  Kernel* product = nullptr;
};

}  // namespace

Prepared PrepareFewRowsByBlocks(std::span<Problem> members) {
  if (IdOf(members.back().op()) != BlockMatMulOp::kId) return Decline("this operator");
  ProductStep step(members);
  if (step.rows > kMostRows) return Decline("more than 16 rows");
  const int64_t units = CeilDiv(step.depth, kUnitCodes);
  const int64_t teams = std::clamp<int64_t>(CeilDiv(units, kColumnLanes * kHeldUnits), 1, 4);
  const int threads = static_cast<int>(teams) * kBlockColumns * kColumnLanes;
  if (const char* obstacle = step.Bind(threads)) return Decline(obstacle);
  const int rows = step.rows == 1 ? 1 : kRowsAtOnce;
  const LaunchConfig config = {
      .grid = {CeilDiv(step.columns, kBlockColumns), CeilDiv(step.rows, rows)},
      .block = {threads},
      .static_shared_bytes = kStaticSharedBytes,
      .dynamic_shared_bytes = 4 * std::min<int64_t>(rows, step.rows) * units * kUnitPitch};
  auto& device = step.product.device<CudaDevice>();
  if (const char* obstacle = LaunchObstacle(config, device.limits())) return Decline(obstacle);
  Program program;
  program.Constant("kRows", rows);
  DescribeUnits(LayoutOf(step.product), program);
  step.Describe(program);
  TIERCEL_ASSIGN(const Function* function,
                 CompileDecoding(program, device, "block_rows.cuh", "block_rows"));
  TIERCEL_ASSIGN(const void* weights, PackBlocks(step.product));
  return step.NewKernel(function, config, weights);
}

Prepared PrepareExpandedBlocks(Problem& problem) {
  constexpr size_t kLibraryAlignment = 256;
  auto& device = problem.device<CudaDevice>();
  const DType type = problem.ComputeType(0);
  const int64_t depth = problem.input(0).shape.back();
  const int64_t columns = problem.output().shape.back();
  if (!IsServed(type, device)) return Decline("this type");
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  if (depth == 0 || std::max(depth, columns) > kMaxSize) return Decline("this size");
  const LaunchConfig config = {
      .grid = {CeilDiv(columns, kExpandThreads), CeilDiv(depth, kUnitCodes)},
      .block = {kExpandThreads}};
  if (const char* obstacle = LaunchObstacle(config, device.limits())) return Decline(obstacle);

  // The product sees the step's own operands, so what it asks of them is carried out.
  Operand& w = problem.inputs()[1];
  Operand matrix;
  matrix.desc = TensorDesc::Dense(type, {depth, columns});
  const Op op = MatMulOp{problem.op<BlockMatMulOp>().epilogue};
  std::swap(w, matrix);
  Problem plain(problem.context(), op, problem.precision(), problem.inputs(), problem.outputs());
  Prepared product = Dispatch(device.algorithms(), plain).prepared;
  std::swap(w, matrix);
  if (product.kernel == nullptr) return product;
  if (matrix.needs_copy) return Decline("a product that wants the weights in another form");

  Prepared prepared = problem.NewKernel<ExpandedKernel>();
  if (prepared.kernel == nullptr) return prepared;
  auto& kernel = *static_cast<ExpandedKernel*>(prepared.kernel);
  kernel.config = config;
  kernel.layout = LayoutOf(problem);
  kernel.depth = static_cast<int>(depth);
  kernel.matrix_bytes = RoundUp(matrix.desc.dense_bytes(), kLibraryAlignment);
  kernel.product = product.kernel;
  Program program;
  program.Type("Element", type);
  DescribeUnits(kernel.layout, program);
  TIERCEL_ASSIGN(kernel.expand,
                 CompileDecoding(program, device, "expand_blocks.cuh", "expand_blocks"));
  TIERCEL_ASSIGN(kernel.weights, PackBlocks(problem));
  prepared.workspace_bytes = kernel.matrix_bytes + product.workspace_bytes;
  return prepared;
}

}  // namespace tiercel::cuda::kernels
