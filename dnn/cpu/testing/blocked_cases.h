#pragma once

#include "dnn/testing/case.h"

namespace tiercel::cpu {

// Cases that the shared ones are too small for: they reach the corners of the CPU's tiles, span
// several of its blocks, and are divided among threads.
check::Cases BlockedCases();

// Gives the float32 GEMMs as the CPU gets them under `precision`: their tensors stay float32.
check::Cases WithLoweredOperands(check::Cases cases, Precision precision);

}  // namespace tiercel::cpu
