#include "graph/ir/inference.h"

#include <algorithm>
#include <string>
#include <utility>

#include "dnn/core/shape_rules/infer.h"
#include "graph/ir/contents.h"
#include "graph/ir/executor_inference.h"

namespace tiercel::graph {
namespace {

class SymbolicContext {
 public:
  using Dim = graph::Dim;

  SymbolicContext(Symbols& symbols, Scope scope, std::span<graph::Value* const> inputs)
      : symbols_(symbols), scope_(scope), inputs_(inputs) {
    for (const graph::Value* input : inputs) shapes_.push_back(input->shape());
  }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  DType type(int input) const { return inputs_[input]->type(); }
  const Shape& shape(int input) const { return shapes_[input]; }
  Dim Value(int input, int k) {
    const auto& contents = inputs_[input]->facts().contents;
    return contents && !(*contents)[k].unknown() ? (*contents)[k] : symbols_.NewInteger(scope_);
  }
  void AddOutput(DType type, Shape shape) {
    for (Dim& dim : shape) dim = dim.unknown() ? Fresh() : symbols_.Resolve(dim);
    outputs_.push_back({type, std::move(shape), std::nullopt});
  }

  static std::optional<int64_t> Known(const Dim& dim) { return dim.number(); }
  std::optional<bool> IsNegative(const Dim& dim) const {
    if (symbols_.ProveLessEqual(0, dim)) return false;
    if (symbols_.ProveLessEqual(dim, -1)) return true;
    return std::nullopt;
  }
  bool RequireEqual(const Dim& a, const Dim& b) { return symbols_.RequireEqual(a, b, scope_); }
  std::optional<Dim> Broadcast(const Dim& a, const Dim& b) {
    return symbols_.Broadcast(a, b, scope_);
  }
  Dim FloorDiv(const Dim& a, const Dim& b) { return symbols_.FloorDiv(a, b); }
  Dim Min(const Dim& a, const Dim& b) { return symbols_.Min(a, b); }
  Dim Max(const Dim& a, const Dim& b) { return symbols_.Max(a, b); }
  Dim Fresh() { return symbols_.NewSize(scope_); }
  std::string Text(const Shape& shape) const { return symbols_.Text(shape); }

  void AssumeRank(int input, int rank) { shapes_[input] = shape_rules::FreshShape(*this, rank); }
  std::vector<TensorFacts>& outputs() { return outputs_; }

 private:
  Symbols& symbols_;
  Scope scope_;
  std::span<graph::Value* const> inputs_;
  std::vector<Shape> shapes_;
  std::vector<TensorFacts> outputs_;
};

// A rank that an input of unknown rank can be given without misstating the outputs, or -1.
int ImpliedRank(const Op& op, int input) {
  if (const auto* transpose = std::get_if<TransposeOp>(&op)) return transpose->permutation.size();
  if (const auto* pool = std::get_if<PoolOp>(&op))
    return std::min(pool->kernel.size() + 2, kMaxRank);
  if (const auto* conv = std::get_if<ConvOp>(&op); conv != nullptr && input < 2) {
    return std::min(conv->window.strides.size() + 2, kMaxRank);
  }
  if (const auto* reshape = std::get_if<ReshapeOp>(&op); reshape != nullptr && input == 0) {
    return reshape->mode <= ReshapeMode::kTargetCopyZeros ? kMaxRank : -1;
  }
  if (std::holds_alternative<TreesOp>(op)) return input == 0 ? 2 : -1;
  if (std::holds_alternative<NmsOp>(op)) return input < 2 ? 3 : 0;
  if (std::holds_alternative<RoiPoolOp>(op)) return 4 >> input;
  if (std::holds_alternative<BlockMatMulOp>(op)) return input == 1 ? 3 : -1;
  if (std::holds_alternative<LocalConvOp>(op)) return input == 0 ? 4 : -1;
  return std::holds_alternative<AttentionOp>(op) ? 4 : -1;
}

// False if the rule cannot run, because a rank or a host operand's length is unknown.
bool SettleRanks(SymbolicContext& context, const Op& op, std::span<Value* const> inputs) {
  for (int i = 0; i < context.input_count(); ++i) {
    if (i >= OperandsOf(op).first_host && !inputs[i]->fixed_shape()) return false;
    if (inputs[i]->has_rank()) continue;
    const int rank = ImpliedRank(op, i);
    if (rank < 0) return false;
    context.AssumeRank(i, rank);
  }
  return true;
}

// What can be said of the outputs without the shape rule.
Result<std::vector<TensorFacts>> InferLoosely(SymbolicContext& c, const Op& op,
                                              std::span<Value* const> inputs) {
  TensorFacts facts = {c.type(0), std::nullopt, std::nullopt};
  const auto* map = std::get_if<MapOp>(&op);
  if (const ScalarProgram* program = map != nullptr ? &map->program : EpilogueOf(op)) {
    std::vector<DType> types;
    for (int i = map != nullptr ? 0 : 1; i < c.input_count(); ++i) types.push_back(c.type(i));
    if (map == nullptr) types[0] = AccumulatorType(c.type(0));
    if (map != nullptr || !program->empty()) TIERCEL_TRY(VerifyProgram(*program, types));
    if (!IsFloat(facts.type)) facts.type = types[0];
    if (!program->empty()) facts.type = program->back().type;
  } else if (const auto* expr = std::get_if<ShapeExprOp>(&op)) {
    facts = {DType::kInt64, shape_rules::FreshShape(c, expr->scalar ? 0 : 1), std::nullopt};
  } else if (std::holds_alternative<IotaOp>(op)) {
    facts = {DType::kInt64, Shape{c.Fresh()}, std::nullopt};
  } else if (std::holds_alternative<NonZeroOp>(op)) {
    return std::vector<TensorFacts>{{DType::kInt64, Shape{c.Fresh(), c.Fresh()}, std::nullopt},
                                    {DType::kInt64, Shape{1}, std::nullopt}};
  } else if (std::holds_alternative<TopKOp>(op)) {
    return std::vector<TensorFacts>{facts, {DType::kInt64, std::nullopt, std::nullopt}};
  } else if (std::holds_alternative<LookupOp>(op)) {
    facts.type = DType::kInt64;
  } else if (const auto* bit_cast = std::get_if<BitCastOp>(&op)) {
    facts.type = bit_cast->to;
  } else if (const auto* random = std::get_if<RandomOp>(&op)) {
    facts.type = random->type;
  } else if (std::holds_alternative<SliceOp>(op) || std::holds_alternative<PadOp>(op) ||
             std::holds_alternative<ConcatOp>(op)) {
    if (inputs[0]->has_rank()) facts.shape = shape_rules::FreshShape(c, inputs[0]->rank());
  }
  return std::vector{std::move(facts)};
}

Status CheckSize(const Symbols& symbols, const Shape& shape) {
  Dims fixed;
  for (const Dim& dim : shape) fixed.push_back(dim.number().value_or(1));
  if (IsValidShape(fixed)) return {};
  return Error(StatusCode::kInvalidModel, "a result of shape %s is negative or too large",
               symbols.Text(shape).c_str());
}

}  // namespace

Result<std::vector<TensorFacts>> InferFacts(Symbols& symbols, Scope scope, const Op& op,
                                            std::span<Value* const> inputs) {
  SymbolicContext context(symbols, scope, inputs);
  const Operands operands = OperandsOf(op);
  const bool counted =
      context.input_count() >= operands.min && context.input_count() <= operands.max;
  if (counted && operands.by_executor) return InferExecutorFacts(symbols, scope, op, inputs);
  if (counted && !SettleRanks(context, op, inputs)) return InferLoosely(context, op, inputs);

  TIERCEL_TRY(InferShapes(context, op));
  std::vector<TensorFacts> outputs = std::move(context.outputs());
  for (const TensorFacts& output : outputs) {
    if (output.shape) TIERCEL_TRY(CheckSize(symbols, *output.shape));
  }
  if (const auto* expr = std::get_if<ShapeExprOp>(&op)) {
    TIERCEL_ASSIGN(const auto stack, shape_rules::EvaluateShapeExpr(context, *expr));
    outputs[0].contents.emplace(stack.begin(), stack.end());
  } else if (IsTracked(outputs[0])) {
    outputs[0].contents = TrackContents(symbols, op, inputs, outputs[0]);
  }
  return outputs;
}

}  // namespace tiercel::graph
