#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "dnn/core/dispatch.h"
#include "dnn/testing/sample.h"

namespace tiercel::cpu {

// A case's kernel, chosen as the planner would, with memory to run it on. Each operand and the
// workspace end against a page that cannot be read, so that going past one is a crash.
class PreparedCase {
 public:
  PreparedCase(Device& device, const check::Sample& sample);
  PreparedCase(const PreparedCase&) = delete;
  PreparedCase& operator=(const PreparedCase&) = delete;
  ~PreparedCase();

  const Choice& choice() const { return choice_; }
  // These need choice() to have a kernel.
  Status Run() { return RunOn(*this); }
  // Uses this kernel and its packed weights on the memory of a like case.
  Status RunOn(PreparedCase& other) const;
  std::span<const std::byte> output() const { return output_; }

 private:
  std::span<std::byte> Map(size_t bytes);
  // Gives the address of element [0, ..., 0]. `values` may be null.
  std::byte* Place(const TensorDesc& desc, const check::HostTensor* values);

  Allocator host_;
  WeightCache weights_;
  BumpAllocator pool_;
  Choice choice_;
  std::vector<std::span<std::byte>> mappings_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
  std::span<std::byte> output_;
  void* workspace_ = nullptr;
};

}  // namespace tiercel::cpu
