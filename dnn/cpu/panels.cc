#include "dnn/cpu/panels.h"

#include <algorithm>

#include "dnn/cpu/integer/integer_panels.h"
#include "dnn/cpu/operands.h"

namespace tiercel::cpu {
namespace {

// Long rows come from memory, and the processor prefetches only a few runs at a time.
constexpr int64_t kRowsAtOnce = 8;
// Otherwise the runs are a panel's columns, or the rows are short; this much fits the cache.
constexpr int64_t kDepthAtOnce = 256;
constexpr int64_t kColumnsPerTask = 256;  // A multiple of every panel width.

}  // namespace

void PackPanels(const Microkernels& simd, const Source& matrix, int64_t depth, Part columns,
                float* packed) {
  const bool streams = matrix.column_stride == 1 && columns.size > kRowsAtOnce * simd.lanes;
  const int64_t at_once = streams ? kRowsAtOnce : kDepthAtOnce;
  for (int64_t row = 0; row < depth; row += at_once) {
    const int64_t rows = std::min(at_once, depth - row);
    for (int64_t column = columns.begin; column < columns.end(); column += simd.panel_width) {
      const int64_t used = std::min<int64_t>(simd.panel_width, columns.end() - column);
      const int64_t width = RoundUp<int64_t>(used, simd.lanes);
      float* piece = packed + column * depth + row * width;
      if (used < width) std::fill_n(piece, rows * width, 0.0f);
      CopyBlock(matrix.At(row, column), {piece, DType::kFloat32, width}, rows, used);
    }
  }
}

Result<PackedMatrices> PackedMatrices::Prepare(Problem& problem, int input,
                                               const TensorDesc& layout) {
  const int rank = layout.rank();
  const int64_t depth = layout.shape[rank - 2];
  const int64_t columns = layout.shape[rank - 1];
  PackedMatrices matrices;
  matrices.device_ = &CpuDevice::Of(problem);
  matrices.input_ = input;
  matrices.layout_ = layout;
  matrices.count_ = CountOf(layout.shape, 0, rank - 2);
  const IntegerGemm& integers = matrices.device_->integer_gemm();
  matrices.floats_per_matrix_ =
      layout.type == DType::kInt8
          ? RoundUp<int64_t>(columns, integers.lanes) / 4 * IntegerColumnBytes(integers, depth)
          : PackedFloats(matrices.device_->simd(), depth, columns);
  if (!problem.IsConstant(input)) return matrices;

  const Constant& constant = problem.inputs()[input].constant;
  const Packing packing = {"cpu.panels", {depth, columns, layout.strides.back()}};
  const auto pack = [&](void* packed) {
    matrices.Pack(constant.data, constant.type, static_cast<float*>(packed));
    return Status();
  };
  TIERCEL_ASSIGN(const void* packed,
                 problem.Pack(input, packing, matrices.scratch_floats() * sizeof(float), pack));
  matrices.constant_ = static_cast<const float*>(packed);
  return matrices;
}

const float* PackedMatrices::Get(const RunArgs& args, float* scratch) const {
  if (constant_ != nullptr) return constant_;
  Pack(args.inputs[input_], layout_.type, scratch);
  return scratch;
}

void PackedMatrices::Pack(const void* data, DType type, float* packed) const {
  const int rank = layout_.rank();
  const int64_t columns = layout_.shape[rank - 1];
  const Source first = {data, type, layout_.strides[rank - 2], layout_.strides[rank - 1]};
  const int64_t parts = CeilDiv(columns, kColumnsPerTask);
  const int threads = device_->ThreadsFor(static_cast<double>(count_ * floats_per_matrix_));
  ParallelFor(threads, count_ * parts, [&](int64_t task, int /*slot*/) {
    const int64_t matrix = task / parts;
    const Source source = first.Moved(OffsetOf(layout_, rank - 2, matrix));
    const int64_t depth = layout_.shape[rank - 2];
    const int64_t begin = task % parts * kColumnsPerTask;
    const Part part = {begin, std::min(kColumnsPerTask, columns - begin)};
    float* panels = packed + matrix * floats_per_matrix_;
    if (type == DType::kInt8) {
      PackIntegerPanels(device_->integer_gemm(), source, depth, part, panels);
    } else {
      PackPanels(device_->simd(), source, depth, part, panels);
    }
  });
}

}  // namespace tiercel::cpu
