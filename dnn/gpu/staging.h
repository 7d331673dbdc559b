#pragma once

#include <cstddef>

#include "dnn/core/backend.h"

namespace tiercel::gpu {

// Copies between ordinary host memory and a GPU through a ring of pinned chunks, so that the host
// fills or drains one while others travel. A driver does the same, but on one thread.
class Staging {
 public:
  using HostCopy = FunctionRef<Status(std::byte* target, const std::byte* source, size_t bytes)>;

  // The ring is made on first use, from `pinned`, which may be null. The stream must be idle when
  // this is destroyed.
  Staging(Stream& stream, Allocator* pinned) : stream_(stream), pinned_(pinned) {}

  // Has the effect of Stream::Copy, which it leaves small copies and pinned addresses to.
  Status Copy(void* target, const void* source, size_t bytes, CopyDirection direction,
              HostCopy copy_on_host);

 private:
  static constexpr int kSlots = Stream::kFenceCount;

  // False if there is too little pinned memory.
  Result<bool> Reserve(size_t chunk);
  std::byte* Slot(size_t turn) const {
    return ring_.data() + turn % kSlots * (ring_.size() / kSlots);
  }
  static int FenceOf(size_t turn) { return static_cast<int>(turn % kSlots); }

  Status Upload(std::byte* target, const std::byte* source, size_t bytes, size_t chunk,
                HostCopy copy_on_host);
  Status Download(std::byte* target, const std::byte* source, size_t bytes, size_t chunk,
                  HostCopy copy_on_host);

  Stream& stream_;
  Allocator* pinned_;
  Buffer ring_;
  size_t turn_ = 0;  // Counts the chunks, so that one upload need not wait for the one before.
};

}  // namespace tiercel::gpu
