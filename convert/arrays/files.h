#pragma once

#include <string>

namespace tiercel::io {

// Throws a Failure that names the path.
std::string ReadFile(const std::string& path);

// Whether the folder that `path` would be in exists.
bool HasFolder(const std::string& path);

// What a model's folder is called. A snapshot in Hugging Face's cache has its repository's name.
std::string FolderName(const std::string& path);

}  // namespace tiercel::io
