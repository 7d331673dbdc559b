#include <algorithm>

#include "graph/passes/match.h"
#include "graph/passes/program_composer.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// Exporters put two or three views between the steps that make a mask.
constexpr size_t kMaxViews = 4;

// Whether doing the program again for each copy that broadcasting makes beats storing its result.
bool IsCheap(ScalarProgram program) {
  constexpr Opcode kSlow[] = {Opcode::kDiv, Opcode::kMod, Opcode::kRem, Opcode::kPow,
                              Opcode::kQuantize};
  return std::ranges::none_of(program, [&](const Instruction& i) {
    const bool transcendental = i.opcode >= Opcode::kSqrt && i.opcode <= Opcode::kAtanh;
    return transcendental || std::ranges::count(kSlow, i.opcode) != 0 || i.type == DType::kFloat64;
  });
}

// Inside a program only a conversion rounds, and eight bits are too few to let that pass.
bool RoundsOnStoring(const Node& map) {
  return IsNarrow(map.output()->type()) && !RoundsToItsType(map.As<MapOp>()->program.back().opcode);
}

bool IsFusible(const Node* producer, const Value* seen, const Node& consumer) {
  return producer != nullptr && HasOneUser(producer->output()) && !RoundsOnStoring(*producer) &&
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
