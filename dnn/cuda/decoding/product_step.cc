#include "dnn/cuda/decoding/product_step.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "dnn/cuda/generated/text.h"

namespace tiercel::cuda::kernels {
namespace {

// Every block makes all the rows, so for more a kernel of their own is quicker.
constexpr int64_t kMostMadeRows = 4;
// Of a Norm's row, in one thread's registers.
constexpr int64_t kMostThreadElements = 32;

}  // namespace

ProductStep::ProductStep(std::span<Problem> members)
    : product(members.back()),
      depth(product.input(0).shape.back()),
      columns(product.output().shape.back()),
      rows(product.output().elements() / columns),
      source_(members[0]),
      is_chain_(members.size() <= 2) {}

const char* ProductStep::Bind(int threads) {
  threads_ = threads;
  const auto served = [&](const Operand& x) {
    return &x == &product.inputs()[1] || IsServed(x.desc.type, product.device<CudaDevice>());
  };
  if (!std::ranges::all_of(product.inputs(), served) || !served(product.outputs()[0])) {
    return "this type";
  }
  if (!product.IsConstant(1)) return "weights that are not constant";
  if (depth == 0 || std::max(depth, columns) > kMaxSize) return "this size";
  params.rows = static_cast<int>(rows);
  params.columns = static_cast<int>(columns);
  const char* obstacle = BindRows();
  return obstacle != nullptr ? obstacle : BindEpilogue();
}

int64_t ProductStep::RequireRowsOf(int input) const {
  const DType type = source_.input(input).type;
  return RequireRows(source_, type, depth, pack_ * static_cast<int64_t>(SizeOf(type)), input);
}

const char* ProductStep::BindRows() {
  pack_ = static_cast<int>(std::gcd(depth, 4));
  if (makes_rows()) {
    if (!is_chain_ || !AreServed(source_) || rows > kMostMadeRows) return "these rows";
    const Dims& shape = source_.output().shape;
    const auto* norm = std::get_if<NormOp>(&source_.op());
    if (norm != nullptr) {
      if (norm->axis != shape.size() - 1 || depth > threads_ * kMostThreadElements)
        return "a norm over so much";
      for (int i = 1; i < source_.input_count(); ++i) {
        if (!source_.IsConstant(i)) return "factors that are not constant";
        source_.RequireInput(i, DType::kFloat32);
      }
      kind_ = kNormalizedRows;
      params.epsilon = norm->epsilon;
    } else if (IdOf(source_.op()) == MapOp::kId && source_.input_count() == 2 &&
               source_.input(0).shape == shape && source_.input(1).shape == shape) {
      kind_ = kMappedRows;
      params.row_strides[1] = RequireRowsOf(1);
    } else {
      return "these rows";
    }
  }
  params.row_strides[0] = RequireRowsOf(0);
  return nullptr;
}

const char* ProductStep::BindEpilogue() {
  const std::optional<StandardEpilogue> standard = MatchStandardEpilogue(product);
  if (!standard) return "an epilogue of another form";
  epilogue_ = *standard;
  if (epilogue_.bias >= 0 && !product.IsConstant(epilogue_.bias)) {
    // It is read before the wait. A lone row's residual looks like a bias, though.
    if (epilogue_.residual >= 0) return "a bias that is not constant";
    epilogue_.residual = std::exchange(epilogue_.bias, -1);
  }
  if (epilogue_.bias >= 0) product.RequireInput(epilogue_.bias, DType::kFloat32);
  if (epilogue_.residual >= 0) {
    const int64_t elements = product.RequireInput(epilogue_.residual).elements();
    if (elements != columns && elements != rows * columns)
      return "a residual broadcast along some of the rows";
    params.residual_stride = elements == columns ? 0 : columns;
  }
  product.RequireOutput(0, product.output().type);
  params.scale = epilogue_.scale;
  params.bounds = {epilogue_.low, epilogue_.high};
  return nullptr;
}

void ProductStep::Describe(Program& program) const {
  const auto* norm = std::get_if<NormOp>(&source_.op());
  program.Constant("kThreads", threads_);
  program.Constant("kDepth", depth);
  program.Constant("kRowSource", kind_);
  program.Constant("kPack", pack_);
  program.Constant("kCenter", norm != nullptr && norm->center);
  program.Constant("kFactors", norm != nullptr ? source_.input_count() - 1 : 0);
  program.Type("First", source_.input(0).type);
  program.Type("Second", kind_ == kMappedRows ? source_.input(1).type : DType::kFloat32);
  if (kind_ == kMappedRows) {
    generated::WriteProgram(source_.op<MapOp>().program, 2, program.source());
  } else {
    program.source().Add("float Program(float x, float) { return x; }\n");
  }
  program.Type("Residual", product.input(std::max(epilogue_.residual, 0)).type);
  program.Type("Output", product.output().type);
  program.Type("Activation", ActivationName(epilogue_));
  program.Constant("kResidualPlace", ResidualPlace(epilogue_));
}

Prepared ProductStep::NewKernel(const Function* function, const LaunchConfig& config,
                                const void* weights) const {
  const int earlier = makes_rows() ? source_.input_count() : 0;
  const auto operand = [&](int index) { return Binding{index >= 0 ? earlier + index : -1}; };
  Bindings bindings = {
      {0}, {.address = weights}, operand(epilogue_.bias), operand(epilogue_.residual)};
  for (int i = 1; i < earlier; ++i) bindings.push_back({i});
  return product.NewKernel<BoundKernel<ProductParams>>(function, config, bindings, params);
}

}  // namespace tiercel::cuda::kernels
