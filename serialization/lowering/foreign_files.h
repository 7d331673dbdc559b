#pragma once

#include <cstddef>
#include <string_view>

namespace tiercel::lowering {

// How much of a file IdentifyForeignFile needs.
inline constexpr size_t kIdentifyingBytes = 64;

// For a message about a file that was given by mistake: what it is, and the way out. Null if its
// start is that of no well-known format.
const char* IdentifyForeignFile(std::string_view start);

}  // namespace tiercel::lowering
