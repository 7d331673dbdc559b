#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

namespace tiercel::format {

// The high bit and the line endings show up transfers that treated the file as text.
inline constexpr char kMagic[8] = {'\x89', 'T', 'I', 'E', 'R', '\r', '\n', '\x1a'};
inline constexpr uint32_t kFormatVersion = 1;

// The first bytes of a .tier file. The graph follows at once. Only `magic` and `version` are
// promised to stay where they are.
struct Header {
  char magic[8];
  uint32_t version;
  uint32_t reserved;
  uint64_t graph_bytes;
  uint64_t graph_checksum;
  uint64_t weights_offset;
  uint64_t weights_bytes;
  uint64_t weights_checksum;
  uint64_t header_checksum;  // Of the members before it.
};
static_assert(sizeof(Header) == 64 && std::endian::native == std::endian::little);

bool StartsWithMagic(std::span<const std::byte> bytes);

// XXH3, 64 bits, of the pieces one after another.
uint64_t Checksum(std::span<const std::span<const std::byte>> pieces);
inline uint64_t Checksum(std::span<const std::byte> bytes) { return Checksum({&bytes, 1}); }
uint64_t HeaderChecksum(const Header& header);

}  // namespace tiercel::format
