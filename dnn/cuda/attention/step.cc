#include "dnn/cuda/attention/step.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

namespace tiercel::cuda::attention {
namespace {

constexpr int kMaskInput = 3;

// The axes are those of the position and of the head.
HeadStrides StridesOf(const TensorDesc& desc, int position, int head) {
  const auto stride = [&](int axis) { return desc.shape[axis] == 1 ? 0 : desc.strides[axis]; };
  return {stride(0), static_cast<int>(stride(position)), static_cast<int>(stride(head)),
          static_cast<int>(stride(3))};
}

HeadStrides MaskStrides(const Problem& problem) {
  return problem.input_count() > kMaskInput ? StridesOf(problem.input(kMaskInput), 2, 1)
                                            : HeadStrides();
}

struct LastDescription final : Extension {
  static Result<Owned<LastDescription>> Create(CudaDevice& device) {
    return MakeOwned<LastDescription>(device.host());
  }

  std::atomic<uint64_t> hash = 0;
};

}  // namespace

const char* AttentionStep::WhyUnsupported(const Problem& problem) {
  if (!AreServed(problem)) return "an unsupported type";
  const Dims& q = problem.input(0).shape;
  const Dims& v = problem.input(2).shape;
  bool fits = std::max({q[1] * q[2], q[2] * q[3], q[2] * v[3], v[1]}) <= kMaxSize;
  for (const Operand& input : problem.inputs()) {
    for (int axis = 1; axis < 4; ++axis) {
      fits &= input.desc.shape[axis] == 1 || std::abs(input.desc.strides[axis]) <= INT32_MAX;
    }
  }
  return fits ? nullptr : "a tensor too large for the kernel's indices";
}

const char* AttentionStep::WhyTensorCoreUnsupported(const Problem& problem, int max_head_size) {
  if (const char* reason = WhyUnsupported(problem)) return reason;
  if (!IsHalfWidth(problem.ComputeType(0))) return "float32";
  for (const int64_t head_size : {problem.input(0).shape[3], problem.input(2).shape[3]}) {
    if (head_size == 0 || head_size % 8 != 0 || head_size > max_head_size)
      return "an unsupported head size";
  }
  return problem.input(1).shape[1] == 0 ? "no keys" : nullptr;
}

AttentionStep::AttentionStep(Problem& problem)
    : problem(problem),
      batch(problem.input(0).shape[0]),
      queries(static_cast<int>(problem.input(0).shape[1])),
      keys(static_cast<int>(problem.input(1).shape[1])),
      key_heads(static_cast<int>(problem.input(1).shape[2])),
      group(static_cast<int>(problem.input(0).shape[2] / key_heads)),
      head_size(static_cast<int>(problem.input(0).shape[3])),
      value_size(static_cast<int>(problem.input(2).shape[3])) {}

MaskKind AttentionStep::mask_kind() const {
  if (problem.input_count() <= kMaskInput) return MaskKind::kNone;
  const HeadStrides mask = MaskStrides(problem);
  return mask.position != 0 || (group > 1 && mask.head != 0) ? MaskKind::kPerRow
                                                             : MaskKind::kPerKey;
}

void AttentionStep::RequireAlignedRows() const {
  const DType type = problem.ComputeType(0);
  for (int i = 0; i < kMaskInput; ++i) {
    const Operand& input = problem.inputs()[i];
    if (input.desc.type != type || !HasAlignedRows(input, 16)) problem.RequireInput(i, type);
  }
}

AttentionParams AttentionStep::Params(int block_rows) const {
  const auto& op = problem.op<AttentionOp>();
  return {.q = StridesOf(problem.input(0), 1, 2),
          .k = StridesOf(problem.input(1), 1, 2),
          .v = StridesOf(problem.input(2), 1, 2),
          .mask = MaskStrides(problem),
          .output = StridesOf(problem.output(), 1, 2),
          .queries = queries,
          .keys = keys,
          .key_heads = Divisor(key_heads),
          .row_blocks = Divisor(CeilDiv(rows(), block_rows)),
          .scale = op.scale};
}

void AttentionStep::Describe(KernelBuilder& builder) const {
  const MaskKind kind = mask_kind();
  builder.Constant("attention::MaskKind", "kMaskKind", {static_cast<int>(kind)});
  builder.Type("Mask", kind == MaskKind::kNone ? DType::kFloat32 : problem.input(kMaskInput).type);
  builder.Type("Element", problem.ComputeType(0));
  builder.Type("Output", problem.output().type);
  builder.Constant("kGroup", group);
  builder.Constant("kCausal", problem.op<AttentionOp>().causal);
  builder.Constant("kHeadSize", head_size);
  builder.Constant("kValueSize", value_size);
}

Result<bool> AttentionStep::IsUnlikeTheLast() const {
  uint64_t hash = problem.op<AttentionOp>().causal;
  for (const int trait : {static_cast<int>(mask_kind()), static_cast<int>(problem.ComputeType(0)),
                          group, head_size, value_size}) {
    hash = hash * 0x9e3779b97f4a7c15 + trait;
  }
  TIERCEL_ASSIGN(LastDescription * last, problem.device<CudaDevice>().Get<LastDescription>());
  return last->hash.exchange(hash) != hash;
}

}  // namespace tiercel::cuda::attention
