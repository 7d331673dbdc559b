#pragma once

#include "dnn/core/elements.h"
#include "dnn/core/step_program.h"
#include "dnn/cpu/simd/microkernels.h"

// Uniform terms of a scalar program as microkernels take them, on each run.

namespace tiercel::cpu {

// One number for the whole step: an immediate, or an operand of one element.
class Uniform {
 public:
  Uniform(double number = 0) : term_{number} {}
  Uniform(const Problem& problem, const Term& term)
      : term_(term),
        type_(term.operand < 0 ? DType::kUndefined : problem.input(term.operand).type) {}

  // Exact, for float32 and the integers up to 32 bits.
  double Get(const RunArgs& args) const {
    if (term_.operand < 0) return term_.number;
    const Scalar value = LoadScalar(args.inputs[term_.operand], type_, 0);
    return IsFloat(type_) ? value.real : static_cast<double>(value.integer);
  }

 private:
  Term term_;
  DType type_ = DType::kUndefined;
};

// A Quantize to bytes, or a Dequantize of them.
class ByteQuantization {
 public:
  ByteQuantization() = default;
  ByteQuantization(const Problem& problem, const LinearQuantization& found)
      : scale_(problem, found.scale),
        zero_(problem, found.zero),
        form_{.low = LowestQuantized(found.type),
              .high = HighestQuantized(found.type),
              .divides = !found.multiplies,
              .is_signed = found.type == DType::kInt8} {}

  Quantization Resolve(const RunArgs& args) const {
    Quantization resolved = form_;
    resolved.scale = static_cast<float>(scale_.Get(args));
    resolved.zero = static_cast<float>(zero_.Get(args));
    return resolved;
  }

 private:
  Uniform scale_;
  Uniform zero_;
  Quantization form_ = {};
};

}  // namespace tiercel::cpu
