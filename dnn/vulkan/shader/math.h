#pragma once

#include <limits>

#include "dnn/core/scalar_program.h"
#include "dnn/vulkan/spirv/value.h"

// Float32 functions, good to a few units in the last place and with IEEE 754's special values.
// Vulkan's own promise far less: its sine may be off by 2^-11, and its tanh overflows.

namespace tiercel::vulkan {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Rounded to the nearest, which `/` need not be.
Value Divide(const Value& a, const Value& b);
Value Exp(const Value& x);
Value Log(const Value& x);
Value Sqrt(const Value& x);

// An arithmetic instruction of a scalar program, on floats. Unary ones ignore `b`.
Value ApplyToFloats(Opcode opcode, const Value& a, const Value& b);

}  // namespace tiercel::vulkan
