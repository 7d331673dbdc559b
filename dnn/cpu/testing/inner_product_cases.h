#pragma once

#include "dnn/testing/case.h"

namespace tiercel::cpu {

// MatMuls and Convs that are large enough for Winograd's inner product, with ragged slices, panels
// and strips, and with rows and weights that it must not pair.
check::Cases InnerProductCases();

}  // namespace tiercel::cpu
