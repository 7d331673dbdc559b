#pragma once

#include <cstdint>
#include <optional>

#include "graph/passes/match.h"
#include "graph/passes/rewriter.h"

// Quantized files wrap float operators in pairs of steps:
//   dequantize(q) = (float(q) - zero) * scale
//   quantize(x)   = byte(clamp(round(x / scale) + zero))
// For float8, the cast does the rounding and the zero point is 0.

namespace tiercel::graph {

// The types whose products have kernels of their own.
inline bool IsQuantized(DType type) { return IsByte(type) || type == DType::kFloat8E4M3Fn; }
inline double Lowest(DType byte) { return byte == DType::kInt8 ? INT8_MIN : 0; }

// Whether the node is a Map from one float tensor to such a type.
bool Quantizes(const Node& node);

// Steps back over `value opcode constant`. Gives the constant, or `neutral` if there is no such
// step.
Value* Peel(Rewriter& r, Value*& value, Opcode opcode, double neutral);

// (float(bytes) + shift) * scale, where the last two are constants that do not enlarge it.
struct Dequantized {
  bool IsPerTensor() const { return shift->rank() == 0 && scale->rank() == 0; }

  Value* bytes;
  Value* shift;
  Value* scale;
};

std::optional<Dequantized> MatchDequantized(Rewriter& r, Value* value);

// The zero point of a tensor with one, if it is a value of its type and the scale is sound.
std::optional<int64_t> ZeroPoint(const Dequantized& x);

}  // namespace tiercel::graph
