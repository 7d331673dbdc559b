#include "dnn/cpu/algorithms.h"
#include "dnn/cpu/operands.h"
#include "dnn/cpu/panels.h"
#include "dnn/cpu/product.h"

namespace tiercel::cpu {
namespace {

// A step's products, with `a` and `b` broadcast to the same leading dimensions.
struct Products {
  ProductShape shape;
  TensorDesc a;
  TensorDesc b_index;  // Its offsets number b's matrices.
};

Products FindProducts(const TensorDesc& a, const TensorDesc& b, const Dims& y) {
  const int leading = y.size() - 2;
  const int64_t depth = a.shape.back();
  const int64_t all_rows = CountOf(y, 0, leading + 1);
  const Dims b_leading(std::span<const int64_t>(b.shape).first(b.rank() - 2));
  // With one b for all, the leading dimensions are only more rows.
  if (ElementCount(b_leading) == 1) {
    if (const auto matrix = Reshaped(a, {all_rows, depth})) {
      return {{1, all_rows, y.back(), 1, depth}, *matrix, {}};
    }
  }
  Dims a_shape = y;
  a_shape.back() = depth;
  return {{all_rows / y[leading], y[leading], y.back(), 1, depth},
          Broadcasted(a, a_shape),
          Broadcasted(TensorDesc::Dense(b.type, b_leading),
                      Dims(std::span<const int64_t>(y).first(leading)))};
}

class MatMulKernel final : public CpuKernel {
 public:
  MatMulKernel(const CpuDevice& device, const Products& products, const PackedMatrices& b,
               const FusedEpilogue& epilogue)
      : products_(products),
        b_(b),
        blocks_(device, products.shape, epilogue, products.shape.columns),
        packed_(Reserve<float>(b.scratch_floats())) {}

  Status Run(const RunArgs& args) override {
    const float* panels = b_.Get(args, packed_.In(args));
    const TensorDesc& a = products_.a;
    const int leading = a.rank() - 2;
    blocks_.Run(
        args,
        [&](int64_t product) -> ProductPlace {
          return {panels + OffsetOf(products_.b_index, leading, product) * b_.floats_per_matrix(),
                  product * products_.shape.rows, 0};
        },
        [&](int64_t product, Part rows, int /*slot*/, GemmArgs& gemm) {
          gemm.a_stride = a.strides[leading];
          gemm.a = FloatInput(args, 0) + OffsetOf(a, leading, product) + rows.begin * gemm.a_stride;
        });
    return {};
  }

 private:
  Products products_;
  PackedMatrices b_;
  BlockedProduct blocks_;
  Scratch<float> packed_;
};

}  // namespace

Prepared PrepareMatMul(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);
  const Products products =
      FindProducts(RequireContiguousRows(problem, 0), problem.input(1), problem.output().shape);
  TIERCEL_ASSIGN(const PackedMatrices b, PackedMatrices::Prepare(problem, 1, problem.input(1)));
  return NewKernel<MatMulKernel>(problem, CpuDevice::Of(problem), products, b, *epilogue);
}

}  // namespace tiercel::cpu
