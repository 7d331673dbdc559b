#include <algorithm>
#include <cmath>

#include "dnn/core/elements.h"
#include "dnn/core/extended_epilogue.h"
#include "dnn/core/views.h"
#include "graph/passes/dequantized.h"
#include "graph/passes/magnitudes.h"
#include "graph/passes/match.h"
#include "graph/passes/program_composer.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

bool HasConversion(ScalarProgram program) {
  return std::ranges::any_of(program, RoundsToItsType, &Instruction::opcode);
}

// Constants of rank 0 become immediates only after this rule has been offered the Map.
bool AddsRoundingConstant(const Node& map) {
  return std::ranges::count(map.As<MapOp>()->program, Opcode::kAdd, &Instruction::opcode) != 0 &&
         std::ranges::any_of(map.inputs(), IsRoundingAddend);
}

bool IsAddition(std::optional<Opcode> opcode) {
  return opcode == Opcode::kAdd || opcode == Opcode::kSub;
}

// Views of constants are folded only after the rule that made them.
const Value* BehindViews(const Value* x) {
  while (x->producer() != nullptr && IsView(x->producer()->op())) x = x->producer()->input(0);
  return x;
}

// Whether float32 holds `x` and the integers next to it.
bool IsWhole(double x) { return x == std::trunc(x) && std::abs(x) < 0x1p24; }

bool HoldsWholeNumbers(const Value* x) {
  if (!x->is_constant()) return false;
  const auto count = static_cast<int64_t>(x->byte_size() / SizeOf(x->type()));
  for (int64_t i = 0; i < count; ++i) {
    if (!IsWhole(LoadScalar(x->data(), x->type(), i).real)) return false;
  }
  return true;
}

// Whether an addition in the epilogue may be meant to round. One of whole numbers, such as that of
// a zero point, is exact.
bool RoundsByAdding(ScalarProgram epilogue, const Values& operands) {
  struct Register {
    bool whole = false;
    bool large = false;
  };
  std::vector<Register> registers;
  for (const Instruction& instruction : epilogue) {
    const Opcode opcode = instruction.opcode;
    Register result;
    if (!IsFloat(instruction.type) || opcode == Opcode::kRound) {
      result.whole = true;
    } else if (opcode == Opcode::kConstant) {
      const double x = instruction.constant().real;
      result = {IsWhole(x), IsRoundingImmediate(x)};
    } else if (opcode == Opcode::kInput && instruction.immediate != 0) {
      const Value* x = BehindViews(operands[instruction.immediate - 1]);
      result = {HoldsWholeNumbers(x), IsRoundingAddend(x)};
    } else if (opcode == Opcode::kCast) {
      result = registers[instruction.operands[0]];
    } else if (IsAddition(opcode) || opcode == Opcode::kMin || opcode == Opcode::kMax) {
      const Register a = registers[instruction.operands[0]];
      const Register b = registers[instruction.operands[1]];
      result.whole = a.whole && b.whole;
      if (IsAddition(opcode) && !result.whole && (a.large || b.large)) return true;
    }
    registers.push_back(result);
  }
  return false;
}

// Whether some kernel for the GEMM takes the extended epilogue.
bool IsDenseLayer(const Node& gemm) {
  const auto* conv = gemm.As<ConvOp>();
  return gemm.input(1)->is_constant() &&
         (conv != nullptr ? conv->groups == 1 : gemm.As<MatMulOp>() != nullptr);
}

// Asks the matchers that the backends use, with 2 standing for every symbolic size.
bool IsFusible(const Op& op, bool extended, DType type, const Shape& shape,
               const Values& operands) {
  const auto describe = [](DType element, const Shape& symbolic) {
    Dims dims;
    for (const Dim& dim : symbolic) dims.push_back(dim.number().value_or(2));
    Operand operand;
    operand.desc = TensorDesc::Dense(element, dims);
    return operand;
  };
  std::vector<Operand> inputs(kFirstEpilogueOperand, describe(type, {}));
  for (const Value* operand : operands) {
    if (operand->rank() < 1 || operand->shape().back() != shape.back()) return false;
    inputs.push_back(describe(operand->type(), operand->shape()));
    if (BehindViews(operand)->is_constant()) inputs.back().constant.data = operand;
  }
  Operand output = describe(type, shape);
  const Problem problem({}, op, Precision::kFp32, inputs, {&output, 1});
  return extended ? MatchExtendedEpilogue(problem).has_value()
                  : MatchStandardEpilogue(problem).has_value();
}

// `x` broadcasts to `seen`, a Reshape of `made`. Gives what broadcasts to `made` in the same way.
Value* BeforeReshape(Rewriter& r, Value* x, const Shape& seen, const Shape& made) {
  if (seen == made || x->rank() == 0) return x;
  const Shape shape = Padded(x->shape(), seen.size());
  int first = 0;
  while (first < shape.size() && shape[first] == 1) ++first;
  if (!std::equal(shape.begin() + first, shape.end(), seen.begin() + first)) return nullptr;
  for (int axis = made.size() - 1; axis >= 0; --axis) {
    const auto tail = Shape(std::span(made).subspan(axis));
    if (Product(tail) == Product(shape)) return r.Reshape(x, tail);
  }
  return nullptr;
}

// The GEMM whose output only the Map `node` reads, perhaps through a Reshape, as `seen`.
const Node* GemmBehind(const Node& node, const Value* seen) {
  const Node* reshape = MadeBy<ReshapeOp>(seen);
  const Value* made = reshape != nullptr ? reshape->input(0) : seen;
  const Node* gemm = made->producer();
  const bool fits = gemm != nullptr && EpilogueOf(gemm->op()) != nullptr && HasOneUser(seen) &&
                    HasOneUser(made) && made->has_rank() && SameShape(seen, node.output());
  return fits ? gemm : nullptr;
}

// The register that holds the GEMM's output.
int InlineEpilogue(ProgramComposer& composer, const Node& gemm) {
  std::vector<int> arguments = {composer.Sum()};
  for (int i = kFirstEpilogueOperand; i < gemm.input_count(); ++i) {
    arguments.push_back(composer.Load(gemm.input(i)));
  }
  const ScalarProgram epilogue = *EpilogueOf(gemm.op());
  return epilogue.empty() ? arguments[0] : composer.Inline(epilogue, arguments);
}

Value* WithEpilogue(Rewriter& r, const Node& gemm, const Op& op, const Values& operands) {
  Values inputs = {gemm.input(0), gemm.input(1)};
  inputs.insert(inputs.end(), operands.begin(), operands.end());
  return EpilogueOf(op)->empty() ? nullptr : r.Add(op, inputs);
}

Value* Absorb(Rewriter& r, const Node& node, Value* seen) {
  const Node* gemm = GemmBehind(node, seen);
  const DType type = node.output()->type();
  if (gemm == nullptr || gemm->input(0)->type() != type || seen->type() != type) return nullptr;
  const Shape& made = gemm->output()->shape();
  ProgramComposer composer = ProgramComposer::ForEpilogue(type);
  const int sum = InlineEpilogue(composer, *gemm);
  std::vector<int> arguments;
  for (Value* x : node.inputs()) {
    if (x != seen) x = BeforeReshape(r, x, seen->shape(), made);
    // The standard form adds no immediates, so one becomes a bias.
    if (ScalarOf(x) && PrimitiveOpcode(node) == Opcode::kAdd && made.back().number()) {
      x = r.Broadcast(x, {made.back()});
    }
    if (x == nullptr || !AccumulatesInFloat32(x->type())) return nullptr;
    arguments.push_back(x == seen ? sum : composer.Load(x));
  }
  const int result = composer.Inline(node.As<MapOp>()->program, arguments);
  Op op = gemm->op();
  *EpilogueOf(op) = composer.Finish(composer.Cast(result, type));
  if (!IsFusible(op, IsDenseLayer(*gemm), type, made, composer.inputs())) return nullptr;
  return r.Reshape(WithEpilogue(r, *gemm, op, composer.inputs()), seen->shape());
}

// A Map that makes a whole operand from integers: it dequantizes, or corrects for a zero point.
const Node* IntegerSource(const Value* x, const Value* seen) {
  const Node* map = MadeBy<MapOp>(x);
  const auto is_integer = [](const Value* input) { return IsInteger(input->type()); };
  const bool fits = map != nullptr && HasOneUser(x) && SameShape(x, seen) &&
                    std::ranges::all_of(map->inputs(), is_integer);
  return fits ? map : nullptr;
}

// Whatever of the epilogue a backend cannot fuse is one Map, as it would have been anyway.
Value* AbsorbAfterIntegers(Rewriter& r, const Node& node, Value* seen) {
  const Node* gemm = GemmBehind(node, seen);
  if (gemm == nullptr || !IsQuantized(gemm->input(0)->type())) return nullptr;
  // A float8 result is rounded as it is stored, unless a conversion has done that.
  const ScalarProgram own = *EpilogueOf(gemm->op());
  if (IsNarrow(seen->type()) && (own.empty() || !RoundsToItsType(own.back().opcode)))
    return nullptr;
  // Eight bits are the cheapest to store, so they go only once it is known what takes their place.
  const Node* next = OnlyUse(node.output());
  if (IsQuantized(seen->type()) && next != nullptr && next->As<MapOp>() != nullptr) return nullptr;
  ProgramComposer composer = ProgramComposer::ForEpilogue(gemm->input(0)->type());
  const int sum = InlineEpilogue(composer, *gemm);
  bool loaded = true;
  const auto load = [&](Value* x) {
    x = BeforeReshape(r, x, seen->shape(), gemm->output()->shape());
    loaded = loaded && x != nullptr;
    return loaded ? composer.Load(x) : sum;
  };
  std::vector<int> arguments;
  for (Value* x : node.inputs()) {
    if (const Node* source = IntegerSource(x, seen)) {
      std::vector<int> integers;
      for (Value* input : source->inputs()) integers.push_back(load(input));
      arguments.push_back(composer.Inline(source->As<MapOp>()->program, integers));
    } else {
      arguments.push_back(x == seen ? sum : load(x));
    }
  }
  Op op = gemm->op();
  *EpilogueOf(op) = composer.Finish(composer.Inline(node.As<MapOp>()->program, arguments));
  // A kernel may gather a chain of additions and multiplications into one of each.
  if (!loaded || RoundsByAdding(*EpilogueOf(op), composer.inputs())) return nullptr;
  return r.Reshape(WithEpilogue(r, *gemm, op, composer.inputs()), seen->shape());
}

}  // namespace

bool FuseEpilogue(Rewriter& r, Node& node) {
  const auto* map = node.As<MapOp>();
  if (map == nullptr || !AccumulatesInFloat32(node.output()->type()) || HasConversion(map->program))
    return false;
  // A kernel adds the parts of its epilogue in any order, and may start its accumulators from the
  // bias.
  if (AddsRoundingConstant(node)) return false;
  return std::ranges::any_of(node.inputs(),
                             [&](Value* x) { return r.Replace(node, Absorb(r, node, x)); });
}

bool FuseIntegerEpilogue(Rewriter& r, Node& node) {
  if (node.As<MapOp>() == nullptr) return false;
  return std::ranges::any_of(
      node.inputs(), [&](Value* x) { return r.Replace(node, AbsorbAfterIntegers(r, node, x)); });
}

}  // namespace tiercel::graph
