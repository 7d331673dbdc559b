#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "dnn/core/status.h"
#include "serialization/format/file_bytes.h"

// Every file that a user names for output is written through here, under one rule: an existing file
// is replaced only if it is of the kind being written, or empty, and is none of the inputs. A link
// stands for the file that it leads to. Errors name the path.

namespace tiercel::format {

struct FileKind {
  const char* name;  // With its article, as in "a .tier file".
  bool (*recognizes)(const FileBytes& file);
};

// The first `most` bytes of the file, or all if it is shorter. Empty if they cannot be read.
std::string ReadStart(const FileBytes& file, size_t most);

extern const FileKind kTierFile;

// Applies the rule, so that a caller can fail before its work. Also fails for a folder, a device, a
// pipe or a read-only file, and if the folder is missing or read-only. Inputs need not exist.
Status CheckOutputPath(const std::string& path, const FileKind& kind,
                       std::span<const std::string> inputs);

// Checks the path again, but for the inputs, and puts the pieces there in one step: `path` is whole
// at every moment, and a process that has the old file open keeps it. Its permissions are kept,
// and its owner and group as far as the process may give them.
// Where the file system allows, the new file has no name until it is whole, so even a kill
// leaves no part of it.
Status WriteFileAtomically(const std::string& path,
                           std::span<const std::span<const std::byte>> pieces,
                           const FileKind& kind = kTierFile);

}  // namespace tiercel::format
