#pragma once

#include <cstddef>

namespace tiercel::platform {

// For an untouched block that is filled little by little: the first byte written to a huge page
// would take all of that page's memory. It is only a hint.
void UseSmallPages(void* block, size_t bytes);

}  // namespace tiercel::platform
