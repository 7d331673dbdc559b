#include "dnn/cuda/runtime/memory.h"

#include <algorithm>

namespace tiercel::cuda {
namespace {

constexpr size_t kPage = 2 << 20;
// Smaller allocations start no block, since the driver packs them too. Larger ones lose little to
// rounding.
constexpr size_t kSmallestShared = kPage / 8;
constexpr size_t kLargestShared = 16 * kPage;
constexpr size_t kDriverAlignment = 512;

}  // namespace

CUdeviceptr DeviceMemory::AllocateWhole(size_t bytes) {
  CUdeviceptr start = 0;
  if (!held_.Reserve(held_.size() + 1).ok() || driver_.cuMemAlloc(&start, bytes) != CUDA_SUCCESS) {
    return 0;
  }
  return held_.Append({Resource::Kind::kMemory, start, CallerGraphs::Epoch()}).ok() ? start : 0;
}

DeviceMemory::Block* DeviceMemory::FindBlockFor(size_t bytes) {
  const bool small = bytes < kSmallestShared;
  for (Block& block : blocks_) {
    // A small tenant must not keep a large block from going back.
    if (block.size - block.used >= bytes && (!small || block.size == kPage)) return &block;
  }
  if (small) return nullptr;
  // A whole number of such allocations, since a model's layers repeat their sizes.
  const size_t wanted = std::min(run_bytes_ / 8, kLargestShared);
  const size_t size = RoundUp(std::max<size_t>(wanted / bytes, 1) * bytes, kPage);
  if (!blocks_.Reserve(blocks_.size() + 1).ok()) return nullptr;
  const CUdeviceptr start = AllocateWhole(size);
  return start != 0 && blocks_.Append({start, size, 0, 0}).ok() ? &blocks_.back() : nullptr;
}

CUdeviceptr DeviceMemory::Allocate(size_t bytes) {
  CallerGraphs::Collect();
  const MutexLock lock(mutex_);
  if (bytes > kLargestShared) return AllocateWhole(bytes);
  bytes = RoundUp(bytes, kDriverAlignment);
  Block* block = FindBlockFor(bytes);
  if (block == nullptr) return AllocateWhole(bytes);
  ++block->tenants;
  run_bytes_ += bytes;
  return block->start + std::exchange(block->used, block->used + bytes);
}

void DeviceMemory::Free(CUdeviceptr address) {
  Resource whole = {};
  {
    const MutexLock lock(mutex_);
    Block* home = std::ranges::find_if(
        blocks_, [&](const Block& block) { return address - block.start < block.size; });
    if (home != blocks_.end()) {
      // What comes and goes must not share with what stays, or it would pin whole blocks.
      for (Block& block : blocks_) block.used = block.size;
      run_bytes_ = 0;
      if (--home->tenants > 0) return;
      address = std::exchange(*home, blocks_.back()).start;
      blocks_.pop_back();
    }
    whole = std::exchange(*std::ranges::find(held_, address, &Resource::handle), held_.back());
    held_.pop_back();
  }
  graphs_.Release(whole);
}

}  // namespace tiercel::cuda
