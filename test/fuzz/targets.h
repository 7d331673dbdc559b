#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tiercel::fuzz {

enum class Encoding : uint8_t { kBytes, kFlatBuffer, kProtobuf };

// One reader of untrusted files. Its name is that of its folder in corpus/.
struct Target {
  std::string_view name;
  Encoding encoding;
  // Reads a file, and runs it if it is a model. True if all that succeeded, and false after a clear
  // error. An internal error throws.
  bool (*read)(std::string_view file);
};

std::span<const Target> Targets();

}  // namespace tiercel::fuzz
