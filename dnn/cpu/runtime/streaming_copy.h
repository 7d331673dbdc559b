#pragma once

#include <cstddef>

namespace tiercel::cpu {

// memcpy with non-temporal stores, for a target that a device will read and the processor will not.
// It need not fetch the target's lines first. `target` is aligned to 16 bytes.
void StreamingCopy(std::byte* target, const std::byte* source, size_t bytes);

}  // namespace tiercel::cpu
