#include "graph/ir/executor_inference.h"

namespace tiercel::graph {
namespace {

using Outputs = std::vector<TensorFacts>;

Result<TensorFacts> OfRank(Symbols& symbols, Scope scope, DType type, int64_t rank) {
  if (rank > kMaxRank)
    return Error(StatusCode::kUnsupported, "a result's rank is over the limit of %d", kMaxRank);
  TensorFacts facts = {type, std::nullopt, std::nullopt};
  if (rank >= 0) facts.shape.emplace();
  for (int64_t axis = 0; axis < rank; ++axis) facts.shape->push_back(symbols.NewSize(scope));
  return facts;
}

Result<Outputs> InferText(Symbols& symbols, Scope scope, TextFunction function, const Value& x) {
  if ((x.type() == DType::kString) == (function == TextFunction::kFormat) || IsHandle(x.type())) {
    return Error(StatusCode::kInvalidModel, "expected %s, found %s",
                 function == TextFunction::kFormat ? "numbers" : "strings", NameOf(x.type()));
  }
  TensorFacts y = {DType::kString, x.facts().shape, std::nullopt};
  if (function == TextFunction::kParseReal) y.type = DType::kFloat64;
  if (function == TextFunction::kParseInteger) y.type = DType::kInt64;
  if (function != TextFunction::kSplit) return Outputs{y};
  TIERCEL_ASSIGN(const TensorFacts parts,
                 OfRank(symbols, scope, DType::kString, x.has_rank() ? x.rank() + 1 : -1));
  y.type = DType::kInt64;
  return Outputs{parts, y};
}

}  // namespace

Result<Outputs> InferExecutorFacts(Symbols& symbols, Scope scope, const Op& op,
                                   std::span<Value* const> inputs) {
  if (const auto* text = std::get_if<TextOp>(&op))
    return InferText(symbols, scope, text->function, *inputs[0]);
  Outputs outputs;
  if (const auto* custom = std::get_if<CustomOp>(&op)) {
    for (size_t i = 0; i < custom->output_types.size(); ++i) {
      TIERCEL_ASSIGN(outputs.emplace_back(),
                     OfRank(symbols, scope, static_cast<DType>(custom->output_types[i]),
                            custom->output_ranks[i]));
    }
    return outputs;
  }
  const DType type = inputs[0]->type();
  if (const auto* unbox = std::get_if<UnboxOp>(&op)) {
    if (!IsHandle(type))
      return Error(StatusCode::kInvalidModel, "expected a sequence, an optional or a map, found %s",
                   NameOf(type));
    TIERCEL_ASSIGN(outputs.emplace_back(), OfRank(symbols, scope, Unboxed(type), unbox->rank));
    return outputs;
  }
  if (HandleDepth(type) == kMaxHandleDepth) {
    return Error(StatusCode::kUnsupported, "sequences, optionals and maps nest more than %d deep",
                 kMaxHandleDepth);
  }
  return Outputs{{Boxed(type), Shape(), std::nullopt}};
}

}  // namespace tiercel::graph
