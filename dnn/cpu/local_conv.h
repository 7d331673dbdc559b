#pragma once

#include "dnn/core/problem.h"

namespace tiercel::cpu {

Prepared PrepareLocalConv(Problem& problem);

}  // namespace tiercel::cpu
