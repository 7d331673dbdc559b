#pragma once

#include <optional>

#include "dnn/core/problem.h"
#include "dnn/cpu/simd/microkernels.h"

// Finding, in a scalar program, the runs of instructions that one microkernel can carry out.

namespace tiercel::cpu {

// The program of a Map, or of an epilogue, together with the step whose operands it reads.
struct StepProgram {
  // The step's input that a register holds, or -1. An epilogue's sum is none.
  int OperandIn(int index) const;
  // The register before any casts from 8 bits, which change no value.
  int BeforeWidening(int index) const;

  const Problem& problem;
  ScalarProgram code;
  bool is_epilogue;
};

inline bool IsByte(DType type) { return type == DType::kInt8 || type == DType::kUint8; }

// One number for the whole step: a constant, or an operand of one element.
struct Uniform {
  static std::optional<Uniform> Match(const StepProgram& program, int index);

  // Exact, for float32 and the integers up to 32 bits.
  double Get(const RunArgs& args) const;

  double constant = 0;
  int operand = -1;
  DType type = DType::kUndefined;
};

// Instructions that amount to Microkernels::quantize or dequantize.
struct Quantizer {
  // Of those that end in the register `index`.
  static std::optional<Quantizer> MatchQuantize(const StepProgram& program, int index);
  static std::optional<Quantizer> MatchDequantize(const StepProgram& program, int index);

  Quantization Resolve(const RunArgs& args) const;

  int source = 0;  // The register that they start from.
  Uniform scale = {1};
  Uniform zero = {0};
  Quantization form = {};
};

}  // namespace tiercel::cpu
