#include <algorithm>
#include <cmath>

#include "dnn/core/elements.h"
#include "graph/passes/magnitudes.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// A float MatMul or Conv by constant weights, and the constant bias that may follow it.
struct Layer {
  Node* gemm = nullptr;
  Value* bias = nullptr;
  Value* output = nullptr;
};

std::optional<Layer> MatchLayer(Value* output) {
  Layer layer = {BareGemm(output), nullptr, output};
  if (const Node* add = Primitive(output, Opcode::kAdd)) {
    layer = {BareGemm(add->input(0)), add->input(1), output};
    if (layer.gemm == nullptr || OnlyUse(add->input(0)) == nullptr ||
        !IsPerColumn(layer.bias, add->input(0)) || IsRoundingAddend(layer.bias)) {
      return std::nullopt;
    }
  }
  if (layer.gemm == nullptr || !layer.gemm->input(1)->is_constant() || !IsFloat(output->type()) ||
      IsNarrow(output->type())) {
    return std::nullopt;
  }
  return layer;
}

// Within this, scaled weights stay finite wherever the scaled sums did, bar freak cancellation.
bool IsModerate(const Value* factors, bool divides) {
  constexpr double kLimit = 1e4;
  const auto count = static_cast<int64_t>(factors->byte_size() / SizeOf(factors->type()));
  for (int64_t i = 0; i < count; ++i) {
    const double factor = std::abs(LoadScalar(factors->data(), factors->type(), i).real);
    if (!std::isfinite(factor) || (divides ? factor < 1 / kLimit : factor > kLimit)) return false;
  }
  return true;
}

// The shape of one factor for each output column, which broadcasts to the GEMM's weights.
Shape ColumnsOf(const Node& gemm) {
  const Shape& shape = gemm.input(1)->shape();
  Shape columns(shape.size(), 1);
  if (gemm.As<ConvOp>() != nullptr) {
    columns[0] = shape[0];
  } else if (shape.size() > 1) {
    columns.back() = shape.back();
  }
  if (gemm.As<LocalConvOp>() != nullptr) columns[2] = shape[2];
  return columns;
}

// A file may be run in float16 whatever it was converted for, so scaled weights must fit that as
// well as the plain ones did. Gives the power of two to leave out of the factors for this, which is
// mostly 1; or nothing if none will do.
std::optional<double> FactorToLeaveOut(const Value* weights, const Shape& columns,
                                       const Value* factors, bool divides) {
  const DType type = weights->type();
  if (type != DType::kFloat32 && type != DType::kFloat16) return 1;
  if (weights->byte_size() == 0) return 1;
  const bool single = Product(factors->shape()) == 1;
  const auto factor = [&](int64_t column) {
    const double x = std::abs(LoadScalar(factors->data(), type, single ? 0 : column).real);
    return divides ? 1 / x : x;
  };
  const std::vector<float> plain = PeaksByColumn(weights, columns);
  std::vector<double> scaled;
  for (const float peak : plain) scaled.push_back(peak * factor(std::ssize(scaled)));
  const auto suffers = [](double before, double after) {
    return after != 0 && after < std::min<double>(before, kHalfMinNormal);
  };
  const double greatest = std::ranges::max(scaled);
  double rest = 1;
  if (suffers(std::ranges::max(plain), greatest)) {
    // The weights come out at 2^-7: mostly normal, and yet too small for their sums to overflow.
    rest = std::ldexp(1.0, std::ilogb(greatest) + 7);
  }
  bool some_suffer = false;
  for (size_t i = 0; i < plain.size(); ++i) some_suffer |= suffers(plain[i], scaled[i] / rest);
  if (type == DType::kFloat16 && (rest != 1 || some_suffer || greatest > kHalfMax)) {
    return std::nullopt;
  }
  // One factor can be left out so that no column shrinks. Of several, the small ones are mostly a
  // batch norm's dead channels. They fold, and the step is marked to stay in float32 if their loss
  // would show, as it is for weights past float16's range.
  if (some_suffer && single) rest = std::ldexp(1.0, std::ilogb(factor(0)));
  if (!std::isnormal(static_cast<float>(rest))) return std::nullopt;
  return rest;
}

Value* Scaled(Rewriter& r, const Layer& layer, Opcode opcode, Value* factors) {
  if (layer.gemm->As<BlockMatMulOp>() != nullptr) return nullptr;
  Value* weights = layer.gemm->input(1);
  const Dim count = Product(factors->shape());
  const bool divides = opcode == Opcode::kDiv;
  // An epilogue applies one factor for nothing, whereas shared weights would be stored twice.
  if (!IsModerate(factors, divides) || (count == 1 && weights->uses().size() > 1)) {
    return nullptr;
  }
  const Shape columns = ColumnsOf(*layer.gemm);
  if (count != 1 && count != Product(columns)) return nullptr;
  const std::optional<double> rest = FactorToLeaveOut(weights, columns, factors, divides);
  // The second is what an earlier fold has left out.
  if (!rest || (layer.bias == nullptr && !divides && ScalarOf(factors) == *rest)) return nullptr;
  Value* folded = r.Reshape(factors, count == 1 ? Shape(weights->rank(), 1) : columns);
  Value* left_out = r.Scalar(weights->type(), *rest);
  if (*rest != 1) folded = r.Apply(divides ? Opcode::kMul : Opcode::kDiv, {folded, left_out});
  Value* scaled = r.Repeat(*layer.gemm, {layer.gemm->input(0), r.Apply(opcode, {weights, folded})});
  if (*rest != 1) scaled = r.Apply(Opcode::kMul, {scaled, left_out});
  if (layer.bias == nullptr) return scaled;
  return r.Apply(Opcode::kAdd, {scaled, r.Apply(opcode, {layer.bias, factors})});
}

// Applies a per-column constant before a Reshape that leaves a layer's columns as they are.
Value* BeforeReshape(Rewriter& r, const Node& node, const Node& reshape) {
  Value* made = reshape.input(0);
  const Value* seen = reshape.output();
  Value* operand = node.input(1);
  if (!MatchLayer(made) || OnlyUse(made) == nullptr || OnlyUse(seen) == nullptr ||
      seen->rank() < 1 || seen->shape().back() != made->shape().back() ||
      !IsPerColumn(operand, seen)) {
    return nullptr;
  }
  if (operand->rank() > 1) operand = r.Reshape(operand, {Product(operand->shape())});
  return r.Repeat(reshape, {r.Repeat(node, {made, operand}), reshape.input(1)});
}

// A MatMul with a constant matrix. One that must stay in float32 for its small weights would no
// longer be seen to, once they lie beside others.
std::optional<Layer> MatchSibling(const Node& node) {
  const bool plain = node.As<MatMulOp>() != nullptr && node.input(1)->rank() == 2;
  if (!plain && node.As<BlockMatMulOp>() == nullptr) return std::nullopt;
  if (UnderflowsHalf(node.input(1))) return std::nullopt;
  const Node* next = OnlyUse(node.output());
  const bool biased = next != nullptr && PrimitiveOpcode(*next) == Opcode::kAdd;
  const std::optional<Layer> layer = MatchLayer(biased ? next->output() : node.output());
  return layer && layer->gemm == &node ? layer : std::nullopt;
}

// One that goes on into a Map does better with its own epilogue, and one that is a result would
// have to be copied out.
bool IsReadInPlace(const Layer& layer) {
  return std::ranges::none_of(layer.output->uses(), [](const Use& use) {
    return use.node->is_sink() || use.node->As<MapOp>() != nullptr;
  });
}

// The Mul that the layer goes into, perhaps through an activation. No epilogue can hold it.
const Node* GateOf(const Layer& layer) {
  const Node* next = OnlyUse(layer.output);
  if (next != nullptr && next->As<MapOp>() != nullptr && next->input_count() == 1) {
    next = OnlyUse(next->output());
  }
  return next != nullptr && PrimitiveOpcode(*next) == Opcode::kMul ? next : nullptr;
}

bool HaveOneForm(const Node& a, const Node& b) {
  const auto* x = a.As<BlockMatMulOp>();
  const auto* y = b.As<BlockMatMulOp>();
  if (x == nullptr || y == nullptr) return x == y;
  return x->bits == y->bits && x->block == y->block && x->may_round_input == y->may_round_input;
}

bool MayMerge(const Layer& a, const Layer& b) {
  if (!HaveOneForm(*a.gemm, *b.gemm)) return false;
  return IsReadInPlace(a) ? IsReadInPlace(b) : GateOf(a) != nullptr && GateOf(a) == GateOf(b);
}

}  // namespace

bool FoldIntoWeights(Rewriter& r, Node& node) {
  const Opcode opcode = PrimitiveOpcode(node).value_or(Opcode::kInput);
  if (opcode != Opcode::kMul && opcode != Opcode::kDiv && opcode != Opcode::kAdd) return false;
  if (const Node* reshape = MadeBy<ReshapeOp>(node.input(0))) {
    return r.Replace(node, BeforeReshape(r, node, *reshape));
  }
  const std::optional<Layer> layer = MatchLayer(node.input(0));
  Value* operand = node.input(1);
  if (!layer || OnlyUse(layer->output) == nullptr || !IsPerColumn(operand, layer->output)) {
    return false;
  }
  if (opcode != Opcode::kAdd) return r.Replace(node, Scaled(r, *layer, opcode, operand));
  return layer->bias != nullptr && !IsRoundingAddend(operand) &&
         r.Replace(node, r.Apply(opcode,
                                 {layer->gemm->output(), r.Apply(opcode, {layer->bias, operand})}));
}

bool MergeSiblings(Rewriter& r, Node& node) {
  const std::optional<Layer> own = MatchSibling(node);
  if (!own || !MayMerge(*own, *own) || node.input(0)->is_constant()) return false;
  std::vector<Layer> layers;
  for (const Use& use : node.input(0)->uses()) {
    if (use.index != 0 || r.IsSettled(*use.node)) continue;
    const std::optional<Layer> layer = MatchSibling(*use.node);
    if (layer && MayMerge(*own, *layer)) layers.push_back(*layer);
  }
  std::ranges::sort(layers, {}, [](const Layer& layer) { return layer.gemm->id(); });
  if (layers.size() < 2) return false;

  const DType type = node.output()->type();
  const int axis = node.As<MatMulOp>() != nullptr ? 1 : 0;  // Of the weights' columns.
  Values weights;
  Values biases;
  for (const Layer& layer : layers) {
    weights.push_back(layer.gemm->input(1));
    Value* bias = layer.bias != nullptr ? layer.bias : r.Scalar(type, 0);
    biases.push_back(
        r.Broadcast(r.Reshape(bias, {Product(bias->shape())}), {weights.back()->shape()[axis]}));
  }
  Value* merged = r.Repeat(node, {node.input(0), r.Add(ConcatOp{axis}, weights)});
  if (std::ranges::any_of(layers, [](const Layer& layer) { return layer.bias != nullptr; })) {
    merged = r.Apply(Opcode::kAdd, {merged, r.Add(ConcatOp{0}, biases)});
  }
  bool changed = false;
  Dim start = 0;
  for (const Layer& layer : layers) {
    const Dim end = start + layer.gemm->input(1)->shape()[axis];
    changed |= r.Replace(layer.output, r.Slice(merged, layer.output->rank() - 1, start, end));
    start = end;
  }
  return changed;
}

}  // namespace tiercel::graph
