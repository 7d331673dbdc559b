#include "dnn/cuda/gemm/sm90_quantized_epilogue.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "dnn/core/elements.h"
#include "dnn/cuda/gemm/sm90_shape.h"
#include "dnn/cuda/quantization/quantized_result.h"

namespace tiercel::cuda::gemm {
namespace {

using enum Opcode;

// Takes the stages of an epilogue that the 8-bit kernels have, in their order.
class Matcher {
 public:
  Matcher(const StepProgram& program, QuantizedEpilogue& form)
      : program_(program), problem_(program.problem), form_(form), stages_(program) {}

  // Up to a last Quantize. False if the accumulators do not become float32.
  bool TakeFloatStages() {
    const bool integers = IsByte(problem_.input(0).type);
    if (integers) {
      TakeTerms(kSub);
      const std::optional<Stage> cast = stages_.Take(kCast);
      if (!cast || cast->type != DType::kFloat32) return false;
    }
    TakeTerms(kMul);
    if (integers) TakeMidwayRounding();
    TakeResidual(integers);
    TakeActivation();
    return true;
  }

  StageReader& stages() { return stages_; }

 private:
  // Additions, and the `other` operation.
  void TakeTerms(Opcode other) {
    for (; form_.terms.size() + 1 < form_.terms.capacity(); stages_.Advance()) {
      const Stage* stage = stages_.Peek(kAdd) != nullptr ? stages_.Peek() : stages_.Peek(other);
      if (stage == nullptr) return;
      Term term = stage->term;
      if (const std::optional<double> number = program_.KnownValue(term)) {
        if (!std::isfinite(*number)) return;
        term = {*number};
      } else if (const TensorDesc& desc = problem_.input(term.operand);
                 !problem_.IsConstant(term.operand) || program_.IsUniform(term) ||
                 desc.elements() != desc.shape.back()) {
        return;
      }
      form_.terms.push_back({stage->opcode, term});
    }
  }

  // Of a Dequantize of bytes: its zero point and its scale.
  std::optional<std::pair<float, float>> Known(const LinearQuantization& quantization) const {
    const double zero = program_.KnownValue(quantization.zero).value_or(NAN);
    const double scale = program_.KnownValue(quantization.scale).value_or(NAN);
    const bool fits = IsByte(quantization.type) && std::isfinite(scale) &&
                      std::abs(zero) <= UINT8_MAX && zero == std::floor(zero);
    if (!fits) return std::nullopt;
    return std::pair(static_cast<float>(zero), static_cast<float>(scale));
  }

  void TakeMidwayRounding() {
    StageReader ahead = stages_;
    const std::optional<Stage> there = ahead.Take(kQuantize);
    const std::optional<Stage> back = ahead.Take(kDequantize);
    if (!there || !back) return;
    const std::optional<Quantizing> rounding = ConstantQuantizing(program_, there->quantization);
    const auto known = Known(back->quantization);
    if (!rounding || !known || rounding->zero != known->first) return;
    const auto [zero, scale] = *known;
    form_.params.rounds_midway = true;
    form_.params.midway = {rounding->bounds.low - zero, rounding->bounds.high - zero};
    form_.params.midway_scale = scale;
    form_.terms.push_back({kMul, {rounding->factor}});
    stages_ = ahead;
  }

  void TakeResidual(bool integers) {
    const Stage* stage = stages_.Peek();
    if (stage == nullptr || stage->opcode != kAdd) return;
    const int operand = stage->term.operand;
    if (operand < 0 || problem_.IsConstant(operand)) return;
    const TensorDesc& residual = problem_.input(operand);
    if (residual.elements() != problem_.output().elements()) return;
    QuantizedParams& params = form_.params;
    if (stage->form == Stage::Form::kPlain && residual.type == DType::kFloat16) {
      params.residual = QuantizedResidual::kFloat16;
    } else if (const auto known = Known(stage->quantization); known && integers) {
      params.residual =
          residual.type == DType::kInt8 ? QuantizedResidual::kInt8 : QuantizedResidual::kUint8;
      std::tie(params.residual_zero, params.residual_scale) = *known;
    } else {
      return;
    }
    form_.rest.residual = operand;
    stages_.Advance();
  }

  void TakeActivation() {
    StandardEpilogue& rest = form_.rest;
    if (stages_.Peek() == nullptr) return;
    rest.activation = ActivationOf(stages_.Peek()->opcode);
    if (rest.activation != Activation::kNone) return stages_.Advance();
    const bool high_first = TakeBound(kMin, rest.high);
    TakeBound(kMax, rest.low);
    if (!high_first) TakeBound(kMin, rest.high);
  }

  bool TakeBound(Opcode opcode, float& bound) {
    const Stage* stage = stages_.Peek(opcode);
    const double number = stage != nullptr ? program_.KnownValue(stage->term).value_or(NAN) : NAN;
    if (!std::isfinite(number)) return false;
    bound = static_cast<float>(number);
    form_.rest.activation = Activation::kClamp;
    stages_.Advance();
    return true;
  }

  const StepProgram& program_;
  const Problem& problem_;
  QuantizedEpilogue& form_;
  StageReader stages_;
};

double ElementOf(const Constant& constant, int64_t index) {
  return CastScalar(LoadScalar(constant.data, constant.type, index), constant.type, DType::kFloat64)
      .real;
}

// Leaves as little of the last rounding as it can for stages of its own.
void Fold(DType type, Quantizing last, QuantizedEpilogue& form) {
  QuantizedParams& params = form.params;
  StandardEpilogue& rest = form.rest;
  params.output = IsFloat8(type)         ? QuantizedOutput::kFloat8
                  : type == DType::kInt8 ? QuantizedOutput::kInt8
                                         : QuantizedOutput::kUint8;
  if (IsByte(type) && rest.activation == Activation::kClamp) {
    // Rounding keeps the order, so a clamp before it is a narrower range after it.
    const auto rounded = [&](float x) {
      return std::clamp(std::nearbyint(x * last.factor) + last.zero, last.bounds.low,
                        last.bounds.high);
    };
    std::tie(last.bounds.low, last.bounds.high) = std::pair(rounded(rest.low), rounded(rest.high));
    rest.activation = Activation::kNone;
  }
  params.output_zero = last.zero;
  params.output_range = {last.bounds.low, last.bounds.high};
  params.clamps_output = IsByte(type) && last.bounds.high - last.bounds.low < UINT8_MAX;
  if (rest.activation != Activation::kNone || params.residual == QuantizedResidual::kFloat16) {
    params.output_factor = last.factor;
    return;
  }
  params.residual_scale *= last.factor;
  if (params.rounds_midway) {
    params.midway_scale *= last.factor;
  } else {
    form.terms.push_back({kMul, {last.factor}});
  }
}

}  // namespace

std::optional<QuantizedEpilogue> MatchQuantizedEpilogue(const Problem& problem) {
  QuantizedEpilogue form;
  const StepProgram program = StepProgram::Of(problem);
  if (program.code.empty()) {
    return SizeOf(problem.output().type) == 4 ? std::optional(form) : std::nullopt;
  }
  form.params.output = QuantizedOutput::kFloats;
  form.params.scales_offset = static_cast<int>(RoundUp<int64_t>(problem.output().shape.back(), 4));
  Matcher matcher(program, form);
  if (!matcher.TakeFloatStages() || form.rest.low > form.rest.high) return std::nullopt;
  if (const std::optional<Stage> last = matcher.stages().Take(kQuantize)) {
    const std::optional<Quantizing> params = ConstantQuantizing(program, last->quantization);
    if (!params || IsByte(last->type) != IsByte(problem.input(0).type)) return std::nullopt;
    Fold(last->type, *params, form);
  }
  return matcher.stages().done() ? std::optional(form) : std::nullopt;
}

Result<const void*> PackColumnTerms(Problem& problem, const QuantizedEpilogue& epilogue) {
  const int64_t columns = problem.output().shape.back();
  const int offset = epilogue.params.scales_offset;
  uint64_t key = 0;
  Constant operands[kFirstEpilogueOperand + kMaxProgramInputs];
  for (const auto& [opcode, term] : epilogue.terms) {
    if (term.operand >= 0) {
      TIERCEL_ASSIGN(operands[term.operand], problem.Elements(term.operand));
    }
    const void* data = term.operand < 0 ? nullptr : operands[term.operand].data;
    const uint64_t words[] = {static_cast<uint64_t>(opcode), std::bit_cast<uint64_t>(term.number),
                              reinterpret_cast<uintptr_t>(data)};
    key = XXH3_64bits_withSeed(words, sizeof(words), key);
  }
  for (int i = kFirstEpilogueOperand; i < problem.input_count(); ++i) {
    problem.inputs()[i].unused = i != epilogue.rest.residual;
  }
  const auto fill = [&](const Constant& /*weights*/, void* packed) {
    auto* floats = static_cast<float*>(packed);
    std::fill_n(floats, 2 * offset, 0.0f);
    for (int64_t column = 0; column < columns; ++column) {
      double scale = 1;
      double bias = 0;
      for (const auto& [opcode, term] : epilogue.terms) {
        const double x = term.operand < 0 ? term.number : ElementOf(operands[term.operand], column);
        if (opcode == kMul) {
          scale *= x;
          bias *= x;
        } else {
          bias += opcode == kAdd ? x : -x;
        }
      }
      floats[column] = static_cast<float>(bias);
      floats[offset + column] = static_cast<float>(scale);
    }
    return Status();
  };
  // It streams in that it needs no copy of the weights.
  return problem.Pack(1, {"hopper columns", {columns, static_cast<int64_t>(key)}, /*streams=*/true},
                      2 * sizeof(float) * offset, fill);
}

}  // namespace tiercel::cuda::gemm
