#include "dnn/cuda/gemm/sm90_quantized_epilogue.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "dnn/cuda/gemm/sm90_shape.h"

namespace tiercel::cuda::gemm {
namespace {

using enum Opcode;

void TakeActivation(QuantizeMatcher& at, StandardEpilogue& form) {
  constexpr Opcode kFromGelu[] = {kGelu, kGeluTanh, kSilu, kHardSwish, kSigmoid, kTanh};
  if (const Opcode* found = std::ranges::find(kFromGelu, at.top().opcode);
      found != std::end(kFromGelu)) {
    form.activation =
        static_cast<Activation>(static_cast<int>(Activation::kGelu) + (found - kFromGelu));
    at = at.Side(0);
  } else if (at.TakeClamp(form.low, form.high)) {
    form.activation = Activation::kClamp;
  }
}

void TakeResidual(const Problem& problem, QuantizeMatcher& at, QuantizedEpilogue& form) {
  if (at.top().opcode != kAdd) return;
  QuantizedParams& params = form.params;
  for (const int side : {1, 0}) {
    QuantizeMatcher addend = at.Side(side);
    float zero = 0;
    float scale = 1;
    const bool is_byte = IsByte(problem.input(0).type) && addend.TakeDequantize(zero, scale);
    const int operand = addend.Operand();
    if (operand < kFirstEpilogueOperand || problem.IsConstant(operand)) continue;
    const TensorDesc& residual = problem.input(operand);
    if (residual.elements() != problem.output().elements()) continue;
    if (!is_byte && residual.type != DType::kFloat16) continue;
    params.residual = !is_byte                        ? QuantizedResidual::kFloat16
                      : residual.type == DType::kInt8 ? QuantizedResidual::kInt8
                                                      : QuantizedResidual::kUint8;
    params.residual_zero = zero;
    params.residual_scale = scale;
    form.rest.residual = operand;
    at = at.Side(1 - side);
    return;
  }
}

void TakeMidwayRounding(QuantizeMatcher& at, QuantizedEpilogue& form) {
  QuantizeMatcher next = at;
  float zero = 0;
  float scale = 1;
  if (!next.TakeDequantize(zero, scale)) return;
  const std::optional<Quantizer> rounding = next.TakeQuantize();
  if (!rounding || rounding->zero != zero) return;
  form.params.rounds_midway = true;
  form.params.midway = {rounding->low - zero, rounding->high - zero};
  form.params.midway_scale = scale;
  form.terms.push_back({kMul, rounding->factor});
  at = next;
}

void TakeTerms(QuantizeMatcher& at, DType type, std::initializer_list<Opcode> opcodes,
               QuantizedEpilogue& form) {
  Term term;
  const auto take = [&](Opcode opcode) { return at.TakeTerm(opcode, true, term); };
  while (at.top().type == type && form.terms.size() + 1 < form.terms.capacity() &&
         std::ranges::any_of(opcodes, take)) {
    form.terms.push_back(term);
  }
}

// Leaves as little of the last rounding as it can for stages of its own.
void Fold(Quantizer last, QuantizedEpilogue& form) {
  QuantizedParams& params = form.params;
  StandardEpilogue& rest = form.rest;
  params.output = IsFloat8(last.type)         ? QuantizedOutput::kFloat8
                  : last.type == DType::kInt8 ? QuantizedOutput::kInt8
                                              : QuantizedOutput::kUint8;
  if (IsByte(last.type) && rest.activation == Activation::kClamp) {
    // Rounding keeps the order, so a clamp before it is a narrower range after it.
    const auto rounded = [&](float x) {
      return std::clamp(std::nearbyint(x * last.factor) + last.zero, last.low, last.high);
    };
    std::tie(last.low, last.high) = std::pair(rounded(rest.low), rounded(rest.high));
    rest.activation = Activation::kNone;
  }
  params.output_zero = last.zero;
  params.output_range = {last.low, last.high};
  params.clamps_output = IsByte(last.type) && last.high - last.low < UINT8_MAX;
  if (rest.activation != Activation::kNone || params.residual == QuantizedResidual::kFloat16) {
    params.output_factor = last.factor;
    return;
  }
  params.residual_scale *= last.factor;
  if (params.rounds_midway) {
    params.midway_scale *= last.factor;
  } else {
    form.terms.push_back({kMul, last.factor});
    std::ranges::rotate(form.terms, form.terms.end() - 1);
  }
}

}  // namespace

std::optional<QuantizedEpilogue> MatchQuantizedEpilogue(const Problem& problem) {
  QuantizedEpilogue form;
  const ScalarProgram code = *EpilogueOf(problem.op());
  if (code.empty()) return SizeOf(problem.output().type) == 4 ? std::optional(form) : std::nullopt;
  const bool integers = IsByte(problem.input(0).type);
  QuantizeMatcher at(problem, code);
  const std::optional<Quantizer> last = at.TakeQuantize();
  if (at.top().type != DType::kFloat32 || (last && IsByte(last->type) != integers))
    return std::nullopt;
  form.params.output = QuantizedOutput::kFloats;
  form.params.scales_offset = static_cast<int>(RoundUp<int64_t>(problem.output().shape.back(), 4));
  TakeActivation(at, form.rest);
  TakeResidual(problem, at, form);
  if (integers) TakeMidwayRounding(at, form);
  TakeTerms(at, DType::kFloat32, {kAdd, kMul}, form);
  if (integers && !at.TakeCast(DType::kFloat32)) return std::nullopt;
  TakeTerms(at, DType::kInt32, {kAdd, kSub}, form);
  if (!at.IsFirstInput() || form.rest.low > form.rest.high) return std::nullopt;
  if (last) Fold(*last, form);
  return form;
}

Result<const void*> PackColumnTerms(Problem& problem, const QuantizedEpilogue& epilogue) {
  const int64_t columns = problem.output().shape.back();
  const int offset = epilogue.params.scales_offset;
  uint64_t key = 0;
  Constant operands[kFirstEpilogueOperand + kMaxProgramInputs];
  for (const Term& term : epilogue.terms) {
    if (term.operand >= 0) {
      TIERCEL_ASSIGN(operands[term.operand], problem.Elements(term.operand));
    }
    const void* data = term.operand < 0 ? nullptr : operands[term.operand].data;
    const uint64_t words[] = {static_cast<uint64_t>(term.opcode),
                              std::bit_cast<uint64_t>(term.number),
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
      for (const Term& term : epilogue.terms) {
        const double x = term.operand < 0 ? term.number : ElementOf(operands[term.operand], column);
        if (term.opcode == kMul) {
          scale *= x;
        } else {
          bias += scale * (term.opcode == kAdd ? x : -x);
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
