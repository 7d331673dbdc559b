#include "dnn/cuda/hopper/quantized_epilogue.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>

#include "dnn/core/elements.h"
#include "dnn/cuda/hopper/shape.h"

namespace tiercel::cuda::hopper {
namespace {

using enum Opcode;

double ValueOf(Scalar scalar) { return scalar.real + static_cast<double>(scalar.integer); }
double ElementOf(const Constant& constant, int64_t index) {
  return ValueOf(LoadScalar(constant.data, constant.type, index));
}

// Walks from a register of the program toward the sum. Each Take moves on only if it matches.
class Peeler {
 public:
  Peeler(const Problem& problem, int at)
      : problem_(&problem), code_(*EpilogueOf(problem.op())), at_(at) {}

  const Instruction& top() const { return code_[at_]; }
  bool IsSum() const { return top().opcode == kInput && top().immediate == 0; }
  // The step's input that the register holds, or -1.
  int Operand() const {
    if (top().opcode != kInput || IsSum()) return -1;
    return static_cast<int>(top().immediate) - 1 + kFirstEpilogueOperand;
  }
  Peeler Side(int side) const { return {*problem_, top().operands[side]}; }

  bool TakeCast(DType to) {
    if (top().opcode != kCast || top().type != to) return false;
    *this = Side(0);
    return true;
  }

  bool TakeTerm(Opcode opcode, bool per_column, QuantizedEpilogue::Term& term) {
    if (top().opcode != opcode) return false;
    for (int side = 1; side >= (opcode == kSub || opcode == kDiv ? 1 : 0); --side) {
      Peeler other = Side(side);
      if (other.top().opcode == kCast && IsByte(other.Side(0).top().type)) other = other.Side(0);
      const int operand = other.Operand();
      if (other.top().opcode == kConstant) {
        term = {opcode, ValueOf(other.top().constant())};
      } else if (operand < 0 || !problem_->IsConstant(operand)) {
        continue;
      } else if (const TensorDesc& desc = problem_->input(operand); desc.elements() == 1) {
        term = {opcode, ElementOf(problem_->inputs()[operand].constant, 0)};
      } else if (per_column && desc.elements() == desc.shape.back()) {
        term = {opcode, 0, operand};
      } else {
        continue;
      }
      if (!std::isfinite(term.number)) return false;
      *this = Side(1 - side);
      return true;
    }
    return false;
  }

  bool TakeNumber(Opcode opcode, float& number) {
    QuantizedEpilogue::Term term;
    if (top().type != DType::kFloat32 || !TakeTerm(opcode, false, term)) return false;
    number = static_cast<float>(term.number);
    return true;
  }

  bool TakeClamp(float& low, float& high) {
    const bool high_last = TakeNumber(kMin, high);
    const bool has_low = TakeNumber(kMax, low);
    return (high_last || TakeNumber(kMin, high)) || has_low;
  }

  bool TakeQuantize(Rounding& rounding, float& zero) {
    const DType type = top().type;
    const float least = type == DType::kInt8 ? INT8_MIN : 0;
    Peeler next = *this;
    float low = -INFINITY;
    float high = INFINITY;
    zero = 0;
    if (!IsByte(type) || !next.TakeCast(type) || !next.TakeClamp(low, high)) return false;
    next.TakeNumber(kAdd, zero);
    const auto is_byte = [&](float x) {
      return x >= least && x <= least + UINT8_MAX && x == std::floor(x);
    };
    if (next.top().opcode != kRound || !is_byte(low) || !is_byte(high) || !is_byte(zero) ||
        low > high) {
      return false;
    }
    next = next.Side(0);
    rounding = {1, low - zero, high - zero};
    if (float divisor = 1; next.TakeNumber(kDiv, divisor)) {
      rounding.factor = 1 / divisor;
    } else {
      next.TakeNumber(kMul, rounding.factor);
    }
    *this = next;
    return true;
  }

  bool TakeDequantize(float& zero, float& scale) {
    Peeler next = *this;
    zero = 0;
    scale = 1;
    next.TakeNumber(kMul, scale);
    next.TakeNumber(kSub, zero);
    if (!next.TakeCast(DType::kFloat32) || !IsByte(next.top().type)) return false;
    if (std::abs(zero) > UINT8_MAX || zero != std::floor(zero)) return false;
    *this = next;
    return true;
  }

 private:
  const Problem* problem_;
  ScalarProgram code_;
  int at_;
};

void TakeActivation(Peeler& at, StandardEpilogue& form) {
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

void TakeResidual(const Problem& problem, Peeler& at, QuantizedEpilogue& form) {
  if (at.top().opcode != kAdd) return;
  QuantizedParams& params = form.params;
  for (const int side : {1, 0}) {
    Peeler addend = at.Side(side);
    const bool is_byte = addend.TakeDequantize(params.residual_zero, params.residual_scale);
    const int operand = addend.Operand();
    if (operand < kFirstEpilogueOperand || problem.IsConstant(operand)) continue;
    const TensorDesc& residual = problem.input(operand);
    if (residual.elements() != problem.output().elements()) continue;
    if (!is_byte && residual.type != DType::kFloat16) continue;
    params.residual = !is_byte                        ? QuantizedResidual::kFloat16
                      : residual.type == DType::kInt8 ? QuantizedResidual::kInt8
                                                      : QuantizedResidual::kUint8;
    form.rest.residual = operand;
    at = at.Side(1 - side);
    return;
  }
}

void TakeMidwayRounding(Peeler& at, QuantizedParams& params) {
  Peeler next = at;
  float subtracted = 0;
  float added = 0;
  params.rounds_midway = next.TakeDequantize(subtracted, params.midway_scale) &&
                         next.TakeQuantize(params.midway, added) && added == subtracted;
  if (params.rounds_midway) at = next;
}

void TakeTerms(Peeler& at, DType type, std::initializer_list<Opcode> opcodes,
               QuantizedEpilogue& form) {
  QuantizedEpilogue::Term term;
  const auto take = [&](Opcode opcode) { return at.TakeTerm(opcode, true, term); };
  while (at.top().type == type && form.terms.size() < form.terms.capacity() &&
         std::ranges::any_of(opcodes, take)) {
    form.terms.push_back(term);
  }
}

// A clamp before a rounding that keeps the order is a narrower range after it.
void MergeClamp(QuantizedEpilogue& form) {
  Rounding& last = form.params.last;
  if (form.rest.activation != Activation::kClamp || !(last.factor > 0)) return;
  const auto rounded = [&](float x) {
    return std::clamp(std::nearbyint(x * last.factor), last.low, last.high);
  };
  last = {last.factor, rounded(form.rest.low), rounded(form.rest.high)};
  form.rest.activation = Activation::kNone;
}

}  // namespace

std::optional<QuantizedEpilogue> MatchQuantizedEpilogue(const Problem& problem) {
  QuantizedEpilogue form;
  const ScalarProgram code = *EpilogueOf(problem.op());
  if (code.empty()) return form;
  Peeler at(problem, static_cast<int>(code.size()) - 1);
  QuantizedParams& params = form.params;
  const bool bytes = at.TakeQuantize(params.last, params.output_zero);
  params.output = bytes ? QuantizedOutput::kBytes : QuantizedOutput::kFloats;
  params.scales_offset = static_cast<int>(RoundUp<int64_t>(problem.output().shape.back(), 4));
  if (at.top().type != DType::kFloat32) return std::nullopt;
  TakeActivation(at, form.rest);
  TakeResidual(problem, at, form);
  TakeMidwayRounding(at, params);
  TakeTerms(at, DType::kFloat32, {kAdd, kMul}, form);
  if (!at.TakeCast(DType::kFloat32)) return std::nullopt;
  TakeTerms(at, DType::kInt32, {kAdd, kSub}, form);
  if (!at.IsSum() || form.rest.low > form.rest.high) return std::nullopt;
  if (bytes) MergeClamp(form);
  return form;
}

Result<const void*> PackColumnTerms(Problem& problem, const QuantizedEpilogue& epilogue) {
  const int64_t columns = problem.output().shape.back();
  const int offset = epilogue.params.scales_offset;
  uint64_t key = 0;
  for (const QuantizedEpilogue::Term& term : epilogue.terms) {
    const void* data = term.operand < 0 ? nullptr : problem.inputs()[term.operand].constant.data;
    const uint64_t words[] = {static_cast<uint64_t>(term.opcode),
                              std::bit_cast<uint64_t>(term.number),
                              reinterpret_cast<uintptr_t>(data)};
    key = XXH3_64bits_withSeed(words, sizeof(words), key);
  }
  for (int i = kFirstEpilogueOperand; i < problem.input_count(); ++i) {
    problem.inputs()[i].unused = i != epilogue.rest.residual;
  }
  const auto fill = [&](void* packed) {
    auto* floats = static_cast<float*>(packed);
    std::fill_n(floats, 2 * offset, 0.0f);
    for (int64_t column = 0; column < columns; ++column) {
      double scale = 1;
      double bias = 0;
      for (const QuantizedEpilogue::Term& term : epilogue.terms) {
        const double x = term.operand < 0
                             ? term.number
                             : ElementOf(problem.inputs()[term.operand].constant, column);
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
  return problem.Pack(1, {"hopper columns", {columns, static_cast<int64_t>(key)}},
                      2 * sizeof(float) * offset, fill);
}

}  // namespace tiercel::cuda::hopper
