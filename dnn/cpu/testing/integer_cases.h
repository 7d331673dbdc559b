#pragma once

#include "dnn/testing/case.h"

namespace tiercel::cpu {

// 8-bit products, pools and maps, over the whole range of values and with quantized epilogues.
check::Cases IntegerCases();

}  // namespace tiercel::cpu
