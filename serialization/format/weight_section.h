#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dnn/core/bump_allocator.h"
#include "dnn/core/status.h"
#include "serialization/format/file_bytes.h"
#include "serialization/format/header.h"

namespace tiercel::format {

// The weights of a .tier file. It gives out no byte that it has not just compared with a checksum,
// so neither damage nor a later change to the file can get past it. Offsets count from the
// section's start, and ranges lie within it. The const methods are thread-safe.
class WeightSection {
 public:
  WeightSection() = default;
  // `file` and `block_checksums` outlive it. The latter is empty if the file has none.
  WeightSection(const FileBytes& file, const Header& header,
                std::span<const uint64_t> block_checksums);

  uint64_t size() const { return size_; }
  bool has_block_checksums() const { return !block_checksums_.empty() || size_ == 0; }

  // Reads it all and compares the header's one checksum. Afterwards it has block checksums.
  Status Scan(BumpAllocator& pool);
  // Likewise, but into `target`, and it notes no block checksums.
  Status ReadWhole(std::byte* target) const;

  // These two need block checksums.
  Status Read(uint64_t offset, std::span<std::byte> target) const;
  // Compares a range of `section`, which is all the weights, where they lie.
  Status CheckInPlace(const std::byte* section, uint64_t offset, uint64_t bytes) const;

 private:
  uint64_t BlockEnd(uint64_t offset) const;
  // `blocks` begins on a block, and ends on one or with the section.
  Status CheckBlocks(uint64_t offset, std::span<const std::byte> blocks) const;
  Status ReadBlocks(uint64_t offset, std::span<std::byte> blocks) const;

  const FileBytes* file_ = nullptr;
  uint64_t position_ = 0;
  uint64_t size_ = 0;
  uint64_t checksum_ = 0;
  std::span<const uint64_t> block_checksums_;
};

}  // namespace tiercel::format
