#pragma once

#include <cstdint>
#include <optional>

#include "graph/passes/match.h"
#include "graph/passes/rewriter.h"

// Quantized files wrap float operators in pairs of Quantize and Dequantize instructions.

namespace tiercel::graph {

// Whether the node is a Map from one float tensor to a quantized type.
bool Quantizes(const Node& node);

// Dequantize(bytes, scale, zero), where the last two are constants that do not enlarge it.
struct Dequantized {
  bool IsPerTensor() const { return scale->rank() == 0 && zero->rank() == 0; }

  Value* bytes;
  Value* scale;
  Value* zero;
};

// A plain cast of a quantized type counts.
std::optional<Dequantized> MatchDequantized(Rewriter& r, Value* value);

// The zero point of a tensor with one, if it is a value of its type and the scale is sound.
std::optional<int64_t> ZeroPoint(const Dequantized& x);

}  // namespace tiercel::graph
