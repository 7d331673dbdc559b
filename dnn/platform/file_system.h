#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "dnn/platform/file.h"

// What the converter and the tools need of files, and std::filesystem lacks. The runtime does not
// link this. Failures leave their cause in errno.

namespace tiercel::platform {

// Differs once a file has been written or replaced: its device, inode, size and times of change.
using FileVersion = std::array<int64_t, 7>;
std::optional<FileVersion> VersionOf(int descriptor);
std::optional<FileVersion> VersionOf(const std::filesystem::path& path);

// False for a file that is marked read-only, even for root.
bool MayWrite(const std::filesystem::path& file);
bool MayCreateIn(const std::filesystem::path& folder);

// Whether `name` matches a shell's pattern, in which a slash is no different from a letter.
bool MatchesPattern(const char* pattern, const char* name);

// Frees the memory under part of a File's mapping. It is read again when next touched.
void DropPages(std::span<const std::byte> mapping);

// Puts the pieces in a temporary file that never has a name, so the system removes it however the
// process ends. The result is not open if the temporary folder cannot hold such a file.
File WriteScratchFile(std::span<const std::span<const std::byte>> pieces);

// Puts the pieces at `target`, which is no link, in one step, with the old file's permissions and,
// as far as the process may, its owner and group. Where the file system allows, the new file has no
// name until it is whole. Gives null, or the action that failed, such as "write the file".
const char* ReplaceFile(const std::filesystem::path& target,
                        std::span<const std::span<const std::byte>> pieces);

}  // namespace tiercel::platform
