// MatMul in float64 and in the integers of 32 and 64 bits.

#include <algorithm>

#include "dnn/cpu/gemm/algorithms.h"
#include "dnn/cpu/gemm/matmul_shape.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/workspace.h"
#include "dnn/cpu/simd/typed_kernels.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kColumnsPerTask = 128;
constexpr int64_t kFewestRowsPerTask = 4;
constexpr int64_t kMostRowsPerTask = 64;
// Keeps a task's rows of `a` in the second-level cache, and its time to about a millisecond.
constexpr int64_t kElementsOfRowsPerTask = 32 << 10;
// A longer K goes in pieces, between which the run may be interrupted. Its tasks have fewest rows.
constexpr int64_t kPiece = kElementsOfRowsPerTask;

class TypedMatMulKernel final : public CpuKernel {
 public:
  TypedMatMulKernel(const CpuDevice& device, TypedGemm gemm, const MatMulShape& gemms)
      : gemm_(gemm),
        add_(device.simd().typed->fold(ReduceKind::kSum, gemms.a.type).pairs),
        gemms_(gemms),
        width_(static_cast<int64_t>(SizeOf(gemms.a.type))),
        row_blocks_(CeilDiv(gemms.shape.rows,
                            std::clamp<int64_t>(kElementsOfRowsPerTask / gemms.shape.k_size,
                                                kFewestRowsPerTask, kMostRowsPerTask))),
        column_blocks_(CeilDiv(gemms.shape.columns, kColumnsPerTask)),
        threads_(device.ThreadsFor(
            2 * device.GemmCycles(static_cast<double>(gemms.shape.count * gemms.shape.rows) *
                                  static_cast<double>(gemms.shape.columns * gemms.shape.k_size)))) {
  }

  Status Run(const RunArgs& args) override {
    const int64_t blocks = row_blocks_ * column_blocks_;
    ParallelRanges(threads_, gemms_.shape.count * blocks, [&](int64_t begin, int64_t end, int) {
      const GemmShape& shape = gemms_.shape;
      for (int64_t task = begin; task < end; ++task) {
        if (blocks == 1) {
          Multiply(args, task, {0, shape.rows}, {0, shape.columns});
          continue;
        }
        Multiply(args, task / blocks,
                 Part::Of(shape.rows, row_blocks_, task % row_blocks_, kFewestRowsPerTask),
                 Part::Of(shape.columns, column_blocks_, task % blocks / row_blocks_, 32));
      }
    });
    return {};
  }

 private:
  void Multiply(const RunArgs& args, int64_t batch, Part rows, Part columns) const {
    const GemmShape& shape = gemms_.shape;
    const int64_t a = gemms_.RowOffset(batch, rows.begin);
    const int64_t b = gemms_.MatrixOf(batch) * shape.k_size * shape.columns + columns.begin;
    const int64_t c = (batch * shape.rows + rows.begin) * shape.columns + columns.begin;
    const auto multiply = [&](int64_t k, void* to, int64_t stride) {
      gemm_({.rows = rows.size,
             .columns = columns.size,
             .k_size = std::min(kPiece, shape.k_size - k),
             .a = static_cast<const std::byte*>(args.inputs[0]) + (a + k) * width_,
             .a_stride = gemms_.row_stride(),
             .b = static_cast<const std::byte*>(args.inputs[1]) + (b + k * shape.columns) * width_,
             .b_stride = shape.columns,
             .c = to,
             .c_stride = stride});
    };
    std::byte* const y = static_cast<std::byte*>(args.outputs[0]) + c * width_;
    multiply(0, y, shape.columns);
    for (int64_t k = kPiece; k < shape.k_size && !Interrupted(); k += kPiece) {
      alignas(kAlignment) std::byte terms[kFewestRowsPerTask * kColumnsPerTask * sizeof(double)];
      multiply(k, terms, columns.size);
      for (int64_t row = 0; row < rows.size; ++row) {
        std::byte* sums = y + row * shape.columns * width_;
        add_(sums, terms + row * columns.size * width_, nullptr, sums, columns.size);
      }
    }
  }

  TypedGemm gemm_;
  ElementLoop add_;
  MatMulShape gemms_;
  int64_t width_;
  int64_t row_blocks_;
  int64_t column_blocks_;
  Parallelism threads_;
};

}  // namespace

Prepared PrepareTypedMatMul(Problem& problem) {
  const CpuDevice& device = CpuDevice::Of(problem);
  const DType type = problem.input(0).type;
  const TypedGemm gemm = device.simd().typed->gemm(type);
  if (gemm == nullptr) return Decline("types other than float64 and the long integers");
  if (!problem.op<MatMulOp>().epilogue.empty()) return Decline("an epilogue");
  if (problem.input(0).elements() == 0) return Decline(kEmptyInput);
  if (problem.output().type != type) return Decline("a result of another type");
  return NewKernel<TypedMatMulKernel>(
      problem, device, gemm,
      MatMulShape::Of(RequireContiguousRows(problem, 0, type), RequireDense(problem, 1, type),
                      problem.output().shape));
}

}  // namespace tiercel::cpu
