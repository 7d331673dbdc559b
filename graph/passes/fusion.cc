#include <algorithm>

#include "dnn/core/epilogue.h"
#include "graph/passes/match.h"
#include "graph/passes/program_composer.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// Exporters put two or three views between the steps that make a mask.
constexpr size_t kMaxViews = 4;

bool HasCast(ScalarProgram program) {
  return std::ranges::any_of(program,
                             [](const Instruction& i) { return i.opcode == Opcode::kCast; });
}

// Asks the matcher that the backends use, with 2 standing for every symbolic size.
bool IsStandard(const Op& op, DType type, const Shape& shape, const Values& operands) {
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
  }
  Operand output = describe(type, shape);
  return MatchStandardEpilogue(Problem({}, op, Precision::kFp32, inputs, {&output, 1})).has_value();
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

// The Map `node` as the end of the epilogue that makes its input `seen`, perhaps through a Reshape.
Value* Absorb(Rewriter& r, const Node& node, Value* seen) {
  const Node* reshape = MadeBy<ReshapeOp>(seen);
  Value* made = reshape != nullptr ? reshape->input(0) : seen;
  const Node* product = made->producer();
  const DType type = node.output()->type();
  if (product == nullptr || EpilogueOf(product->op()) == nullptr || !HasOneUser(seen) ||
      !HasOneUser(made) || !made->has_rank() || !SameShape(seen, node.output()) ||
      product->input(0)->type() != type || made->type() != type) {
    return nullptr;
  }
  ProgramComposer composer = ProgramComposer::ForEpilogue();
  std::vector<int> arguments = {composer.Sum()};
  for (int i = kFirstEpilogueOperand; i < product->input_count(); ++i) {
    arguments.push_back(composer.Load(product->input(i)));
  }
  const ScalarProgram earlier = *EpilogueOf(product->op());
  const int sum = earlier.empty() ? arguments[0] : composer.Inline(earlier, arguments);

  arguments.clear();
  for (Value* x : node.inputs()) {
    if (x != seen) x = BeforeReshape(r, x, seen->shape(), made->shape());
    // The standard form adds no immediates, so one becomes a bias.
    if (ScalarOf(x) && PrimitiveOpcode(node) == Opcode::kAdd && made->shape().back().number()) {
      x = r.Broadcast(x, {made->shape().back()});
    }
    if (x == nullptr || !IsNarrowFloat(x->type())) return nullptr;
    arguments.push_back(x == seen ? sum : composer.Load(x));
  }
  const int result = composer.Inline(node.As<MapOp>()->program, arguments);
  Op op = product->op();
  *EpilogueOf(op) = composer.Finish(composer.Cast(result, type));
  if (EpilogueOf(op)->empty() || !IsStandard(op, type, made->shape(), composer.inputs())) {
    return nullptr;
  }
  Values inputs = {product->input(0), product->input(1)};
  inputs.insert(inputs.end(), composer.inputs().begin(), composer.inputs().end());
  return r.Reshape(r.Add(op, inputs), seen->shape());
}

// Whether doing the program again for each copy that broadcasting makes beats storing its result.
bool IsCheap(ScalarProgram program) {
  constexpr Opcode kSlow[] = {Opcode::kDiv, Opcode::kMod, Opcode::kRem, Opcode::kPow};
  return std::ranges::none_of(program, [&](const Instruction& i) {
    return i.opcode >= Opcode::kSqrt || std::ranges::count(kSlow, i.opcode) != 0;
  });
}

bool IsFusible(const Node* producer, const Value* seen, const Node& consumer) {
  return producer != nullptr && HasOneUser(producer->output()) &&
         (Product(seen->shape()) == Product(consumer.output()->shape()) ||
          IsCheap(producer->As<MapOp>()->program));
}

int Compose(ProgramComposer& composer, const Node& map, const Node* inlined) {
  std::vector<int> arguments;
  for (Value* x : map.inputs()) {
    const bool inside = inlined != nullptr && x == inlined->output();
    arguments.push_back(inside ? Compose(composer, *inlined, nullptr) : composer.Load(x));
  }
  return composer.Inline(map.As<MapOp>()->program, arguments);
}

// With `producer` null, only takes in immediates and repeated inputs.
Value* Fuse(Rewriter& r, const Node& node, const Node* producer) {
  ProgramComposer composer;
  const ScalarProgram program = composer.Finish(Compose(composer, node, producer));
  if (program.empty() || composer.inputs() == node.inputs()) return nullptr;
  return r.Add(MapOp{program}, composer.inputs());
}

bool IsNarrowingView(const Node* node) {
  return node != nullptr && OnlyUse(node->output()) != nullptr &&
         (node->As<ReshapeOp>() != nullptr || node->As<TransposeOp>() != nullptr ||
          node->As<SliceOp>() != nullptr);
}

}  // namespace

bool FuseEpilogue(Rewriter& r, Node& node) {
  const auto* map = node.As<MapOp>();
  if (map == nullptr || !IsNarrowFloat(node.output()->type()) || HasCast(map->program))
    return false;
  return std::ranges::any_of(node.inputs(),
                             [&](Value* x) { return r.Replace(node, Absorb(r, node, x)); });
}

bool FuseMaps(Rewriter& r, Node& node) {
  if (node.As<MapOp>() == nullptr) return false;
  for (const Value* x : node.inputs()) {
    const Node* producer = MadeBy<MapOp>(x);
    if (IsFusible(producer, x, node) && r.Replace(node, Fuse(r, node, producer))) return true;
  }
  return r.Replace(node, Fuse(r, node, nullptr));
}

bool SinkMap(Rewriter& r, Node& node) {
  if (node.As<MapOp>() == nullptr) return false;
  for (Value* seen : node.inputs()) {
    std::vector<const Node*> views;
    const Value* x = seen;
    for (; views.size() < kMaxViews && IsNarrowingView(x->producer()); x = views[0]->input(0)) {
      views.insert(views.begin(), x->producer());
    }
    const Node* map = MadeBy<MapOp>(x);
    if (views.empty() || !IsFusible(map, seen, node) || map->input_count() != 1) continue;
    Value* moved = map->input(0);
    for (const Node* view : views) {
      Values inputs = view->inputs();
      inputs[0] = moved;
      moved = r.Repeat(*view, inputs);
    }
    if (r.Replace(seen, r.Repeat(*map, {moved}))) return true;
  }
  return false;
}

}  // namespace tiercel::graph
