#pragma once

#include <cstddef>
#include <cstdint>

#include "dnn/core/vector.h"
#include "dnn/platform/mutex.h"
#include "dnn/vulkan/runtime/api.h"

namespace tiercel::vulkan {

class Context;

// Where an address lies.
struct Place {
  VkBuffer buffer = VK_NULL_HANDLE;
  uint64_t offset = 0;
  std::byte* mapped = nullptr;  // The same byte for the host, if it can reach it.
};

// A device's buffers. Vulkan 1.1 has no pointers, so an address here is a made-up number that
// stands for a buffer and an offset. No two buffers of a process ever share one. Thread-safe.
class Memory {
 public:
  enum class Kind : uint8_t { kDevice, kStaging };

  Memory(Context& context, Allocator& host) : context_(context), blocks_(host), taken_(host) {}

  // Null if there is no memory. Staging memory is always mapped.
  void* Allocate(size_t bytes, Kind kind);
  void Free(void* address);
  // Fails unless all the bytes are in one buffer.
  Result<Place> Find(const void* address, size_t bytes);

 private:
  struct Range {
    uint64_t end() const { return address + bytes; }

    uint64_t address;
    uint64_t bytes;
  };
  struct Block {
    Range range;
    Kind kind;
    bool is_shared;  // Among small allocations, since a driver may allow as few as 4,096 blocks.
    VkBuffer buffer;
    VkDeviceMemory memory;
    void* mapped;
  };

  Status Create(Block& block) const;
  void Destroy(const Block& block) const;
  // The index of the first allocation at or after the address.
  size_t FirstTaken(uint64_t address) const;
  // 0 if the block has no gap of that size.
  uint64_t FindGap(const Block& block, uint64_t bytes) const;
  Block* BlockAt(uint64_t address) const;

  Context& context_;
  Mutex mutex_;
  Vector<Block> blocks_;  // Both are sorted by address.
  Vector<Range> taken_;
};

}  // namespace tiercel::vulkan
