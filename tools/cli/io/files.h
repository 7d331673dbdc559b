#pragma once

#include <string>
#include <string_view>

namespace tiercel::cli {

// Both throw a Failure that names the path.
std::string ReadFile(const std::string& path);
// A failed write leaves whatever was at `path` as it was.
void WriteFileAtomically(const std::string& path, std::string_view bytes);

// Whether the folder that `path` would be in exists.
bool HasFolder(const std::string& path);

// Whether both paths lead to one existing file.
bool IsSameFile(const std::string& a, const std::string& b);

}  // namespace tiercel::cli
