#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "lite-c/global_c.h"

// The process's ciphers and keys, by name. Thread-safe.

namespace tiercel::megengine_lite {

using Bytes = std::vector<uint8_t>;
using ByteSpan = std::span<const uint8_t>;

void RegisterCipher(const std::string& name, LiteDecryptionFunc decrypt, ByteSpan key);
// A null function or an empty key leaves that as it is.
void UpdateCipher(const std::string& name, LiteDecryptionFunc decrypt, ByteSpan key);

// Only RC4_default can always tell a wrong key. The others may give noise.
Bytes Decrypt(const std::string& name, ByteSpan data);

}  // namespace tiercel::megengine_lite
