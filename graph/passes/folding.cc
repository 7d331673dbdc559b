#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "dnn/core/elements.h"
#include "graph/passes/constants.h"
#include "graph/passes/dequantized.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// How much larger than its inputs a folded result may be. A Broadcast is free at run time, so
// storing one pays only if it is about the size of a bias.
constexpr size_t kMaxGrowth = size_t{4} << 20;
constexpr size_t kMaxBroadcastGrowth = size_t{16} << 10;
// About a second of the reference kernels.
constexpr double kMaxMultiplications = 1e8;

double ElementsOf(const Value* value) {
  return static_cast<double>(Product(value->shape()).offset());
}

double SizeFromEnd(const Value* value, int place) {
  return static_cast<double>(value->shape()[value->rank() - place].offset());
}

// Roughly, for the operators whose work is not in proportion to their inputs and outputs.
double Multiplications(const Node& node) {
  const double outputs = ElementsOf(node.output());
  if (outputs == 0) return 0;
  const Value* x = node.inputs().empty() ? nullptr : node.input(0);
  if (node.As<AttentionOp>() != nullptr || node.As<PackedAttentionOp>() != nullptr)
    return ElementsOf(x) * ElementsOf(node.input(1));
  if (node.As<ExpertMatMulOp>() != nullptr) return outputs * SizeFromEnd(x, 1);
  if (node.As<ResampleOp>() != nullptr) return outputs * SizeFromEnd(node.input(2), 1);
  if (node.As<RecurrentOp>() != nullptr) return ElementsOf(x) * SizeFromEnd(node.input(1), 1);
  if (node.As<DftOp>() != nullptr || node.As<DetOp>() != nullptr) {
    return ElementsOf(x) * SizeFromEnd(x, 2);
  }
  if (node.As<NmsOp>() != nullptr) return ElementsOf(node.input(1)) * SizeFromEnd(x, 2);
  if (node.As<TreesOp>() != nullptr)
    return outputs * ElementsOf(node.input(1)) * ElementsOf(node.input(3));
  // Their work follows from the values of boxes or of lengths.
  if (node.As<RoiPoolOp>() != nullptr || node.As<PagedAttentionOp>() != nullptr) return INFINITY;
  if (const auto* pool = node.As<PoolOp>()) {
    return std::accumulate(pool->kernel.begin(), pool->kernel.end(), outputs,
                           std::multiplies<double>());
  }
  if (EpilogueOf(node.op()) == nullptr) return 0;
  if (node.As<MatMulOp>() != nullptr || node.As<BlockMatMulOp>() != nullptr)
    return outputs * SizeFromEnd(x, 1);
  return outputs * ElementsOf(node.input(1)) / SizeFromEnd(node.output(), 1);
}

bool IsWorthFolding(const Node& node, FoldingBudget& budget) {
  size_t read = 0;
  size_t written = 0;
  for (const Value* input : node.inputs()) read += input->byte_size();
  for (const Value* output : node.outputs()) {
    if (!output->fixed_shape()) return false;
    written += output->byte_size();
  }
  // Weights that are stored narrow and cast up have to be constants to be packed.
  if (node.As<MapOp>() != nullptr) read *= sizeof(float);
  const size_t growth = node.As<BroadcastOp>() != nullptr ? kMaxBroadcastGrowth : kMaxGrowth;
  return written <= read + growth && Multiplications(node) <= kMaxMultiplications &&
         budget.Allows(written);
}

bool Fold(Rewriter& r, Node& node) {
  if (OperandsOf(node.op()).by_executor ||
      !std::ranges::all_of(node.inputs(), &Value::is_constant) || OperandsOf(node.op()).varies ||
      !IsWorthFolding(node, r.folding_budget())) {
    return false;
  }
  const std::optional<Values> constants = EvaluateNode(r.graph(), node);
  if (!constants) return false;
  for (const Value* constant : *constants) r.folding_budget().Track(*constant);
  return r.Replace(node, *constants);
}

// A list of zero points is not, whatever its rank.
bool IsQuantizedWeights(const Node& node) {
  const std::optional<Opcode> opcode = PrimitiveOpcode(node);
  return (opcode == Opcode::kDequantize || opcode == Opcode::kCast) &&
         node.output()->type() == DType::kFloat32 && IsQuantized(node.input(0)->type()) &&
         WithoutUnits(node.input(0)->shape()).size() >= 2;
}

bool Remake(Rewriter& r, Node& node) {
  const Node* again = r.AddNode(node.op(), node.inputs());
  return again != nullptr && r.Replace(node, again->outputs());
}

}  // namespace

bool RefineFacts(Rewriter& r, Node& node) {
  return r.TakeStale(node) && node.regions().empty() && Remake(r, node);
}

bool FoldShapes(Rewriter& r, Node& node) {
  if (!node.regions().empty() || node.outputs().size() != 1) return false;
  const Value* y = node.output();
  const std::optional<Dims> shape = y->fixed_shape();
  if (!shape) return false;
  if (const auto numbers = y->integers(); numbers || ElementCount(*shape) == 0) {
    std::vector<int64_t> storage(ElementCount(*shape) + 1);
    for (int i = 0; numbers && i < std::ssize(*numbers); ++i) {
      StoreScalar(storage.data(), y->type(), i, {.integer = (*numbers)[i]});
    }
    return r.Replace(node, r.graph().Constant(y->type(), *shape, AdoptBytes(std::move(storage))));
  }
  const auto& contents = y->facts().contents;
  if (!contents || y->type() != DType::kInt64 || y->rank() > 1) return false;
  const std::optional<ShapeCode> compiled = r.shape_sources().Compile(*contents);
  if (!compiled) return false;
  if (const auto* current = node.As<ShapeExprOp>();
      current != nullptr && node.inputs() == compiled->inputs &&
      std::ranges::equal(current->code, compiled->code)) {
    return false;
  }
  return r.Replace(node, r.Add(ShapeExprOp{compiled->code, y->rank() == 0}, compiled->inputs));
}

bool FoldConstants(Rewriter& r, Node& node) { return !IsQuantizedWeights(node) && Fold(r, node); }

bool DequantizeWeights(Rewriter& r, Node& node) {
  return IsQuantizedWeights(node) && Fold(r, node);
}

bool EliminateCommonSubexpression(Rewriter& r, Node& node) {
  const Node* equivalent = OperandsOf(node.op()).varies ? nullptr : r.FindEquivalent(node);
  return equivalent != nullptr && r.Replace(node, equivalent->outputs());
}

}  // namespace tiercel::graph
