#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "dnn/core/status.h"

namespace tiercel::format {

// Writes the pieces beside `path`, flushes them to the disk and renames the result over it, so that
// `path` is whole at every moment and a process that has the old file mapped keeps it. A link is
// followed, and an existing file's permissions are kept. Errors name the path.
Status WriteFileAtomically(const std::string& path,
                           std::span<const std::span<const std::byte>> pieces);

}  // namespace tiercel::format
