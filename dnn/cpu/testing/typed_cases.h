#pragma once

#include "dnn/testing/case.h"

namespace tiercel::cpu {

// Cases for the kernels that serve every element type, and for short rows and few channels. None
// of them may be left to the reference.
check::Cases TypedCases();

}  // namespace tiercel::cpu
