#include "serialization/format/weight_section.h"

#include <algorithm>
#include <cinttypes>

#include "dnn/core/interrupt.h"

namespace tiercel::format {
namespace {

// Few calls of the system, and yet what one gives is still in the cache when it is hashed.
constexpr uint64_t kBytesAtOnce = 16 * kWeightBlockBytes;

}  // namespace

WeightSection::WeightSection(const FileBytes& file, const Header& header,
                             std::span<const uint64_t> block_checksums)
    : file_(&file),
      position_(header.weights_offset),
      size_(header.weights_bytes),
      checksum_(header.weights_checksum),
      block_checksums_(block_checksums) {}

Status WeightSection::Scan(BumpAllocator& pool) {
  TIERCEL_ASSIGN(const auto checksums, pool.NewArray<uint64_t>(CeilDiv(size_, kWeightBlockBytes)));
  Buffer buffer;
  TIERCEL_TRY(buffer.Reserve(pool.allocator(), kBytesAtOnce));
  RunningChecksum whole;
  for (uint64_t offset = 0; offset < size_; offset += kBytesAtOnce) {
    const std::span piece(buffer.data(), std::min(kBytesAtOnce, size_ - offset));
    TIERCEL_TRY(file_->Read(position_ + offset, piece));
    whole.Add(piece);
    for (uint64_t at = offset; at < offset + piece.size(); at = BlockEnd(at)) {
      checksums[at / kWeightBlockBytes] = Checksum(piece.subspan(at - offset, BlockEnd(at) - at));
    }
  }
  TIERCEL_TRY(VerifyChecksum("weights", checksum_, whole.value()));
  block_checksums_ = checksums;
  return {};
}

Status WeightSection::ReadWhole(std::byte* target) const {
  RunningChecksum whole;
  for (uint64_t offset = 0; offset < size_; offset += kBytesAtOnce) {
    const std::span piece(target + offset, std::min(kBytesAtOnce, size_ - offset));
    TIERCEL_TRY(file_->Read(position_ + offset, piece));
    whole.Add(piece);
  }
  return VerifyChecksum("weights", checksum_, whole.value());
}

Status WeightSection::Read(uint64_t offset, std::span<std::byte> target) const {
  while (!target.empty()) {
    const uint64_t lead = offset % kWeightBlockBytes;
    uint64_t count = std::min<uint64_t>(target.size(), kBytesAtOnce);
    if (lead == 0 && count >= kWeightBlockBytes) {
      count -= count % kWeightBlockBytes;
      TIERCEL_TRY(ReadBlocks(offset, target.first(count)));
    } else {
      std::byte block[kWeightBlockBytes];
      TIERCEL_TRY(ReadBlocks(offset - lead, std::span(block, BlockEnd(offset) - offset + lead)));
      count = std::min(count, kWeightBlockBytes - lead);
      std::copy_n(block + lead, count, target.data());
    }
    offset += count;
    target = target.subspan(count);
  }
  return {};
}

Status WeightSection::CheckInPlace(const std::byte* section, uint64_t offset,
                                   uint64_t bytes) const {
  for (uint64_t at = offset - offset % kWeightBlockBytes; at < offset + bytes; at = BlockEnd(at)) {
    TIERCEL_TRY(CheckInterrupt());
    TIERCEL_TRY(CheckBlocks(at, {section + at, section + BlockEnd(at)}));
  }
  return {};
}

uint64_t WeightSection::BlockEnd(uint64_t offset) const {
  return std::min(RoundUp(offset + 1, kWeightBlockBytes), size_);
}

Status WeightSection::CheckBlocks(uint64_t offset, std::span<const std::byte> blocks) const {
  for (uint64_t at = offset; at < offset + blocks.size(); at = BlockEnd(at)) {
    const uint64_t found = Checksum(blocks.subspan(at - offset, BlockEnd(at) - at));
    if (found == block_checksums_[at / kWeightBlockBytes]) continue;
    return Error(StatusCode::kInvalidModel,
                 "the file is damaged, or was overwritten after it was loaded: the weights from "
                 "byte %" PRIu64 " on do not match their checksum",
                 position_ + at);
  }
  return {};
}

Status WeightSection::ReadBlocks(uint64_t offset, std::span<std::byte> blocks) const {
  TIERCEL_TRY(CheckInterrupt());
  TIERCEL_TRY(file_->Read(position_ + offset, blocks));
  return CheckBlocks(offset, blocks);
}

}  // namespace tiercel::format
