#include "dnn/gpu/staging.h"

#include <algorithm>
#include <bit>

namespace tiercel::gpu {
namespace {

// Below this, asking about the address and waking threads cost more than they save.
constexpr size_t kMinStagedBytes = 256 << 10;
// Each chunk costs some microseconds of driver calls, but the last one's journey overlaps nothing.
constexpr size_t kMinChunk = 512 << 10;
constexpr size_t kMaxChunk = 4 << 20;
constexpr size_t kUsualChunkCount = 8;

}  // namespace

Status Staging::Copy(void* target, const void* source, size_t bytes, CopyDirection direction,
                     HostCopy copy_on_host) {
  const bool uploads = direction == CopyDirection::kToDevice;
  if (pinned_ != nullptr && bytes >= kMinStagedBytes && direction != CopyDirection::kWithinDevice &&
      stream_.IsPageable(uploads ? source : target)) {
    const size_t chunk = std::clamp(std::bit_ceil(bytes / kUsualChunkCount), kMinChunk, kMaxChunk);
    TIERCEL_ASSIGN(const bool has_ring, Reserve(chunk));
    auto* to = static_cast<std::byte*>(target);
    const auto* from = static_cast<const std::byte*>(source);
    if (has_ring) {
      return uploads ? Upload(to, from, bytes, chunk, copy_on_host)
                     : Download(to, from, bytes, chunk, copy_on_host);
    }
  }
  return stream_.Copy(target, source, bytes, direction);
}

Result<bool> Staging::Reserve(size_t chunk) {
  if (ring_.size() >= kSlots * chunk) return true;
  for (int fence = 0; fence < kSlots; ++fence) TIERCEL_TRY(stream_.Await(fence));
  return ring_.Reserve(*pinned_, kSlots * chunk).ok();
}

Status Staging::Upload(std::byte* target, const std::byte* source, size_t bytes, size_t chunk,
                       HostCopy copy_on_host) {
  for (size_t first = 0; first < bytes; first += chunk, ++turn_) {
    const size_t count = std::min(chunk, bytes - first);
    TIERCEL_TRY(stream_.Await(FenceOf(turn_)));
    TIERCEL_TRY(copy_on_host(Slot(turn_), source + first, count));
    TIERCEL_TRY(stream_.Copy(target + first, Slot(turn_), count, CopyDirection::kToDevice));
    TIERCEL_TRY(stream_.Mark(FenceOf(turn_)));
  }
  return {};
}

// The stream's order keeps each chunk behind any upload that still reads its slot.
Status Staging::Download(std::byte* target, const std::byte* source, size_t bytes, size_t chunk,
                         HostCopy copy_on_host) {
  const size_t chunks = CeilDiv(bytes, chunk);
  const auto size_of = [&](size_t index) { return std::min(chunk, bytes - index * chunk); };
  for (size_t asked = 0, drained = 0; drained < chunks; ++drained) {
    for (; asked < std::min(chunks, drained + kSlots); ++asked) {
      TIERCEL_TRY(stream_.Copy(Slot(asked), source + asked * chunk, size_of(asked),
                               CopyDirection::kToHost));
      TIERCEL_TRY(stream_.Mark(FenceOf(asked)));
    }
    TIERCEL_TRY(stream_.Await(FenceOf(drained)));
    TIERCEL_TRY(copy_on_host(target + drained * chunk, Slot(drained), size_of(drained)));
  }
  return {};
}

}  // namespace tiercel::gpu
