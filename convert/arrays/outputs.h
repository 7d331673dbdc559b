// The files that commands write, under the rule of serialization/format/atomic_file.h.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tiercel::io {

enum class OutputKind : uint8_t { kTier, kNpy, kNpz, kPage, kTrace };

// Throws Misuse if `path` may not be written, and Failure if it cannot. The model's external data
// is an input too.
void CheckOutput(const std::string& path, OutputKind kind, const std::string& model,
                 const std::vector<std::string>& other_inputs);

// Throws a Failure that names the path, and then leaves whatever was there as it was.
void WriteOutput(const std::string& path, OutputKind kind, std::string_view bytes);

}  // namespace tiercel::io
