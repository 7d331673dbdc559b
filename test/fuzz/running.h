#pragma once

#include <algorithm>
#include <string_view>

#include "tiercel/tiercel.h"

namespace tiercel::fuzz {

inline std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  return line;
}

// Frees the error. Throws for an internal one, which no file should be able to cause.
bool Succeeded(tiercel_error* error);

// Loads a .tier file under limits of memory and time, and runs it on made-up inputs of two sizes.
// True if both succeeded. With an allocator, each call that runs out of memory is tried once more.
bool LoadAndRun(std::string_view file, const tiercel_allocator* allocator = nullptr);

}  // namespace tiercel::fuzz
