#include "dnn/cuda/quantization/quantized_result.h"

#include "dnn/cuda/quantization/matcher.h"

namespace tiercel::cuda {

std::optional<QuantizedResult> QuantizedResult::Match(std::span<Problem> members, uint16_t op_id) {
  if (members.size() != 2 || IdOf(members[0].op()) != op_id) return std::nullopt;
  Problem& map = members[1];
  if (IdOf(map.op()) != MapOp::kId || map.input_count() != 1) return std::nullopt;
  QuantizeMatcher at(map, map.op<MapOp>().program);
  const std::optional<Quantizer> q = at.TakeQuantize();
  if (!q || !at.IsFirstInput()) return std::nullopt;
  map.RequireOutput(0, q->type);
  return QuantizedResult{q->type, {q->factor, q->zero, {q->low, q->high}}, false};
}

void QuantizedResult::Describe(KernelBuilder& builder) const {
  builder.Type("Code", type == DType::kUndefined ? "void" : StoredName(type));
}

}  // namespace tiercel::cuda
