#pragma once

#include <span>

#include "dnn/core/status.h"

// Reading a GPU backend's settings from the environment.

namespace tiercel::gpu {

// A whole number, or `usual` if the variable is not set.
Result<int> ReadSetting(const char* name, int lowest, int highest, int usual);

// The folder that `variable` names, or else the backend's own among the user's caches. It leaves
// `folder` alone if there is neither, or if the variable says "none". A path that is too
// long for it leaves it empty.
void FindCacheFolder(const char* variable, const char* backend, std::span<char> folder);

}  // namespace tiercel::gpu
