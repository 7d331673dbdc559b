#pragma once

#include <cstddef>
#include <span>

#include "dnn/core/backend.h"
#include "dnn/core/vector.h"
#include "dnn/platform/mutex.h"

namespace tiercel::lite {

// A device as a WeightCache sees it, with memory that is cut from a few large slabs. A GPU rounds
// each allocation up to pages of 2 MB, which would add half to ResNet-50's weights.
//
// A slab goes back to the real device with the last of its weights.
class WeightSlabs final : public Device {
 public:
  // Takes no memory until the first weight is asked for.
  WeightSlabs(Device& device, size_t expected_bytes, Allocator& host);

  Allocator& memory() override { return memory_; }

  const char* name() const override { return device_.name(); }
  bool is_host() const override { return device_.is_host(); }
  bool Supports(Precision precision) const override { return device_.Supports(precision); }
  std::span<const Algorithm> algorithms() const override { return device_.algorithms(); }
  std::span<const GroupAlgorithm> group_algorithms() const override {
    return device_.group_algorithms();
  }
  Status Upload(void* target, const void* source, size_t bytes) override {
    return device_.Upload(target, source, bytes);
  }
  Status Download(void* target, const void* source, size_t bytes) override {
    return device_.Download(target, source, bytes);
  }
  Result<Owned<Stream>> NewStream(void* borrowed) override { return device_.NewStream(borrowed); }

 private:
  struct Slab {
    Buffer memory;
    size_t used = 0;
    size_t weights = 0;
  };

  void* Cut(size_t bytes);
  void GiveBack(const void* weight);

  Device& device_;
  size_t expected_bytes_;
  Allocator memory_;
  Mutex mutex_;
  Vector<Slab> slabs_;
};

}  // namespace tiercel::lite
