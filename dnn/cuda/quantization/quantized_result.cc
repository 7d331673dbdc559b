#include "dnn/cuda/quantization/quantized_result.h"

#include <cmath>

namespace tiercel::cuda {

std::optional<Quantizing> ConstantQuantizing(const StepProgram& program,
                                             const LinearQuantization& quantization) {
  const auto scale = static_cast<float>(program.KnownValue(quantization.scale).value_or(NAN));
  const auto zero = static_cast<float>(program.KnownValue(quantization.zero).value_or(NAN));
  const float factor = quantization.multiplies ? scale : 1 / scale;
  const float low = LowestQuantized(quantization.type);
  const float high = HighestQuantized(quantization.type);
  const bool zero_fits = IsFloat8(quantization.type)
                             ? zero == 0
                             : zero >= low && zero <= high && zero == std::floor(zero);
  // Within these, a product with another scale stays in range.
  if (!zero_fits || !(factor > 1e-18f && factor < 1e18f)) return std::nullopt;
  return Quantizing{factor, zero, {low, high}};
}

std::optional<QuantizedResult> QuantizedResult::Match(std::span<Problem> members, uint16_t op_id) {
  if (members.size() != 2 || IdOf(members[0].op()) != op_id) return std::nullopt;
  Problem& map = members[1];
  if (IdOf(map.op()) != MapOp::kId || map.input_count() != 1) return std::nullopt;
  const StepProgram program = StepProgram::Of(map);
  StageReader stages(program);
  const std::optional<Stage> stage = stages.Take(Opcode::kQuantize);
  const auto params = stage ? ConstantQuantizing(program, stage->quantization) : std::nullopt;
  if (!params || !stages.done()) return std::nullopt;
  map.RequireOutput(0, stage->type);
  return QuantizedResult{stage->type, *params, false};
}

void QuantizedResult::Describe(KernelBuilder& builder) const {
  builder.Type("Code", type == DType::kUndefined ? "void" : StoredName(type));
}

}  // namespace tiercel::cuda
