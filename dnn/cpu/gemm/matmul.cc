#include "dnn/cpu/gemm/algorithms.h"
#include "dnn/cpu/gemm/blocked_gemm.h"
#include "dnn/cpu/gemm/matmul_shape.h"
#include "dnn/cpu/gemm/panels.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

class MatMulKernel final : public CpuKernel {
 public:
  MatMulKernel(const CpuDevice& device, const MatMulShape& gemms, const PackedMatrices& b,
               const FusedEpilogue& epilogue)
      : gemms_(gemms),
        b_(b),
        blocks_(device, b.float_gemm(), gemms.shape, epilogue),
        packed_(Reserve<float>(b.scratch_floats())),
        copies_(Reserve<float>(blocks_.copy_floats(), blocks_.threads())) {}

  Status Run(const RunArgs& args) override {
    const float* panels = b_.Get(args, packed_.In(args));
    blocks_.Run(
        args, copies_,
        [&](int64_t batch) -> GemmPlace {
          return {panels + gemms_.MatrixOf(batch) * b_.floats_per_matrix(),
                  batch * gemms_.shape.rows, 0};
        },
        [&](int64_t batch, Part rows, int /*slot*/, GemmArgs& gemm) {
          gemm.a_stride = gemms_.row_stride();
          gemm.a = FloatInput(args, 0) + gemms_.RowOffset(batch, rows.begin);
        });
    return {};
  }

 private:
  MatMulShape gemms_;
  PackedMatrices b_;
  BlockedGemm blocks_;
  Scratch<float> packed_;
  Scratch<float> copies_;
};

}  // namespace

Prepared PrepareMatMul(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);
  const MatMulShape gemms =
      MatMulShape::Of(RequireContiguousRows(problem, 0), problem.input(1), problem.output().shape);
  const FloatGemm float_gemm = FloatGemm::Fastest(problem, gemms.shape.k_size, gemms.shape.columns);
  TIERCEL_ASSIGN(const PackedMatrices b,
                 PackedMatrices::Prepare(problem, 1, problem.input(1), float_gemm));
  return NewKernel<MatMulKernel>(problem, CpuDevice::Of(problem), gemms, b, *epilogue);
}

}  // namespace tiercel::cpu
