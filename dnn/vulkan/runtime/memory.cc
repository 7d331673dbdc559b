#include "dnn/vulkan/runtime/memory.h"

#include <algorithm>
#include <atomic>

#include "dnn/vulkan/runtime/context.h"

namespace tiercel::vulkan {
namespace {

constexpr uint64_t kGranule = 256;  // The coarsest alignment that a binding may need.
constexpr uint64_t kSharedBlockBytes = 4 << 20;
constexpr uint64_t kLargestBlock = uint64_t{1} << 40;

// Far from any address of the host's.
constinit std::atomic<uint64_t> next_address = uint64_t{1} << 60;

// The first of the allowed types that has the best of these sets of properties, or -1.
int FindType(const VkPhysicalDeviceMemoryProperties& memory, uint32_t allowed,
             std::initializer_list<VkMemoryPropertyFlags> preferences) {
  for (const VkMemoryPropertyFlags wanted : preferences) {
    for (uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
      if ((allowed >> i & 1) != 0 && (memory.memoryTypes[i].propertyFlags & wanted) == wanted) {
        return static_cast<int>(i);
      }
    }
  }
  return -1;
}

}  // namespace

Status Memory::Create(Block& block) const {
  const Api& api = context_.api;
  VkDevice device = context_.device();
  const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                   .size = block.range.bytes,
                                   .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                            VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                            VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VkBuffer buffer = VK_NULL_HANDLE;
  TIERCEL_TRY(context_.Check(api.vkCreateBuffer(device, &info, nullptr, &buffer), "allocate"));
  block.buffer = buffer;
  VkMemoryRequirements needs;
  api.vkGetBufferMemoryRequirements(device, buffer, &needs);

  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags kMapped =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkMemoryPropertyFlags kCached = kMapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  const VkPhysicalDeviceMemoryProperties& types = context_.adapter().memory;
  const bool staging = block.kind == Kind::kStaging;
  const bool unified = context_.adapter().limits.unified_memory;
  const uint32_t allowed = needs.memoryTypeBits;
  const int type = staging ? FindType(types, allowed, {kCached, kMapped})
                   : unified
                       ? FindType(types, allowed, {kLocal | kCached, kLocal | kMapped, kLocal})
                       : FindType(types, allowed, {kLocal});
  if (type < 0 || needs.size > types.memoryHeaps[types.memoryTypes[type].heapIndex].size) {
    return StatusOf(VK_ERROR_OUT_OF_DEVICE_MEMORY, "allocate");
  }
  const VkMemoryAllocateInfo request = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                        .allocationSize = needs.size,
                                        .memoryTypeIndex = static_cast<uint32_t>(type)};
  VkDeviceMemory memory = VK_NULL_HANDLE;
  TIERCEL_TRY(context_.Check(api.vkAllocateMemory(device, &request, nullptr, &memory), "allocate"));
  block.memory = memory;
  TIERCEL_TRY(context_.Check(api.vkBindBufferMemory(device, buffer, memory, 0), "allocate"));
  if (!(staging || unified) || (types.memoryTypes[type].propertyFlags & kMapped) != kMapped)
    return {};
  return context_.Check(api.vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &block.mapped),
                        "map memory");
}

void Memory::Destroy(const Block& block) const {
  context_.api.vkDestroyBuffer(context_.device(), block.buffer, nullptr);
  context_.api.vkFreeMemory(context_.device(), block.memory, nullptr);
}

size_t Memory::FirstTaken(uint64_t address) const {
  return std::ranges::lower_bound(taken_, address, {}, &Range::address) - taken_.begin();
}

uint64_t Memory::FindGap(const Block& block, uint64_t bytes) const {
  uint64_t start = block.range.address;
  for (size_t i = FirstTaken(start); start + bytes <= block.range.end(); ++i) {
    if (i == taken_.size() || start + bytes <= taken_[i].address) return start;
    start = taken_[i].end();
  }
  return 0;
}

Memory::Block* Memory::BlockAt(uint64_t address) const {
  Block* block = std::ranges::upper_bound(blocks_, address, {},
                                          [](const Block& each) { return each.range.end(); });
  return block != blocks_.end() && block->range.address <= address ? block : nullptr;
}

void* Memory::Allocate(size_t bytes, Kind kind) {
  if (context_.is_forked() || bytes > kLargestBlock) return nullptr;
  bytes = RoundUp(bytes, kGranule);
  const bool shares = bytes <= kSharedBlockBytes / 4;
  const MutexLock lock(mutex_);
  if (!taken_.Reserve(taken_.size() + 1).ok()) return nullptr;
  uint64_t address = 0;
  for (const Block& block : blocks_) {
    if (address == 0 && shares && block.is_shared && block.kind == kind) {
      address = FindGap(block, bytes);
    }
  }
  if (address == 0) {
    const uint64_t size = shares ? kSharedBlockBytes : bytes;
    address = next_address.fetch_add(size + kGranule);
    Block block = {{address, size}, kind, shares};
    if (!Create(block).ok() || !blocks_.Append(block).ok()) {
      Destroy(block);
      return nullptr;
    }
  }
  const size_t position = FirstTaken(address);
  static_cast<void>(taken_.Append({address, bytes}));  // There is room.
  std::rotate(taken_.begin() + position, taken_.end() - 1, taken_.end());
  return reinterpret_cast<void*>(address);
}

void Memory::Free(void* address) {
  if (context_.is_forked()) return;
  const MutexLock lock(mutex_);
  Range* range = &taken_[FirstTaken(reinterpret_cast<uint64_t>(address))];
  Block* block = BlockAt(range->address);
  std::move(range + 1, taken_.end(), range);
  taken_.pop_back();
  if (FindGap(*block, block->range.bytes) == 0) return;
  Destroy(*block);
  std::move(block + 1, blocks_.end(), block);
  blocks_.pop_back();
}

Result<Place> Memory::Find(const void* address, size_t bytes) {
  const auto number = reinterpret_cast<uint64_t>(address);
  const MutexLock lock(mutex_);
  const Block* block = BlockAt(number);
  if (block == nullptr || bytes > block->range.end() - number) {
    return Error(StatusCode::kInvalidArgument,
                 "a tensor is not in memory that Tiercel allocated on this Vulkan device");
  }
  const uint64_t offset = number - block->range.address;
  auto* mapped = static_cast<std::byte*>(block->mapped);
  return Place{block->buffer, offset, mapped != nullptr ? mapped + offset : nullptr};
}

}  // namespace tiercel::vulkan
