#pragma once

#include <optional>
#include <vector>

#include "graph/ir/graph.h"

// Questions that rules ask of values. Each takes null and then says no, so they can be chained.

namespace tiercel::graph {

// The node that makes `value`, if it is that operator.
template <class Parameters>
Node* MadeBy(const Value* value) {
  Node* node = value != nullptr ? value->producer() : nullptr;
  return node != nullptr && node->As<Parameters>() != nullptr ? node : nullptr;
}

// A primitive is a Map of one instruction whose operands are the Map's inputs, in order. Until
// fusion, every Map is split into primitives, with one-element constants of rank 0 and, where the
// order is free, on the right.
std::optional<Opcode> PrimitiveOpcode(const Node& node);
Node* Primitive(const Value* value, Opcode opcode);

// The value of a constant of rank 0. Integers over 2^53 are rounded.
std::optional<double> ScalarOf(const Value* value);
// Whether `value` is a constant with elements, all of them zero.
bool IsZeros(const Value* value);

// For a primitive `x opcode scalar`.
struct WithScalar {
  Value* x;
  double scalar;
};
std::optional<WithScalar> MatchWithScalar(const Value* value, Opcode opcode);
// x * scalar or x / (1 / scalar), for floats and a finite scalar.
std::optional<WithScalar> MatchScaled(const Value* value);

// Whether all uses of `value`, of which there are some, are by one node.
bool HasOneUser(const Value* value);
// The node that reads `value`, if it has exactly one use and that is not as a result.
Node* OnlyUse(const Value* value);

// Whether `value` becomes a result through a few Maps and views alone. A result is stored as it is
// declared, so its smallest columns count as much as its largest.
bool BecomesResult(const Value* value, int depth = 0);

// True is a proof.
bool HasShape(const Value* value, const Shape& shape);
bool SameShape(const Value* a, const Value* b);
// With leading dimensions of size 1, up to `rank`.
Shape Padded(const Shape& shape, int rank);
Shape WithoutUnits(const Shape& shape);
Shape Permuted(const Shape& shape, const Dims& permutation);
Dims Inverse(const Dims& permutation);

// A host operand's axes of a tensor of that rank, counted from the front.
std::optional<std::vector<int64_t>> AxesOf(const Value* operand, int rank);

// Whether `value` is a scalar so low that adding it to a score is the same as selecting it.
bool IsMaskFill(const Value* value);

// Whether each window of the Pool holds an element of its input, if that has any.
bool AlwaysSeesInput(const PoolOp& pool);

// Whether the node only moves, maps or reduces elements.
bool IsLight(const Node& node);
// Whether an input or an output is float32.
bool TouchesFloat32(const Node& node);

// A MatMul or Conv without an epilogue.
Node* BareGemm(const Value* value);
// Whether `value` is a constant that varies only along the last dimension of `gemm`, and does
// not enlarge it.
bool IsPerColumn(const Value* value, const Value* gemm);

}  // namespace tiercel::graph
