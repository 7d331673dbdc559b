// MatMul with so few columns that a GEMM would leave most of each vector empty. Here the vectors
// run along K, or across the rows where K is short too.

#include <algorithm>

#include "dnn/cpu/epilogue/fused_epilogue.h"
#include "dnn/cpu/gemm/algorithms.h"
#include "dnn/cpu/gemm/matmul_shape.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/strided_copy.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kMostColumns = 3;
constexpr int64_t kRowsPerTask = 256;
// Below this, transposing `a` costs less than summing a vector's lanes for each result.
constexpr int64_t kShortestDot = 24;
// Beyond this, a task would delay an interrupt. The packed kernel cuts K into blocks.
constexpr int64_t kLongestDot = 1 << 15;

class NarrowMatMulKernel final : public CpuKernel {
 public:
  NarrowMatMulKernel(const CpuDevice& device, const MatMulShape& gemms,
                     const FusedEpilogue& epilogue)
      : simd_(device.simd()),
        gemms_(gemms),
        epilogue_(epilogue),
        threads_(device.ThreadsFor(static_cast<double>(gemms.shape.count * gemms.shape.rows) *
                                   static_cast<double>(gemms.shape.k_size + 8) / 2)),
        b_columns_(Reserve<float>(gemms.shape.columns * gemms.shape.k_size, threads_)) {}

  Status Run(const RunArgs& args) override {
    const GemmShape& shape = gemms_.shape;
    const int64_t parts = CeilDiv(shape.rows, kRowsPerTask);
    ParallelRanges(threads_, shape.count * parts, [&](int64_t begin, int64_t end, int slot) {
      for (int64_t task = begin; task < end; ++task) {
        Multiply(args, b_columns_.In(args, slot), task / parts,
                 Part::Of(shape.rows, parts, task % parts, kRowsPerTask));
      }
    });
    return {};
  }

 private:
  void Multiply(const RunArgs& args, float* b_columns, int64_t batch, Part rows) const {
    constexpr DType kType = DType::kFloat32;
    const int64_t k_size = gemms_.shape.k_size;
    const int64_t columns = gemms_.shape.columns;
    const float* a = FloatInput(args, 0) + gemms_.RowOffset(batch, rows.begin);
    const float* b = FloatInput(args, 1) + gemms_.MatrixOf(batch) * k_size * columns;
    CopyBlock({b, kType, 1, columns}, {b_columns, kType, k_size}, columns, k_size);

    alignas(kAlignment) float a_columns[kShortestDot * kRowsPerTask];
    alignas(kAlignment) float sums[kMostColumns * kRowsPerTask];
    const bool across = k_size < kShortestDot;
    if (across) {
      CopyBlock({a, kType, 1, gemms_.row_stride()}, {a_columns, kType, rows.size}, k_size,
                rows.size);
    }
    for (int64_t column = 0; column < columns; ++column) {
      const float* weights = b_columns + column * k_size;
      float* to = sums + column * rows.size;
      across ? simd_.mix_rows(weights, {a_columns, rows.size, k_size, rows.size}, to)
             : simd_.dot_rows(weights, {a, gemms_.row_stride(), rows.size, k_size}, to);
    }
    const int64_t first = batch * gemms_.shape.rows + rows.begin;
    float* y = FloatOutput(args) + first * columns;
    CopyBlock({sums, kType, rows.size}, {y, kType, 1, columns}, columns, rows.size);
    epilogue_.ApplyWhole(args, {first, rows.size}, {0, columns}, y, columns);
  }

  const Microkernels& simd_;
  MatMulShape gemms_;
  FusedEpilogue epilogue_;
  Parallelism threads_;
  Scratch<float> b_columns_;
};

}  // namespace

Prepared PrepareNarrowMatMul(Problem& problem) {
  if (const char* reason = WhyNotFloatStep(problem)) return Decline(reason);
  const CpuDevice& device = CpuDevice::Of(problem);
  const int64_t columns = problem.output().shape.back();
  if (columns > kMostColumns || 2 * columns >= device.simd().lanes) return Decline("many columns");
  if (problem.input(0).shape.back() > kLongestDot) return Decline("a long K");
  if (problem.precision() != Precision::kFp32) return Decline("a lowered precision");
  const std::optional<FusedEpilogue> epilogue = FusedEpilogue::Match(problem);
  if (!epilogue) return Decline(kUnusualEpilogue);
  const MatMulShape gemms = MatMulShape::Of(RequireContiguousRows(problem, 0),
                                            RequireDense(problem, 1), problem.output().shape);
  return NewKernel<NarrowMatMulKernel>(problem, device, gemms, *epilogue);
}

}  // namespace tiercel::cpu
