#include "dnn/cuda/gemm/few_rows_step.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "dnn/cuda/jit/rows.h"

namespace tiercel::cuda::gemm {
namespace {

// Every block makes all the rows, so for more a kernel of their own is quicker.
constexpr int64_t kMostMadeRows = 4;
// Of a Norm's row, in one thread's registers.
constexpr int64_t kMostThreadElements = 32;

}  // namespace

FewRowsStep::FewRowsStep(std::span<Problem> members)
    : matmul(members.back()),
      k_size(matmul.input(0).shape.back()),
      columns(matmul.output().shape.back()),
      rows(matmul.output().elements() / columns),
      source_(members[0]),
      is_chain_(members.size() <= 2) {}

const char* FewRowsStep::Bind(int threads) {
  threads_ = threads;
  const auto served = [&](const Operand& x) {
    return &x == &matmul.inputs()[1] || IsServed(x.desc.type, matmul.device<CudaDevice>());
  };
  if (!std::ranges::all_of(matmul.inputs(), served) || !served(matmul.outputs()[0])) {
    return "an unsupported type";
  }
  if (!matmul.IsConstant(1)) return "weights that are not constant";
  if (k_size == 0 || std::max(k_size, columns) > kMaxSize) return "K is 0, or K or N is above 2^28";
  params.rows = static_cast<int>(rows);
  params.columns = static_cast<int>(columns);
  const char* reason = BindRows();
  return reason != nullptr ? reason : BindEpilogue();
}

int64_t FewRowsStep::RequireRowsOf(int input) const {
  const DType type = source_.input(input).type;
  return RequireRows(source_, type, k_size, pack_ * static_cast<int64_t>(SizeOf(type)), input);
}

const char* FewRowsStep::BindRows() {
  pack_ = static_cast<int>(std::gcd(k_size, 4));
  if (makes_rows()) {
    if (!is_chain_ || !AreServed(source_) || rows > kMostMadeRows)
      return "a step before the GEMM that cannot be fused";
    const Dims& shape = source_.output().shape;
    const auto* norm = std::get_if<NormOp>(&source_.op());
    if (norm != nullptr) {
      if (norm->axis != shape.size() - 1 || k_size > threads_ * kMostThreadElements)
        return "a norm over several axes, or of more than 32 elements a thread";
      if (NeedsWideSquares(*norm)) return "a norm with no epsilon";
      for (int i = 1; i < source_.input_count(); ++i) {
        if (!source_.IsConstant(i)) return "a scale or bias that is not constant";
        source_.RequireInput(i, DType::kFloat32);
      }
      kind_ = kNormalizedRows;
      params.epsilon = norm->epsilon;
    } else if (IdOf(source_.op()) == MapOp::kId && source_.input_count() == 2 &&
               source_.input(0).shape == shape && source_.input(1).shape == shape) {
      kind_ = kMappedRows;
      params.row_strides[1] = RequireRowsOf(1);
    } else {
      return "a step before the GEMM that cannot be fused";
    }
  }
  params.row_strides[0] = RequireRowsOf(0);
  return nullptr;
}

const char* FewRowsStep::BindEpilogue() {
  const std::optional<StandardEpilogue> standard = MatchStandardEpilogue(matmul);
  if (!standard) return "an unsupported epilogue";
  epilogue_ = *standard;
  if (epilogue_.bias >= 0) matmul.RequireInput(epilogue_.bias, DType::kFloat32);
  if (epilogue_.residual >= 0) {
    const int64_t elements = matmul.RequireInput(epilogue_.residual).elements();
    if (elements != columns && elements != rows * columns)
      return "a residual broadcast along some of the rows";
    params.residual_stride = elements == columns ? 0 : columns;
  }
  matmul.RequireOutput(0, matmul.output().type);
  params.scale = epilogue_.scale;
  params.bounds = {epilogue_.low, epilogue_.high};
  return nullptr;
}

void FewRowsStep::Describe(KernelBuilder& builder) const {
  const auto* norm = std::get_if<NormOp>(&source_.op());
  builder.Constant("kThreads", threads_);
  builder.Constant("kSizeK", k_size);
  builder.Constant("kRowSource", kind_);
  builder.Constant("kPack", pack_);
  builder.Constant("kCenter", norm != nullptr && norm->center);
  builder.Constant("kNormWeights", norm != nullptr ? source_.input_count() - 1 : 0);
  builder.Type("First", source_.input(0).type);
  builder.Type("Second", kind_ == kMappedRows ? source_.input(1).type : DType::kFloat32);
  if (kind_ == kMappedRows) {
    builder.Program(source_.op<MapOp>().program, 2);
  } else {
    builder.Add("float Program(float x, float) { return x; }\n");
  }
  builder.Type("Residual", matmul.input(std::max(epilogue_.residual, 0)).type);
  builder.Type("Output", matmul.output().type);
  builder.Type("Activation", ActivationName(epilogue_));
  builder.Constant("kResidualPlace", ResidualPlace(epilogue_));
}

Prepared FewRowsStep::NewKernel(const Function* function, const LaunchConfig& config,
                                const void* weights) const {
  const int earlier = makes_rows() ? source_.input_count() : 0;
  const auto operand = [&](int index) { return InputBinding{index >= 0 ? earlier + index : -1}; };
  InputBindings bindings = {
      {0}, {.address = weights}, operand(epilogue_.bias), operand(epilogue_.residual)};
  for (int i = 1; i < earlier; ++i) bindings.push_back({i});
  return matmul.NewKernel<BoundKernel<FewRowsParams>>(function, config, bindings, params);
}

}  // namespace tiercel::cuda::gemm
