#pragma once

#include <cstring>
#include <span>

#include "dnn/core/backend.h"
#include "dnn/core/problem.h"

namespace tiercel::check {

// A device of host memory that has only the given algorithms.
class HostDevice final : public Device {
 public:
  explicit HostDevice(std::span<const Algorithm> algorithms) : algorithms_(algorithms) {}

  const char* name() const override { return "host"; }
  bool is_host() const override { return true; }
  bool Supports(Precision /*precision*/) const override { return true; }
  std::span<const Algorithm> algorithms() const override { return algorithms_; }
  std::span<const GroupAlgorithm> group_algorithms() const override { return {}; }
  Allocator& memory() override { return memory_; }
  Status Upload(void* target, const void* source, size_t bytes) override {
    std::memcpy(target, source, bytes);
    return {};
  }
  Status Download(void* target, const void* source, size_t bytes) override {
    return Upload(target, source, bytes);
  }
  Result<Owned<Stream>> NewStream(void* /*borrowed*/) override {
    return MakeOwned<Stream>(memory_);
  }

 private:
  std::span<const Algorithm> algorithms_;
  Allocator memory_;
};

}  // namespace tiercel::check
