#pragma once

#include <optional>

#include "dnn/core/scalar_program.h"

namespace tiercel::format {

// The first release had no Quantize and Dequantize instructions, and its files spell them out in
// arithmetic, which kernels do not fuse. This gives a program that computes the same bits with the
// instructions. Nothing if `program`, which may be invalid, has no such arithmetic.
std::optional<ProgramBuilder> UpgradeQuantization(ScalarProgram program);

}  // namespace tiercel::format
