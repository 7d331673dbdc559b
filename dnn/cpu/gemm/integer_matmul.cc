#include "dnn/cpu/gemm/algorithms.h"
#include "dnn/cpu/gemm/integer_gemm.h"
#include "dnn/cpu/gemm/matmul_shape.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

class IntegerMatMul final : public IntegerGemmKernel {
 public:
  IntegerMatMul(const Problem& problem, const MatMulShape& gemms, const PackedMatrices& b,
                const IntegerEpilogue& epilogue)
      : IntegerGemmKernel(problem, gemms.shape, b, epilogue), gemms_(gemms) {}

 private:
  Place PlaceOf(int64_t batch) const override {
    return {gemms_.MatrixOf(batch), batch * shape().rows, 0};
  }

  Rows FindRows(const RunArgs& args, int64_t batch, Part rows,
                uint8_t* /*scratch*/) const override {
    return {static_cast<const uint8_t*>(args.inputs[0]) + gemms_.RowOffset(batch, rows.begin),
            gemms_.row_stride()};
  }

  MatMulShape gemms_;
};

}  // namespace

Prepared PrepareIntegerMatMul(Problem& problem) {
  if (const char* reason = IntegerEpilogue::WhyNot(problem)) return Decline(reason);
  const MatMulShape gemms =
      MatMulShape::Of(RequireContiguousRows(problem, 0, problem.input(0).type), problem.input(1),
                      problem.output().shape);
  TIERCEL_ASSIGN(const IntegerEpilogue epilogue, IntegerEpilogue::Compile(problem));
  TIERCEL_ASSIGN(const PackedMatrices b, PackedMatrices::Prepare(problem, 1, problem.input(1)));
  return NewKernel<IntegerMatMul>(problem, problem, gemms, b, epilogue);
}

}  // namespace tiercel::cpu
