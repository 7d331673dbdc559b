#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// Tensor cores read and write pixels of whole 16-byte vectors.
constexpr int64_t kChannelMultiple = 8;
// For fewer, padding would add much work.
constexpr int64_t kLeastChannels = 32;

bool IsPlainFloatConv(const Node* node) {
  return node != nullptr && node->As<ConvOp>() != nullptr && node->As<ConvOp>()->groups == 1 &&
         node->input(1)->is_constant() && IsFloat(node->input(1)->type()) &&
         !IsNarrow(node->input(1)->type());
}

// `x` followed by its own first `count` along `axis`.
Value* WithRepeats(Rewriter& r, Value* x, int axis, int64_t count) {
  return r.Add(ConcatOp{axis}, {x, r.Slice(x, axis, 0, count)});
}

// `x` with more channels after its own, if a Conv makes an odd number of them for one use.
Value* Widened(Rewriter& r, const Value* x) {
  const Node* first = x->producer();
  if (!IsPlainFloatConv(first) || OnlyUse(x) == nullptr || !x->has_rank()) return nullptr;
  const int64_t channels = x->shape().back().number().value_or(0);
  if (channels < kLeastChannels || channels % kChannelMultiple == 0) return nullptr;
  const int64_t extra = kChannelMultiple - channels % kChannelMultiple;
  Values inputs = first->inputs();
  const std::span operands = std::span(inputs).subspan(kFirstEpilogueOperand);
  for (const Value* operand : operands) {
    if (!IsPerColumn(operand, x) || Product(operand->shape()) != channels) return nullptr;
  }

  // The new channels repeat old ones. Zero filters would make NaN of an infinity that the
  // activation removes.
  inputs[1] = WithRepeats(r, inputs[1], 0, extra);
  for (Value*& operand : operands) operand = WithRepeats(r, operand, operand->rank() - 1, extra);
  return r.Repeat(*first, inputs);
}

// The filters for an input whose first `count` channels are repeated at its end. Each copy gets
// half of its weights, since zeros would make NaN of an infinity.
Value* ForRepeats(Rewriter& r, Value* filters, int64_t count) {
  const int axis = filters->rank() - 1;
  Value* halves =
      r.Apply(Opcode::kMul, {r.Slice(filters, axis, 0, count), r.Scalar(filters->type(), 0.5)});
  return r.Add(ConcatOp{axis},
               {halves, r.Slice(filters, axis, count, filters->shape().back()), halves});
}

}  // namespace

bool PadChannels(Rewriter& r, Node& node) {
  // The Transpose back to channels first ends in a copy anyway.
  const bool transposes = node.As<TransposeOp>() != nullptr;
  if (!transposes && !IsPlainFloatConv(&node)) return false;
  Values inputs = node.inputs();
  Value* wide = Widened(r, inputs[0]);
  if (wide == nullptr) return false;
  if (transposes) {
    inputs[0] = r.Slice(wide, wide->rank() - 1, 0, inputs[0]->shape().back());
  } else {
    inputs[0] = wide;
    inputs[1] = ForRepeats(r, inputs[1],
                           wide->shape().back().offset() - node.input(0)->shape().back().offset());
  }
  return r.Replace(node, r.Repeat(node, inputs));
}

}  // namespace tiercel::graph
