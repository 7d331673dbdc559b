#include <algorithm>
#include <cmath>
#include <cstring>

#include "dnn/core/elements.h"
#include "graph/passes/magnitudes.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

Value* ConstantOf(Rewriter& r, const Instruction& instruction) {
  std::vector<int64_t> storage(1);
  StoreScalar(storage.data(), instruction.type, 0, instruction.constant());
  return r.graph().Constant(instruction.type, {}, AdoptBytes(std::move(storage)));
}

// The value of one instruction of the Map `node`.
Value* Emit(Rewriter& r, const Node& node, const Instruction& instruction, const Values& operands) {
  switch (instruction.opcode) {
    case Opcode::kInput:
      return node.inputs()[instruction.immediate];
    case Opcode::kConstant:
      return ConstantOf(r, instruction);
    case Opcode::kCast:
      return r.Cast(operands[0], instruction.type);
    case Opcode::kQuantize:
      return r.Quantize(operands[0], operands[1], operands[2], instruction.type);
    default:
      return r.Apply(instruction.opcode, operands);
  }
}

// An input that the result does not depend on still has a say in its shape.
bool ReadsEveryInput(ScalarProgram program, int input_count) {
  std::vector<bool> live(program.size());
  std::vector<bool> read(input_count);
  live.back() = true;
  for (size_t i = program.size(); i-- > 0;) {
    if (!live[i]) continue;
    if (program[i].opcode == Opcode::kInput) read[program[i].immediate] = true;
    for (int k = 0; k < OperandCount(program[i].opcode); ++k) live[program[i].operands[k]] = true;
  }
  return std::ranges::count(read, false) == 0;
}

// A uniform float stays a tensor, which is the form that a bias fuses in, unless it is zero or a
// factor of one. PyTorch exports a group norm with a factor of one for each group.
bool IsUniform(const Value* value, const Node& map) {
  if (!value->is_constant() || value->rank() == 0 || value->byte_size() == 0) return false;
  const size_t width = SizeOf(value->type());
  const size_t rest = value->byte_size() - width;
  if (std::memcmp(value->data(), value->data() + width, rest) != 0) return false;
  return rest == 0 || !IsFloat(value->type()) || IsZeros(value) ||
         (PrimitiveOpcode(map) == Opcode::kMul &&
          LoadScalar(value->data(), value->type(), 0).real == 1);
}

bool IsCommutative(Opcode opcode) {
  constexpr Opcode kCommutative[] = {Opcode::kAdd, Opcode::kMul, Opcode::kMin, Opcode::kMax,
                                     Opcode::kAnd, Opcode::kOr,  Opcode::kXor, Opcode::kEqual};
  return std::ranges::count(kCommutative, opcode) != 0;
}

// Adding zero counts, though it would turn -0 into 0.
bool IsNeutral(Opcode opcode, DType type, double scalar) {
  switch (opcode) {
    case Opcode::kAdd:
    case Opcode::kSub:
    case Opcode::kOr:
    case Opcode::kXor:
      return scalar == 0;
    case Opcode::kMul:
    case Opcode::kDiv:
    case Opcode::kPow:
      return scalar == 1;
    case Opcode::kAnd:
      return type == DType::kBool && scalar != 0;
    case Opcode::kMin:
      return scalar == INFINITY;
    case Opcode::kMax:
      return scalar == -INFINITY;
    default:
      return false;
  }
}

// Whether a cast loses nothing, so that casting again might as well start from `from`.
bool IsExact(DType from, DType to) {
  if (IsNarrow(to) || IsOpaque(to) || IsOpaque(from)) return false;
  if (from == DType::kBool) return true;
  if (from == DType::kFloat8E8M0 && to == DType::kFloat16) return false;
  if (SizeOf(to) <= SizeOf(from) || IsFloat(from) != IsFloat(to)) return false;
  return IsFloat(to) || IsSignedInteger(to);
}

// `x` in the shape of the node's output.
Value* Spread(Rewriter& r, const Node& node, Value* x) {
  return node.output()->has_rank() ? r.Broadcast(x, node.output()->shape()) : nullptr;
}

Value* SimplifyBinary(Rewriter& r, const Node& node, Opcode opcode) {
  Value* x = node.input(0);
  Value* y = node.input(1);
  if (x->is_constant() && !y->is_constant() && IsCommutative(opcode))
    return r.Apply(opcode, {y, x});
  const std::optional<double> scalar = ScalarOf(y);
  if (scalar && IsNeutral(opcode, x->type(), *scalar)) return x;
  if (x->is_constant()) return nullptr;
  if (opcode == Opcode::kSub && y->is_constant() && IsFloat(x->type())) {
    return r.Apply(Opcode::kAdd, {x, r.Apply(Opcode::kNeg, {y})});
  }
  if (!scalar) return nullptr;
  if (opcode == Opcode::kPow && *scalar == 2) return r.Apply(Opcode::kMul, {x, x});
  if (x->type() == DType::kBool && (opcode == Opcode::kAnd || opcode == Opcode::kOr)) {
    return Spread(r, node, y);
  }
  return nullptr;
}

Value* Simplify(Rewriter& r, const Node& node, Opcode opcode) {
  if (node.input_count() == 2) return SimplifyBinary(r, node, opcode);
  Value* x = node.input(0);
  if (opcode == Opcode::kSelect) {
    if (const auto chosen = ScalarOf(x)) return Spread(r, node, node.input(*chosen != 0 ? 1 : 2));
    const Node* negation = Primitive(x, Opcode::kNot);
    if (negation == nullptr) return nullptr;
    return r.Apply(opcode, {negation->input(0), node.input(2), node.input(1)});
  }
  const Node* same = Primitive(x, opcode);
  if (opcode == Opcode::kCast) {
    const DType type = node.output()->type();
    if (x->type() == type) return x;
    if (same != nullptr && IsExact(same->input(0)->type(), x->type())) {
      return r.Cast(same->input(0), type);
    }
  }
  const bool involution = opcode == Opcode::kNot || opcode == Opcode::kNeg;
  return involution && same != nullptr ? same->input(0) : nullptr;
}

// A zero point is added to whole numbers, so it is not there to round them.
bool IsZeroPoint(const Value* addend, const Value* x) {
  const Node* cast = Primitive(x, Opcode::kCast);
  const bool whole = Primitive(x, Opcode::kRound) != nullptr ||
                     (cast != nullptr && IsInteger(cast->input(0)->type()));
  return whole && Magnitudes::Of(addend).greatest <= UINT8_MAX;
}

}  // namespace

bool SplitMap(Rewriter& r, Node& node) {
  const auto* map = node.As<MapOp>();
  if (map == nullptr || PrimitiveOpcode(node)) return false;
  Values registers;
  for (const Instruction& instruction : map->program) {
    Values operands;
    for (int k = 0; k < OperandCount(instruction.opcode); ++k) {
      operands.push_back(registers[instruction.operands[k]]);
    }
    registers.push_back(Emit(r, node, instruction, operands));
  }
  const bool whole = ReadsEveryInput(map->program, node.input_count());
  return r.Replace(node, whole ? registers.back() : Spread(r, node, registers.back()));
}

bool SinkBroadcast(Rewriter& r, Node& node) {
  if (node.As<MapOp>() == nullptr) return false;
  Values inputs = node.inputs();
  for (Value*& input : inputs) {
    if (const Node* broadcast = MadeBy<BroadcastOp>(input)) {
      input = broadcast->input(0);
    } else if (IsUniform(input, node)) {
      input = r.graph().Constant(input->type(), {}, input->bytes());
    }
  }
  return inputs != node.inputs() && r.Replace(node, Spread(r, node, r.Repeat(node, inputs)));
}

bool SimplifyArithmetic(Rewriter& r, Node& node) {
  const std::optional<Opcode> opcode = PrimitiveOpcode(node);
  return opcode && r.Replace(node, Simplify(r, node, *opcode));
}

bool RoundSum(Rewriter& r, Node& node) {
  const std::optional<Opcode> opcode = PrimitiveOpcode(node);
  if (opcode != Opcode::kAdd && opcode != Opcode::kSub) return false;
  const DType type = node.output()->type();
  const int addend = node.input(1)->is_constant() ? 1 : 0;
  if (!IsHalfWidth(type) || !IsMeantToRound(node.output(), node.input(addend)) ||
      IsZeroPoint(node.input(addend), node.input(1 - addend))) {
    return false;
  }
  Values wide = node.inputs();
  for (Value*& x : wide) x = r.Cast(x, DType::kFloat32);
  return r.Replace(node, r.Cast(r.Apply(*opcode, wide), type));
}

}  // namespace tiercel::graph
