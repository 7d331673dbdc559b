#include "lite/weight_slabs.h"

#include <algorithm>

namespace tiercel::lite {
namespace {

constexpr size_t kWeightAlignment = 256;  // As a GPU's own allocations.
constexpr size_t kMostSpareBytes = 32 << 20;

}  // namespace

WeightSlabs::WeightSlabs(Device& device, size_t expected_bytes, Allocator& host)
    : device_(device),
      expected_bytes_(expected_bytes),
      memory_({"GPU", this,
               [](void* self, size_t bytes) { return static_cast<WeightSlabs*>(self)->Cut(bytes); },
               [](void* /*self*/, void* /*block*/, size_t /*bytes*/) {}}),
      slabs_(host) {}

void* WeightSlabs::Cut(size_t bytes) {
  bytes = RoundUp(bytes, kWeightAlignment);
  const MutexLock lock(mutex_);
  if (bytes <= room_.size()) return std::exchange(room_, room_.subspan(bytes)).data();

  // Packing pads weights, and another shape may want a second form of some.
  const size_t spare = std::min(expected_bytes_ / 16, kMostSpareBytes);
  const size_t wanted = std::max(bytes, slabs_.empty() ? expected_bytes_ + spare : spare);
  Buffer slab;
  if (!slab.Reserve(device_.memory(), wanted).ok() && !slab.Reserve(device_.memory(), bytes).ok()) {
    return nullptr;
  }
  const std::span whole(slab.data(), slab.size());
  if (!slabs_.Append(std::move(slab)).ok()) return nullptr;
  if (whole.size() - bytes > room_.size()) room_ = whole.subspan(bytes);
  return whole.data();
}

}  // namespace tiercel::lite
