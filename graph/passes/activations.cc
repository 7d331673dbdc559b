// Recognizes activations that were exported as formulas: LogSoftmax, and the gated ones. GELU, SiLU
// and hard swish are each c * x * gate(x), however an exporter orders the products.

#include <array>
#include <cmath>
#include <numbers>

#include "graph/passes/magnitudes.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// The tanh form's argument, spelled with x * x * x, is five nodes deep.
constexpr int kMaxDepth = 6;

// Coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> Multiply(const Cubic& a, const Cubic& b) {
  Cubic product = {};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Cubic> CubicOf(const Value* value, const Value* x, int depth = 0) {
  if (value == x) return Cubic{0, 1, 0, 0};
  if (const std::optional<double> scalar = ScalarOf(value)) return Cubic{*scalar, 0, 0, 0};
  if (const auto power = MatchWithScalar(value, Opcode::kPow); power && power->x == x) {
    return power->scalar == 3 ? std::optional(Cubic{0, 0, 0, 1}) : std::nullopt;
  }
  const Node* node = value->producer();
  if (node == nullptr || node->input_count() != 2 || depth > kMaxDepth) return std::nullopt;
  const std::optional<Opcode> opcode = PrimitiveOpcode(*node);
  std::optional<Cubic> a = opcode ? CubicOf(node->input(0), x, depth + 1) : std::nullopt;
  if (!a) return std::nullopt;
  if (const auto scaled = MatchScaled(value)) return Multiply(*a, {scaled->scalar, 0, 0, 0});
  const std::optional<Cubic> b = CubicOf(node->input(1), x, depth + 1);
  if (b && opcode == Opcode::kMul) return Multiply(*a, *b);
  if (!b || opcode != Opcode::kAdd || IsRoundingAddend(node->input(1))) return std::nullopt;
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

// A tree of products, opened wherever nothing else reads a partial result.
struct Factors {
  void Collect(Value* value, int depth) {
    const bool open = depth == 0 || (depth < 3 && OnlyUse(value) != nullptr);
    if (const auto scaled = open ? MatchScaled(value) : std::nullopt) {
      coefficient *= scaled->scalar;
      Collect(scaled->x, depth + 1);
    } else if (const Node* product = open ? Primitive(value, Opcode::kMul) : nullptr) {
      for (Value* input : product->inputs()) Collect(input, depth + 1);
    } else {
      tensors.push_back(value);
    }
  }

  double coefficient = 1;
  Values tensors;
};

class GateMatcher {
 public:
  // Constants may be off by the rounding of a few of them to the tensor's type.
  GateMatcher(const Value* x, double coefficient)
      : x_(x),
        coefficient_(coefficient),
        tolerance_(x->type() == DType::kFloat32   ? 0x1p-22
                   : x->type() == DType::kFloat16 ? 0x1p-10
                                                  : 0x1p-7) {}

  std::optional<Opcode> Match(const Value* gate) const {
    if (Near(coefficient_, 1) && HasArgument(Primitive(gate, Opcode::kSigmoid), {0, 1, 0, 0})) {
      return Opcode::kSilu;
    }
    if (IsHardSigmoid(gate)) return Opcode::kHardSwish;
    const auto shifted = MatchWithScalar(gate, Opcode::kAdd);
    if (!shifted || shifted->scalar != 1 || !Near(coefficient_, 0.5)) return std::nullopt;
    if (HasArgument(Primitive(shifted->x, Opcode::kErf), {0, 1 / std::numbers::sqrt2, 0, 0})) {
      return Opcode::kGelu;
    }
    const double slope = std::sqrt(2 / std::numbers::pi);
    if (HasArgument(Primitive(shifted->x, Opcode::kTanh), {0, slope, 0, slope * 0.044715})) {
      return Opcode::kGeluTanh;
    }
    return std::nullopt;
  }

 private:
  bool Near(double found, double expected) const {
    return std::abs(found - expected) <= tolerance_ * std::abs(expected);
  }

  bool IsCubic(const Value* value, double factor, const Cubic& expected) const {
    const std::optional<Cubic> found = CubicOf(value, x_);
    bool near = found.has_value();
    for (size_t i = 0; found && i < expected.size(); ++i) {
      near = near && Near((*found)[i] * factor, expected[i]);
    }
    return near;
  }

  bool HasArgument(const Node* function, const Cubic& expected) const {
    return function != nullptr && IsCubic(function->input(0), 1, expected);
  }

  bool IsHardSigmoid(const Value* gate) const {
    std::optional<WithScalar> high = MatchWithScalar(gate, Opcode::kMin);
    const bool min_outside = high.has_value();
    const std::optional<WithScalar> low = MatchWithScalar(high ? high->x : gate, Opcode::kMax);
    if (low && !high) high = MatchWithScalar(low->x, Opcode::kMin);
    return low && high && coefficient_ > 0 && low->scalar == 0 &&
           Near(high->scalar * coefficient_, 1) &&
           IsCubic(min_outside ? low->x : high->x, coefficient_, {0.5, 1.0 / 6, 0, 0});
  }

  const Value* x_;
  double coefficient_;
  double tolerance_;
};

struct RowReduction {
  Value* x;
  int axis;
};

// A reduction of that kind along one axis, which it keeps.
std::optional<RowReduction> MatchRowReduction(const Value* value, ReduceKind kind) {
  const Node* reduce = MadeBy<ReduceOp>(value);
  if (reduce == nullptr || !value->has_rank()) return std::nullopt;
  const ReduceOp& op = *reduce->As<ReduceOp>();
  if (op.kind != kind || !op.keep_dims) return std::nullopt;
  const auto axes = AxesOf(reduce->input(1), value->rank());
  if (!axes || axes->size() != 1) return std::nullopt;
  return RowReduction{reduce->input(0), static_cast<int>(axes->front())};
}

}  // namespace

bool RecognizeActivation(Rewriter& r, Node& node) {
  if (node.As<MapOp>() == nullptr || !AccumulatesInFloat32(node.output()->type())) return false;
  Factors factors;
  factors.Collect(node.output(), 0);
  if (factors.tensors.size() != 2) return false;
  for (const int i : {0, 1}) {
    Value* x = factors.tensors[i];
    if (const auto opcode = GateMatcher(x, factors.coefficient).Match(factors.tensors[1 - i])) {
      return r.Replace(node, r.Apply(*opcode, {x}));
    }
  }
  return false;
}

bool RecognizeLogSoftmax(Rewriter& r, Node& node) {
  if (PrimitiveOpcode(node) != Opcode::kSub) return false;
  const Node* shift = Primitive(node.input(0), Opcode::kSub);
  const Node* logarithm = Primitive(node.input(1), Opcode::kLog);
  // Rounding to 8 bits between the steps is a part of the result.
  if (shift == nullptr || logarithm == nullptr || IsNarrow(node.output()->type())) return false;
  const auto top = MatchRowReduction(shift->input(1), ReduceKind::kMax);
  const auto sum = MatchRowReduction(logarithm->input(0), ReduceKind::kSum);
  if (!top || !sum || top->axis != sum->axis || top->x != shift->input(0)) return false;
  const Node* powers = Primitive(sum->x, Opcode::kExp);
  return powers != nullptr && powers->input(0) == shift->output() &&
         r.Replace(node, r.Add(SoftmaxOp{top->axis, true}, {top->x}));
}

}  // namespace tiercel::graph
