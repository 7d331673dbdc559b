#pragma once

#include <span>

#include "dnn/core/problem.h"

namespace tiercel::reference {

// A plain host kernel for every operator that has kernels: the oracle for the backends, and their
// last resort. They take every type, stride and epilogue, so they never decline or ask for a copy,
// and they need neither a Device nor a Stream.
std::span<const Algorithm> Algorithms();

// Whether the operator needs a kernel, and a build for other models has left it out.
bool IsLeftOut(uint16_t op_id);

}  // namespace tiercel::reference
