// MatMul of a few rows by a matrix that changes from run to run, such as a decoder's keys.

#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/gemm/algorithms.h"
#include "dnn/cpu/gemm/matmul_shape.h"
#include "dnn/cpu/runtime/cpu_device.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kMostRows = 3;
constexpr int64_t kColumnsPerTask = 256;

class GemvKernel final : public CpuKernel {
 public:
  GemvKernel(const CpuDevice& device, const MatMulShape& products, const TensorDesc& b,
             const FusedEpilogue& epilogue)
      : simd_(device.simd()),
        products_(products),
        b_(b),
        epilogue_(epilogue),
        threads_(device.ThreadsFor(
            static_cast<double>(products.shape.count * products.shape.rows) *
            static_cast<double>(products.shape.columns * products.shape.depth) / 4)) {}

  Status Run(const RunArgs& args) override {
    const GemmShape& shape = products_.shape;
    const int64_t parts = CeilDiv(shape.columns, kColumnsPerTask);
    ParallelRanges(threads_, shape.count * parts, [&](int64_t begin, int64_t end, int /*slot*/) {
      for (int64_t task = begin; task < end; ++task) {
        Multiply(args, task / parts, Part::Of(shape.columns, parts, task % parts, kColumnsPerTask));
      }
    });
    return {};
  }

 private:
  void Multiply(const RunArgs& args, int64_t product, Part columns) const {
    const GemmShape& shape = products_.shape;
    const int leading = b_.rank() - 2;
    const int64_t column_stride = b_.strides.back();
    const float* b = FloatInput(args, 1) + OffsetOf(b_, leading, products_.MatrixOf(product)) +
                     columns.begin * column_stride;
    const Part rows = {product * shape.rows, shape.rows};
    float* block = FloatOutput(args) + rows.begin * shape.columns + columns.begin;
    for (int64_t row = 0; row < rows.size; ++row) {
      const float* x = FloatInput(args, 0) + products_.RowOffset(product, row);
      float* y = block + row * shape.columns;
      if (column_stride == 1) {
        simd_.mix_rows(x, {b, b_.strides[leading], shape.depth, columns.size}, y);
      } else {
        simd_.dot_rows(x, {b, column_stride, columns.size, shape.depth}, y);
      }
    }
    epilogue_.ApplyWhole(args, rows, columns, block, shape.columns);
  }

  const Microkernels& simd_;
  MatMulShape products_;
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
  const MatMulShape products =
      MatMulShape::Of(RequireContiguousRows(problem, 0), b, problem.output().shape);
  if (products.shape.rows > kMostRows) return Decline("enough rows to repay packing");
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);
  return NewKernel<GemvKernel>(problem, CpuDevice::Of(problem), products, b, *epilogue);
}

}  // namespace tiercel::cpu
