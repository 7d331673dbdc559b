#pragma once

#include "dnn/testing/case.h"

namespace tiercel::cpu {

// 8-bit GEMMs, pools and maps, over the whole range of values and with quantized epilogues.
check::Cases IntegerCases();

}  // namespace tiercel::cpu
