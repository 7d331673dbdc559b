#include "dnn/cpu/gemm/panels.h"

#include <algorithm>
#include <utility>

#include "dnn/cpu/gemm/integer_panels.h"
#include "dnn/cpu/runtime/operands.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kColumnsPerTask = 256;  // A multiple of every panel width.
// A piece of a file this large is still in the second-level cache when it is packed.
constexpr int64_t kStreamedBytes = 256 << 10;
// Even, for pairs, and enough that each panel is written in runs of whole pages.
constexpr int64_t kStreamedRows = 16;

}  // namespace

Result<PackedMatrices> PackedMatrices::Prepare(Problem& problem, int input,
                                               const TensorDesc& layout,
                                               std::optional<FloatGemm> float_gemm) {
  const int rank = layout.rank();
  const int64_t k_size = layout.shape[rank - 2];
  const int64_t columns = layout.shape[rank - 1];
  PackedMatrices matrices;
  matrices.device_ = &CpuDevice::Of(problem);
  matrices.float_gemm_ = float_gemm.value_or(FloatGemm::InFloat32(problem));
  matrices.input_ = input;
  matrices.layout_ = layout;
  matrices.count_ = CountOf(layout.shape, 0, rank - 2);
  const IntegerGemm& integers = matrices.device_->integer_gemm();
  matrices.floats_per_matrix_ =
      layout.type == DType::kInt8
          ? RoundUp<int64_t>(columns, integers.lanes) / 4 * IntegerColumnBytes(integers, k_size)
          : matrices.float_gemm_.PackedWords(k_size, columns);
  if (!problem.IsConstant(input)) return matrices;

  const bool streams = matrices.CanStream(problem.inputs()[input].constant);
  const FloatGemm& form = matrices.float_gemm_;
  const Packing packing = {form.slices()   ? "cpu.slices"
                           : form.rounds() ? "cpu.pairs"
                                           : "cpu.panels",
                           {k_size, columns, layout.strides.back()},
                           streams};
  const auto pack = [&](const Constant& constant, void* packed) -> Status {
    auto* panels = static_cast<float*>(packed);
    if (streams) {
      TIERCEL_TRY(matrices.PackFromFile(constant, problem.pool().allocator(), panels));
    } else {
      matrices.Pack(constant.data, constant.type, panels);
    }
    if (form.slices()) matrices.ScaleSlices(form.Sliced(k_size, columns), panels);
    return {};
  };
  TIERCEL_ASSIGN(
      const void* packed,
      problem.Pack(input, packing, SaturatedSize(matrices.scratch_floats() * sizeof(float)), pack));
  matrices.constant_ = static_cast<const float*>(packed);
  return matrices;
}

const float* PackedMatrices::Get(const RunArgs& args, float* scratch) const {
  if (constant_ != nullptr) return constant_;
  Pack(args.inputs[input_], layout_.type, scratch);
  return scratch;
}

void PackedMatrices::ScaleSlices(const SlicedMatrix& sliced, float* packed) const {
  const int threads = device_->ThreadsFor(static_cast<double>(count_ * floats_per_matrix_));
  ParallelFor(threads, count_ * sliced.slices(), [&](int64_t task, int /*slot*/) {
    sliced.ScaleWeights(task % sliced.slices(),
                        packed + task / sliced.slices() * floats_per_matrix_);
  });
}

bool PackedMatrices::lies_by_columns() const {
  return layout_.strides.back() != 1 && layout_.shape.back() != 1;
}

bool PackedMatrices::CanStream(const Constant& constant) const {
  // A column of int8 is packed whole, with its sum.
  return constant.data == nullptr && std::cmp_greater(constant.bytes() / count_, kStreamedBytes) &&
         (constant.type != DType::kInt8 || lies_by_columns());
}

// Each task reads some whole rows or columns, whichever are consecutive in the file.
Status PackedMatrices::PackFromFile(const Constant& constant, Allocator& host,
                                    float* packed) const {
  const int64_t k_size = layout_.shape[layout_.rank() - 2];
  const int64_t columns = layout_.shape.back();
  const bool by_columns = lies_by_columns();
  const IntegerGemm& integers = device_->integer_gemm();
  const bool is_int8 = constant.type == DType::kInt8;
  const int64_t panel_width = is_int8 ? integers.panel_width : float_gemm_.panel_width();
  const int64_t lines = by_columns ? columns : k_size;
  const int64_t line_bytes =
      (by_columns ? k_size : columns) * static_cast<int64_t>(SizeOf(constant.type));
  const int64_t at_once = std::min(lines, RoundUp(CeilDiv(kStreamedBytes, line_bytes),
                                                  by_columns ? panel_width : kStreamedRows));
  const int64_t parts = CeilDiv(lines, at_once);
  const int threads = static_cast<int>(std::min<int64_t>(device_->threads(), count_ * parts));
  const size_t piece_capacity = RoundUp<size_t>(at_once * line_bytes, kAlignment);
  Buffer pieces;
  TIERCEL_TRY(pieces.Reserve(host, threads * piece_capacity));
  return ParallelTry(threads, count_ * parts, [&](int64_t task, int slot) -> Status {
    const int64_t matrix = task / parts;
    const int64_t begin = task % parts * at_once;
    const Part part = {begin, std::min(at_once, lines - begin)};
    const std::span piece(pieces.data() + slot * piece_capacity, part.size * line_bytes);
    TIERCEL_TRY(constant.stored->Read((matrix * lines + begin) * line_bytes, piece));
    float* panels = packed + matrix * floats_per_matrix_;
    if (!by_columns) {
      float_gemm_.PackBlock({piece.data(), constant.type, columns}, k_size, part, {0, columns},
                            panels);
    } else if (const Source block = {piece.data(), constant.type, 1, k_size}; is_int8) {
      PackIntegerPanels(
          integers, block, k_size, {0, part.size},
          reinterpret_cast<int8_t*>(panels) + begin * IntegerColumnBytes(integers, k_size));
    } else {
      float_gemm_.PackBlock(block, k_size, {0, k_size}, part, panels);
    }
    return {};
  });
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
    const int64_t k_size = layout_.shape[rank - 2];
    const int64_t begin = task % parts * kColumnsPerTask;
    const Part part = {begin, std::min(kColumnsPerTask, columns - begin)};
    float* panels = packed + matrix * floats_per_matrix_;
    if (type == DType::kInt8) {
      PackIntegerPanels(device_->integer_gemm(), source, k_size, part, panels);
    } else {
      float_gemm_.Pack(source, k_size, part, panels);
    }
  });
}

}  // namespace tiercel::cpu
