#pragma once

#include <optional>

#include "dnn/core/epilogue.h"

// The standard epilogue with more activations: those that have a parameter, and so are spelled as
// several instructions. Fewer kernels take them.

namespace tiercel {

enum class ParametricActivation : uint8_t {
  kNone,
  kLeakyRelu,  // x < 0 ? slope * x : x
  kSwish,      // x * sigmoid(slope * x) with a positive slope, which is 1.702 in quick GELU.
};

struct ExtendedEpilogue : StandardEpilogue {
  // Stands in the place of `activation`, which is then kNone.
  ParametricActivation parametric = ParametricActivation::kNone;
  float slope = 1;
};

// The step's epilogue in that form, if it has it. Every standard one does.
std::optional<ExtendedEpilogue> MatchExtendedEpilogue(const Problem& problem);

}  // namespace tiercel
