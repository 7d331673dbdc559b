#include "dnn/cpu/gemm/algorithms.h"
#include "dnn/cpu/gemm/integer_gemm.h"
#include "dnn/cpu/gemm/matmul_shape.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

class IntegerMatMul final : public IntegerGemmKernel {
 public:
  IntegerMatMul(const Problem& problem, const MatMulShape& products, const PackedMatrices& b,
                const IntegerEpilogue& epilogue)
      : IntegerGemmKernel(problem, products.shape, b, epilogue), products_(products) {}

 private:
  Place PlaceOf(int64_t product) const override {
    return {products_.MatrixOf(product), product * shape().rows, 0};
  }

  Rows FindRows(const RunArgs& args, int64_t product, Part rows,
                uint8_t* /*scratch*/) const override {
    return {static_cast<const uint8_t*>(args.inputs[0]) + products_.RowOffset(product, rows.begin),
            products_.row_stride()};
  }

  MatMulShape products_;
};

}  // namespace

Prepared PrepareIntegerMatMul(Problem& problem) {
  if (const char* reason = IntegerEpilogue::WhyNot(problem)) return Decline(reason);
  const MatMulShape products =
      MatMulShape::Of(RequireContiguousRows(problem, 0, problem.input(0).type), problem.input(1),
                      problem.output().shape);
  TIERCEL_ASSIGN(const IntegerEpilogue epilogue, IntegerEpilogue::Compile(problem));
  TIERCEL_ASSIGN(const PackedMatrices b, PackedMatrices::Prepare(problem, 1, problem.input(1)));
  return NewKernel<IntegerMatMul>(problem, problem, products, b, epilogue);
}

}  // namespace tiercel::cpu
