#include "dnn/cuda/kernels/quantized_result.h"

#include "dnn/cuda/quantized/peeler.h"

namespace tiercel::cuda::kernels {

std::optional<QuantizedResult> QuantizedResult::Match(std::span<Problem> members, uint16_t op_id) {
  if (members.size() != 2 || IdOf(members[0].op()) != op_id) return std::nullopt;
  Problem& map = members[1];
  if (IdOf(map.op()) != MapOp::kId || map.input_count() != 1) return std::nullopt;
  Peeler at(map, map.op<MapOp>().program);
  const std::optional<Quantizer> q = at.TakeQuantize();
  if (!q || !at.IsFirstInput()) return std::nullopt;
  map.RequireOutput(0, q->type);
  return QuantizedResult{q->type, {q->factor, q->zero, {q->low, q->high}}, false};
}

void QuantizedResult::Describe(Program& program) const {
  program.Type("Code", IsFloat8(type)          ? "Float8"
                       : type == DType::kInt8  ? "int8_t"
                       : type == DType::kUint8 ? "uint8_t"
                                               : "void");
}

}  // namespace tiercel::cuda::kernels
