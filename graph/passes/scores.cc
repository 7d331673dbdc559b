#include "graph/passes/scores.h"

#include <algorithm>
#include <unordered_map>

#include "dnn/core/views.h"
#include "graph/passes/magnitudes.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// DeBERTa's position terms are a dozen steps from its Softmax.
constexpr int kMaxDepth = 16;

class ScoreFinder {
 public:
  bool Visit(const Value* value, int depth) {
    Node* node = value->producer();
    if (node == nullptr || !AccumulatesInFloat32(value->type()) || depth > kMaxDepth) return false;
    if (const auto known = visited_.find(node); known != visited_.end()) return known->second;
    bool found = false;
    if (node->As<MatMulOp>() != nullptr) {
      found = AccumulatesInFloat32(node->input(0)->type()) && !node->input(0)->is_constant() &&
              !node->input(1)->is_constant();
      for (int i = kFirstEpilogueOperand; i < node->input_count(); ++i) {
        found |= Visit(node->input(i), depth + 1);
      }
    } else if (IsLight(*node)) {
      for (const Value* input : node->inputs()) found |= Visit(input, depth + 1);
    }
    if (found) steps.push_back(node);
    return visited_[node] = found;
  }

  std::vector<Node*> steps;

 private:
  std::unordered_map<const Node*, bool> visited_;
};

// Repeats steps with float32 in the place of float16.
class Widener {
 public:
  explicit Widener(Rewriter& r) : r_(r) {}

  void Repeat(const Node& step) { widened_[step.output()] = Widen(step); }

  Value* Of(Value* x) {
    if (const auto known = widened_.find(x); known != widened_.end()) return known->second;
    return x->type() == DType::kFloat16 ? r_.Cast(x, DType::kFloat32) : x;
  }

 private:
  Value* Widen(const Node& step) {
    if (step.As<MatMulOp>() != nullptr) {
      if (step.output()->type() != DType::kFloat16) return step.output();
      // The operands stay as they are, and an epilogue that does nothing hands on the accumulators.
      static constexpr Instruction kIdentity[] = {{.type = DType::kFloat32}};
      return BareGemm(step.output()) ? r_.Add(MatMulOp{kIdentity}, step.inputs()) : nullptr;
    }
    Values inputs = step.inputs();
    for (Value*& x : inputs) x = Of(x);
    if (step.As<MapOp>() == nullptr) return r_.Repeat(step, inputs);
    const std::optional<Opcode> opcode = PrimitiveOpcode(step);
    if (opcode != Opcode::kCast) return opcode ? r_.Apply(*opcode, inputs) : nullptr;
    const DType type = step.output()->type();
    const Node* sum = Primitive(step.input(0), Opcode::kAdd);
    if (type == DType::kFloat16 && sum != nullptr && IsMeantToRound(step.output(), sum->input(1))) {
      return r_.Cast(r_.Cast(inputs[0], type), DType::kFloat32);
    }
    return r_.Cast(inputs[0], type == DType::kFloat16 ? DType::kFloat32 : type);
  }

  Rewriter& r_;
  std::unordered_map<const Value*, Value*> widened_;
};

// The input that holds scores or terms of them; -1 if none does.
int ScoresInput(const Node& node) {
  if (node.As<SoftmaxOp>() != nullptr) return 0;
  const bool masked = node.As<AttentionOp>() != nullptr && node.input_count() == 4;
  return masked && node.output()->type() == DType::kFloat32 ? 3 : -1;
}

}  // namespace

std::vector<Node*> ScoreSteps(const Node& node) {
  ScoreFinder finder;
  if (const int input = ScoresInput(node); input >= 0) finder.Visit(node.input(input), 0);
  return std::move(finder.steps);
}

bool WidenScores(Rewriter& r, Node& node) {
  const std::vector<Node*> steps = ScoreSteps(node);
  const auto is_half_matmul = [](const Node* step) {
    return step->As<MatMulOp>() != nullptr && step->output()->type() == DType::kFloat16;
  };
  if (std::ranges::none_of(steps, is_half_matmul)) return false;
  Widener widener(r);
  for (const Node* step : steps) widener.Repeat(*step);
  Values inputs = node.inputs();
  Value*& scores = inputs[ScoresInput(node)];
  scores = widener.Of(scores);
  return r.Replace(node, r.Cast(r.Repeat(node, inputs), node.output()->type()));
}

}  // namespace tiercel::graph
