// MatMul of a few rows by a matrix that changes from run to run, such as a decoder's keys.

#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/gemm/algorithms.h"
#include "dnn/cpu/gemm/matmul_shape.h"
#include "dnn/cpu/runtime/cpu_device.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kMaxRows = 3;
constexpr int64_t kColumnsPerTask = 256;

class GemvKernel final : public CpuKernel {
 public:
  GemvKernel(const CpuDevice& device, const MatMulShape& gemms, const TensorDesc& b,
             const FusedEpilogue& epilogue)
      : simd_(device.simd()),
        gemms_(gemms),
        b_(b),
        epilogue_(epilogue),
        threads_(device.ThreadsFor(static_cast<double>(gemms.shape.count * gemms.shape.rows) *
                                   static_cast<double>(gemms.shape.columns * gemms.shape.k_size) /
                                   4)) {}

  Status Run(const RunArgs& args) override {
    const GemmShape& shape = gemms_.shape;
    const int64_t parts = CeilDiv(shape.columns, kColumnsPerTask);
    ParallelRanges(threads_, shape.count * parts, [&](int64_t begin, int64_t end, int /*slot*/) {
      for (int64_t task = begin; task < end; ++task) {
        Multiply(args, task / parts, Part::Of(shape.columns, parts, task % parts, kColumnsPerTask));
      }
    });
    return {};
  }

 private:
  void Multiply(const RunArgs& args, int64_t batch, Part columns) const {
    const GemmShape& shape = gemms_.shape;
    const int leading = b_.rank() - 2;
    const int64_t column_stride = b_.strides.back();
    const float* b = FloatInput(args, 1) + OffsetOf(b_, leading, gemms_.MatrixOf(batch)) +
                     columns.begin * column_stride;
    const Part rows = {batch * shape.rows, shape.rows};
    float* block = FloatOutput(args) + rows.begin * shape.columns + columns.begin;
    for (int64_t row = 0; row < rows.size; ++row) {
      const float* x = FloatInput(args, 0) + gemms_.RowOffset(batch, row);
      float* y = block + row * shape.columns;
      if (column_stride == 1) {
        simd_.mix_rows(x, {b, b_.strides[leading], shape.k_size, columns.size}, y);
      } else {
        simd_.dot_rows(x, {b, column_stride, columns.size, shape.k_size}, y);
      }
    }
    epilogue_.ApplyWhole(args, rows, columns, block, shape.columns);
  }

  const Microkernels& simd_;
  MatMulShape gemms_;
  TensorDesc b_;
  FusedEpilogue epilogue_;
  Parallelism threads_;
};

}  // namespace

Prepared PrepareGemv(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  if (problem.IsConstant(1)) return Decline("a constant matrix");
  const TensorDesc& b = problem.input(1);
  if (b.type != DType::kFloat32 || (b.strides.back() != 1 && b.strides[b.rank() - 2] != 1)) {
    return Decline("a matrix that must be copied");
  }
  const MatMulShape gemms =
      MatMulShape::Of(RequireContiguousRows(problem, 0), b, problem.output().shape);
  if (gemms.shape.rows > kMaxRows) return Decline("more than 3 rows");
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);
  return NewKernel<GemvKernel>(problem, CpuDevice::Of(problem), gemms, b, *epilogue);
}

}  // namespace tiercel::cpu
