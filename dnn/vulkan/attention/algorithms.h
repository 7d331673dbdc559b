#pragma once

#include "dnn/core/problem.h"

namespace tiercel::vulkan {

Prepared PrepareAttention(Problem& problem);
Prepared PreparePackedAttention(Problem& problem);
Prepared PreparePagedAttention(Problem& problem);
Prepared PrepareAppendPages(Problem& problem);

}  // namespace tiercel::vulkan
