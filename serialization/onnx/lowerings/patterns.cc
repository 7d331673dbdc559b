#include "serialization/onnx/lowerings/patterns.h"

namespace tiercel::onnx {
namespace {

// The last input of the instruction that makes `x`. Null if `x` is, or if something else makes it.
graph::Value* LastOperandOf(const graph::Value* x, Opcode opcode) {
  const graph::Node* node = x != nullptr ? MadeByInstruction(x, opcode) : nullptr;
  return node != nullptr ? node->input(node->input_count() - 1) : nullptr;
}

struct RowReduction {
  graph::Value* input;
  int axis;
};

// The reduction that makes `x`, if it is of that kind and along one axis, which it keeps.
std::optional<RowReduction> MatchRowReduction(Emitter& emit, const graph::Value* x,
                                              ReduceKind kind) {
  const graph::Node* node = x != nullptr ? x->producer() : nullptr;
  const ReduceOp* op = node != nullptr ? node->As<ReduceOp>() : nullptr;
  if (op == nullptr || op->kind != kind || !op->keep_dims || !x->has_rank()) return std::nullopt;
  const std::optional<Ints> axes = emit.Wrap(node->input(1)).KnownInts();
  if (!axes || axes->size() != 1) return std::nullopt;
  return RowReduction{node->input(0), emit.Wrap(node->input(0)).Axis(axes->front())};
}

}  // namespace

const graph::Node* MadeByInstruction(const graph::Value* x, Opcode opcode) {
  const MapOp* map = x->producer() != nullptr ? x->producer()->As<MapOp>() : nullptr;
  const bool fits = map != nullptr && map->program.back().opcode == opcode &&
                    std::ssize(map->program) == OperandCount(opcode) + 1 &&
                    x->producer()->input_count() == OperandCount(opcode);
  return fits ? x->producer() : nullptr;
}

std::optional<Tensor> MatchLogSoftmax(Tensor shifted, Tensor logarithm) {
  Emitter& emit = shifted.emit();
  const auto sum =
      MatchRowReduction(emit, LastOperandOf(logarithm.value(), Opcode::kLog), ReduceKind::kSum);
  if (!sum || LastOperandOf(sum->input, Opcode::kExp) != shifted.value()) return std::nullopt;
  const auto top =
      MatchRowReduction(emit, LastOperandOf(shifted.value(), Opcode::kSub), ReduceKind::kMax);
  if (!top || top->axis != sum->axis || top->input != shifted.value()->producer()->input(0)) {
    return std::nullopt;
  }
  return emit.Add(SoftmaxOp{top->axis, true}, {emit.Wrap(top->input)});
}

}  // namespace tiercel::onnx
