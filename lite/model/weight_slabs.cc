#include "lite/model/weight_slabs.h"

#include <algorithm>

namespace tiercel::lite {
namespace {

constexpr size_t kWeightAlignment = 256;  // As a GPU's own allocations.
constexpr size_t kMaxSpareBytes = 32 << 20;

}  // namespace

WeightSlabs::WeightSlabs(Device& device, size_t expected_bytes, Allocator& host)
    : device_(device),
      expected_bytes_(expected_bytes),
      memory_({"GPU", this,
               [](void* self, size_t bytes) { return static_cast<WeightSlabs*>(self)->Cut(bytes); },
               [](void* self, void* block, size_t /*bytes*/) {
                 static_cast<WeightSlabs*>(self)->GiveBack(block);
               }}),
      slabs_(host) {}

void* WeightSlabs::Cut(size_t bytes) {
  bytes = RoundUp(bytes, kWeightAlignment);
  const MutexLock lock(mutex_);
  const auto fits = [&](const Slab& slab) { return bytes <= slab.memory.size() - slab.used; };
  Slab* slab = std::ranges::find_if(slabs_, fits);
  if (slab == slabs_.end()) {
    // Packing pads weights, and another shape may want a second form of some.
    const size_t spare = std::min(expected_bytes_ / 16, kMaxSpareBytes);
    const size_t wanted = std::max(bytes, slabs_.empty() ? expected_bytes_ + spare : spare);
    Buffer memory;
    if (!memory.Reserve(device_.memory(), wanted).ok() &&
        !memory.Reserve(device_.memory(), bytes).ok()) {
      return nullptr;
    }
    if (!slabs_.Append({std::move(memory)}).ok()) return nullptr;
    slab = &slabs_.back();
  }
  ++slab->weights;
  return slab->memory.data() + std::exchange(slab->used, slab->used + bytes);
}

void WeightSlabs::GiveBack(const void* weight) {
  const MutexLock lock(mutex_);
  Slab* slab = std::ranges::find_if(slabs_, [&](const Slab& each) {
    const auto offset =
        reinterpret_cast<uintptr_t>(weight) - reinterpret_cast<uintptr_t>(each.memory.data());
    return offset < each.memory.size();
  });
  if (--slab->weights != 0) return;
  std::swap(*slab, slabs_.back());
  slabs_.pop_back();
}

}  // namespace tiercel::lite
