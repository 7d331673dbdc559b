#include "lite/plan/step_cost.h"

#include <algorithm>

namespace tiercel::lite {
namespace {

// Counts once what is broadcast.
double BytesOf(const TensorDesc& desc) {
  auto bytes = static_cast<int64_t>(SizeOf(desc.type));
  for (int axis = 0; axis < desc.rank(); ++axis) {
    if (desc.strides[axis] != 0) bytes *= desc.shape[axis];
  }
  return static_cast<double>(bytes);
}

// Whether it reads only as much of its first input as it gives.
bool Picks(const Op& op) {
  return std::holds_alternative<GatherOp>(op) || std::holds_alternative<BlockGatherOp>(op);
}

int64_t OperationsPerElement(const Op& op, std::span<const Operand> inputs, int64_t elements) {
  if (const auto* map = std::get_if<MapOp>(&op)) {
    return std::ranges::count_if(
        map->program, [](const Instruction& step) { return OperandCount(step.opcode) > 0; });
  }
  if (inputs.empty() || Picks(op) || OperandsOf(op).in_place) return 0;
  const Dims& x = inputs[0].desc.shape;
  if (std::holds_alternative<MatMulOp>(op) || std::holds_alternative<BlockMatMulOp>(op) ||
      std::holds_alternative<ExpertMatMulOp>(op) || std::holds_alternative<RecurrentOp>(op))
    return 2 * x.back();
  if (std::holds_alternative<ConvOp>(op))
    return 2 * inputs[1].desc.elements() / inputs[1].desc.shape[0];
  if (std::holds_alternative<LocalConvOp>(op)) {
    const Dims& w = inputs[1].desc.shape;
    return 2 * w[3] * w[4] * w[5];
  }
  if (std::holds_alternative<AttentionOp>(op)) {
    const Dims& v = inputs[2].desc.shape;
    return 2 * v[1] * (x[3] + v[3]) / v[3];
  }
  return std::max<int64_t>(1, inputs[0].desc.elements() / elements);
}

}  // namespace

void StepCost::Add(const Op& op, std::span<const Operand> inputs, std::span<const Operand> outputs,
                   bool reads_chain, bool writes_chain) {
  if (const int64_t elements = outputs[0].desc.elements(); elements != 0) {
    operations += static_cast<double>(elements) *
                  static_cast<double>(OperationsPerElement(op, inputs, elements));
  }
  for (size_t i = reads_chain ? 1 : 0; i < inputs.size(); ++i) {
    // How many pages a step touches is not known until it runs.
    if (i == 0 ? OperandsOf(op).in_place : i == 1 && IdOf(op) == PagedAttentionOp::kId) continue;
    const bool picks = i == 0 && Picks(op);
    if (inputs[i].host_values.empty()) bytes += BytesOf(picks ? outputs[0].desc : inputs[i].desc);
  }
  if (writes_chain || OperandsOf(op).in_place) return;
  for (const Operand& output : outputs) bytes += BytesOf(output.desc);
}

}  // namespace tiercel::lite
