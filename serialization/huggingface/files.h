#pragma once

#include <filesystem>
#include <string>

#include "serialization/lowering/watched_files.h"

namespace tiercel::huggingface {

// Also a link that leads nowhere, so that opening it says what is wrong.
bool Exists(const std::filesystem::path& path);

// All of a file of settings, such as JSON. Throws a lowering::Failure that does not name it.
std::string ReadText(const std::filesystem::path& path, lowering::WatchedFiles& files);

}  // namespace tiercel::huggingface
