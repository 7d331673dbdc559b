#include "dnn/cpu/panels.h"

#include <algorithm>

#include "dnn/cpu/integer/integer_panels.h"
#include "dnn/cpu/operands.h"

namespace tiercel::cpu {
namespace {

constexpr int64_t kColumnsPerTask = 256;  // A multiple of every panel width.

}  // namespace

Result<PackedMatrices> PackedMatrices::Prepare(Problem& problem, int input,
                                               const TensorDesc& layout,
                                               std::optional<Multiplier> multiplier) {
  const int rank = layout.rank();
  const int64_t depth = layout.shape[rank - 2];
  const int64_t columns = layout.shape[rank - 1];
  PackedMatrices matrices;
  matrices.device_ = &CpuDevice::Of(problem);
  matrices.multiplier_ = multiplier.value_or(Multiplier::InFloat32(problem));
  matrices.input_ = input;
  matrices.layout_ = layout;
  matrices.count_ = CountOf(layout.shape, 0, rank - 2);
  const IntegerGemm& integers = matrices.device_->integer_gemm();
  matrices.floats_per_matrix_ =
      layout.type == DType::kInt8
          ? RoundUp<int64_t>(columns, integers.lanes) / 4 * IntegerColumnBytes(integers, depth)
          : matrices.multiplier_.PackedWords(depth, columns);
  if (!problem.IsConstant(input)) return matrices;

  const Constant& constant = problem.inputs()[input].constant;
  const Packing packing = {matrices.multiplier_.rounds() ? "cpu.pairs" : "cpu.panels",
                           {depth, columns, layout.strides.back()}};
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
      multiplier_.Pack(source, depth, part, panels);
    }
  });
}

}  // namespace tiercel::cpu
