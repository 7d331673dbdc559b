#include "dnn/cuda/quantization/matcher.h"

#include <cmath>

#include "dnn/core/elements.h"

namespace tiercel::cuda {
namespace {

using enum Opcode;

constexpr float kLargestFloat8 = 448;

double ValueOf(Scalar scalar) { return scalar.real + static_cast<double>(scalar.integer); }

bool FitsItsType(const Quantizer& q) {
  if (IsFloat8(q.type)) return q.low == -kLargestFloat8 && q.high == kLargestFloat8 && q.zero == 0;
  const float least = q.type == DType::kInt8 ? INT8_MIN : 0;
  const auto is_byte = [&](float x) {
    return x >= least && x <= least + UINT8_MAX && x == std::floor(x);
  };
  return is_byte(q.low) && is_byte(q.high) && is_byte(q.zero) && q.low <= q.high;
}

}  // namespace

double ElementOf(const Constant& constant, int64_t index) {
  return ValueOf(LoadScalar(constant.data, constant.type, index));
}

int QuantizeMatcher::Operand() const {
  if (top().opcode != kInput || IsFirstInput()) return -1;
  const bool is_epilogue = EpilogueOf(problem_->op()) != nullptr;
  return static_cast<int>(top().immediate) + (is_epilogue ? kFirstEpilogueOperand - 1 : 0);
}

QuantizeMatcher QuantizeMatcher::Side(int side) const {
  QuantizeMatcher next = *this;
  next.at_ = top().operands[side];
  return next;
}

bool QuantizeMatcher::TakeCast(DType to) {
  if (top().opcode != kCast || top().type != to) return false;
  *this = Side(0);
  return true;
}

bool QuantizeMatcher::TakeTerm(Opcode opcode, bool per_column, Term& term) {
  if (top().opcode != opcode) return false;
  for (int side = 1; side >= (opcode == kSub || opcode == kDiv ? 1 : 0); --side) {
    QuantizeMatcher other = Side(side);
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

bool QuantizeMatcher::TakeNumber(Opcode opcode, float& number) {
  Term term;
  if (top().type != DType::kFloat32 || !TakeTerm(opcode, false, term)) return false;
  number = static_cast<float>(term.number);
  return true;
}

bool QuantizeMatcher::TakeClamp(float& low, float& high) {
  const bool high_last = TakeNumber(kMin, high);
  const bool has_low = TakeNumber(kMax, low);
  return (high_last || TakeNumber(kMin, high)) || has_low;
}

std::optional<Quantizer> QuantizeMatcher::TakeQuantize() {
  Quantizer q = {.type = top().type, .low = -INFINITY, .high = INFINITY};
  QuantizeMatcher next = *this;
  if (!IsQuantized(q.type) || !next.TakeCast(q.type) || !next.TakeClamp(q.low, q.high))
    return std::nullopt;
  next.TakeNumber(kAdd, q.zero);
  if (IsByte(q.type)) {
    if (next.top().opcode != kRound) return std::nullopt;
    next = next.Side(0);
  }
  if (float divisor = 1; next.TakeNumber(kDiv, divisor)) {
    q.factor = 1 / divisor;
  } else {
    next.TakeNumber(kMul, q.factor);
  }
  // Within these, a product with another scale stays in range.
  if (!FitsItsType(q) || !(q.factor > 1e-18f && q.factor < 1e18f)) return std::nullopt;
  *this = next;
  return q;
}

bool QuantizeMatcher::TakeDequantize(float& zero, float& scale) {
  QuantizeMatcher next = *this;
  float factor = 1;
  float point = 0;
  next.TakeNumber(kMul, factor);
  if (!next.TakeNumber(kSub, point) && next.TakeNumber(kAdd, point)) point = -point;
  if (!next.TakeCast(DType::kFloat32) || !IsByte(next.top().type)) return false;
  if (std::abs(point) > UINT8_MAX || point != std::floor(point)) return false;
  zero = point;
  scale = factor;
  *this = next;
  return true;
}

}  // namespace tiercel::cuda
