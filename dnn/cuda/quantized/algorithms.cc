#include <algorithm>
#include <optional>

#include "dnn/core/window.h"
#include "dnn/cuda/generated/launch.h"
#include "dnn/cuda/generated/walk.h"
#include "dnn/cuda/kernels/program.h"
#include "dnn/cuda/quantized/catalog.h"
#include "dnn/cuda/quantized/device/params.h"
#include "dnn/cuda/quantized/includes.h"
#include "dnn/cuda/quantized/peeler.h"

namespace tiercel::cuda::quantized {
namespace {

using generated::Launch;
using generated::Text;
using kernels::kMaxSize;

constexpr int kUnitBytes = 16;
// This kernel takes about 4 us for so many products on an H100: as long as a Map of their sums.
constexpr double kManyProducts = 1 << 28;

template <class Params>
class SingleLaunch final : public Kernel {
 public:
  SingleLaunch(const Launch& launch, const Params& params) : launch_(launch), params_(params) {}
  Status Run(const RunArgs& args) override { return launch_.Run(args, params_); }

 private:
  Launch launch_;
  Params params_;
};

LaunchConfig ConfigFor(int64_t blocks, int64_t max_index) {
  return {.grid = {blocks}, .block = {generated::kBlockThreads}, .max_index = max_index};
}

// `name` is that of a file of device/, and of its kernel.
template <class Params>
Prepared Compile(Problem& problem, Text& text, const char* name, const LaunchConfig& config,
                 const Params& params) {
  text.Add("#include \"dnn/cuda/quantized/device/%s.cuh\"\n", name);
  TIERCEL_ASSIGN(const Function* function,
                 problem.device<CudaDevice>().functions().Compile(text, name));
  return problem.NewKernel<SingleLaunch<Params>>(Launch{nullptr, function, config}, params);
}

std::optional<Planes> PlanesOf(const WindowGeometry& geometry, int64_t channels) {
  const std::optional<kernels::PlaneWindow> w = kernels::AsPlane(geometry);
  if (!w || channels > kMaxSize) return std::nullopt;
  return Planes{w->taps_y, w->taps_x, w->y, w->x, static_cast<int>(channels)};
}

Prepared PrepareMaxPool(Problem& problem) {
  const auto& op = problem.op<PoolOp>();
  const DType type = problem.input(0).type;
  if (!IsByte(type) || op.kind != PoolKind::kMax) return Decline("other than a maximum of bytes");
  const Dims x = problem.RequireInput(0).shape;
  const TensorDesc& y = problem.RequireOutput(0, type);
  if (x.back() % kUnitBytes != 0) return Decline("pixels that are not a multiple of 16 bytes");
  const std::optional<Planes> planes = PlanesOf(ResolveWindow(op, x, y.shape), x.back());
  if (!planes) return Decline("more than two dimensions, or an enormous window");
  const int64_t threads = y.elements() / kUnitBytes;
  const LaunchConfig config = ConfigFor(generated::GridFor(threads).x, threads);
  if (const char* obstacle = LaunchObstacle(config, problem.device<CudaDevice>().limits()))
    return Decline(obstacle);
  Text text;
  text.Type("X", type);
  text.Number("kTapsY", planes->taps_y.count);
  text.Number("kTapsX", planes->taps_x.count);
  return Compile(problem, text, "max_pool", config, PoolParams{*planes, static_cast<int>(threads)});
}

// Describes the output and the epilogue's operands as matrices. False if one is none.
bool DescribeEpilogue(const Problem& problem, Text& text, ProductParams& params) {
  const int inputs = problem.input_count();
  if (inputs > generated::kMaxInputs) return false;
  TensorDesc all[generated::kMaxInputs + 1];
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
  text.Type("Y", problem.output().type);
  text.Program(epilogue.empty() ? ScalarProgram(&sum, 1) : epilogue, inputs - 1);
  text.Inputs(std::span(all).subspan(1, inputs), kFirstEpilogueOperand);
  return text.has_all_types();
}

// The weights are [columns, depth] for a Conv, and else [depth, columns].
Prepared PrepareProduct(Problem& problem, const Planes& planes, int64_t padding) {
  if (!IsByte(problem.input(0).type)) return Decline("a type other than 8-bit integers");
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  if (problem.input(0).elements() == 0 || problem.input(1).elements() == 0)
    return Decline("an empty input");
  problem.RequireInput(0);
  const TensorDesc& y = problem.RequireOutput(0, problem.output().type);
  const int64_t columns = y.shape.back();
  const int64_t rows = y.elements() / columns;
  const int64_t depth = int64_t{planes.channels} * planes.taps_y.count * planes.taps_x.count;
  if (problem.input(1).elements() / columns != depth) return Decline("groups, or batched weights");
  if (std::max(columns, depth) > kMaxSize) return Decline("enormous weights");
  if (kHopperFamily.Serves(problem.device<CudaDevice>().capability()) &&
      !EpilogueOf(problem.op())->empty() && problem.input(1).type == DType::kInt8 &&
      static_cast<double>(y.elements()) * static_cast<double>(depth) > kManyProducts) {
    return Decline("what the warp-group kernel and a Map do faster");
  }
  const LaunchConfig config =
      ConfigFor(CeilDiv(rows, kTileRows) * CeilDiv(columns, kTileColumns), rows + kTileRows);
  if (const char* obstacle = LaunchObstacle(config, problem.device<CudaDevice>().limits()))
    return Decline(obstacle);

  ProductParams params = {};
  params.planes = planes;
  params.channels = generated::MakeExtent(planes.channels);
  params.line_taps = generated::MakeExtent(planes.taps_x.count);
  params.rows = static_cast<int>(rows);
  params.columns = static_cast<int>(columns);
  params.depth = static_cast<int>(RoundUp<int64_t>(depth, kTileDepth));
  params.padding = static_cast<uint8_t>(padding);
  Text text;
  generated::WidenConstantVectors(problem, kFirstEpilogueOperand);
  if (!DescribeEpilogue(problem, text, params)) return Decline("an epilogue with such operands");
  text.Number("kWholeUnits", planes.channels % kUnitBytes == 0 ? 1 : 0);
  const auto sign = [&](int input) {
    return problem.input(input).type == DType::kInt8 ? 's' : 'u';
  };
  text.Add("#define TIERCEL_FACTORS \"%c8.%c8\"\n", sign(0), sign(1));

  const bool is_conv = IdOf(problem.op()) == ConvOp::kId;
  const size_t bytes = RoundUp<int64_t>(columns, kTileColumns) * params.depth;
  const auto fill = [&](const tiercel::Constant& source, void* packed) {
    const auto* stored = static_cast<const uint8_t*>(source.data);
    auto* target = static_cast<uint8_t*>(packed);
    std::fill_n(target, bytes, 0);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t k = 0; k < depth; ++k) {
        target[column * params.depth + k] =
            stored[is_conv ? column * depth + k : k * columns + column];
      }
    }
    return Status();
  };
  TIERCEL_ASSIGN(
      const void* weights,
      problem.Pack(1, {"padded rows of bytes", {columns, is_conv ? 1 : 0}}, bytes, fill));
  params.weights = static_cast<const uint8_t*>(weights);
  return Compile(problem, text, "product", config, params);
}

Prepared PrepareMatMul(Problem& problem) {
  const int64_t depth = problem.input(0).shape.back();
  if (depth > kMaxSize) return Decline("enormous weights");
  return PrepareProduct(
      problem, {{1, 1, 1}, {1, 1, 1}, {1, 1, 0, 0}, {1, 1, 0, 0}, static_cast<int>(depth)}, 0);
}

Prepared PrepareConv(Problem& problem) {
  const auto& op = problem.op<ConvOp>();
  const Dims& x = problem.input(0).shape;
  const std::optional<Planes> planes =
      PlanesOf(ResolveWindow(op, x, problem.input(1).shape, problem.output().shape), x.back());
  if (!planes) return Decline("more than two dimensions, or an enormous window");
  return PrepareProduct(problem, *planes, op.pad_value);
}

constexpr Offer<Algorithm> kAlgorithms[] = {
    {kIntegerMmaFamily, {"matmul.int8_mma", MatMulOp::kId, PrepareMatMul}},
    {kIntegerMmaFamily, {"conv.int8_mma", ConvOp::kId, PrepareConv}},
    {kSimtFamily, {"pool.max_int8", PoolOp::kId, PrepareMaxPool}},
};

}  // namespace

constinit const Catalog kCatalog = {.algorithms = kAlgorithms, .includes = kQuantizedIncludes};

}  // namespace tiercel::cuda::quantized
