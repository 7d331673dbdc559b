#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "dnn/core/status.h"

namespace tiercel::format {

// The high bit and the line endings show up transfers that treated the file as text.
inline constexpr char kMagic[8] = {'\x89', 'T', 'I', 'E', 'R', '\r', '\n', '\x1a'};
inline constexpr uint32_t kFormatVersion = 1;
// Each block of the weights has a checksum, so that any part can be read and checked on its own.
inline constexpr uint64_t kWeightBlockBytes = 16 << 10;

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

// XXH3, 64 bits.
uint64_t Checksum(std::span<const std::byte> bytes);
uint64_t HeaderChecksum(const Header& header);

// The Checksum of some pieces, one after another.
class RunningChecksum {
 public:
  RunningChecksum();
  void Add(std::span<const std::byte> piece);
  uint64_t value() const;

 private:
  alignas(64) std::byte state_[576];  // An XXH3_state_t, whose header is slow to compile.
};

// Fails, saying that this section of the file is damaged, unless the two are equal.
Status VerifyChecksum(const char* section, uint64_t expected, uint64_t found);

}  // namespace tiercel::format
