#pragma once

#include <string>
#include <vector>

namespace tiercel {

// The model's file, and each path where it may keep external data. Some may not exist. It takes one
// pass over the file, and works on a model that cannot be imported.
std::vector<std::string> ModelFiles(const std::string& path);

}  // namespace tiercel
