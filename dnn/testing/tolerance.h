#pragma once

#include <string_view>

#include "dnn/core/status.h"
#include "dnn/testing/sample.h"

namespace tiercel::check {

// Integers, and floats that were only moved or compared, must be exact; so must NaNs and
// infinities. Any other element may be off by a fraction of its own size plus that of a typical
// element or sum. The fraction is 1e-5 in float32 (5e-5 for the algorithm conv.winograd), and four
// rounding errors of the narrowest type involved where that is narrower.
Status RequireClose(const Sample& sample, std::string_view algorithm, const HostTensor& expected,
                    const HostTensor& found);

}  // namespace tiercel::check
