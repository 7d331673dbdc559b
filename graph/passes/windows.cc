#include <cmath>

#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// Adds a Pad's amounts to the window's, if it only grows the spatial dimensions.
bool AddPads(Window& window, const std::vector<int64_t>& pads) {
  const int rank = window.strides.size() + 2;
  if (window.pad_mode != PadMode::kExplicit || std::ssize(pads) != int64_t{2} * rank) return false;
  for (int i = 0; i < 2 * rank; ++i) {
    const int axis = i % rank;
    const bool spatial = axis > 0 && axis < rank - 1;
    if (pads[i] < 0 || pads[i] > (spatial ? INT16_MAX : 0)) return false;
    if (spatial) (i < rank ? window.pads_begin : window.pads_end)[axis - 1] += pads[i];
  }
  return true;
}

bool HasPads(const Window& window) {
  const Dims none(window.strides.size(), 0);
  return window.pads_begin != none || window.pads_end != none;
}

bool PadsWith(ConvOp& conv, DType type, double fill) {
  if (IsByte(type) && !HasPads(conv.window)) conv.pad_value = static_cast<int64_t>(fill);
  return fill == static_cast<double>(conv.pad_value);
}

bool PadsWith(PoolOp& pool, double fill) {
  if (pool.ceil_mode) return false;
  if (pool.kind == PoolKind::kMax) return fill == -INFINITY;
  pool.count_padding |= !HasPads(pool.window);
  return pool.count_padding && fill == 0;
}

}  // namespace

bool AbsorbPad(Rewriter& r, Node& node) {
  const Node* pad = node.input_count() > 0 ? MadeBy<PadOp>(node.input(0)) : nullptr;
  if (pad == nullptr || pad->As<PadOp>()->fill != PadFill::kConstant) return false;
  const auto pads = pad->input(2)->integers();
  const Value* fill = pad->input(1);
  if (!pads || !fill->is_constant()) return false;
  const double value = *ScalarOf(r.graph().Constant(fill->type(), {}, fill->bytes()));
  Op op = node.op();
  auto* conv = std::get_if<ConvOp>(&op);
  auto* pool = std::get_if<PoolOp>(&op);
  const bool absorbed =
      (conv != nullptr && PadsWith(*conv, fill->type(), value) && AddPads(conv->window, *pads)) ||
      (pool != nullptr && PadsWith(*pool, value) && AddPads(pool->window, *pads) &&
       AlwaysSeesInput(*pool));
  Values inputs = node.inputs();
  inputs[0] = pad->input(0);
  return absorbed && r.Replace(node, r.Add(op, inputs));
}

}  // namespace tiercel::graph
