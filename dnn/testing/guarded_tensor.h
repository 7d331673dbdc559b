#pragma once

#include <cstddef>
#include <vector>

#include "dnn/core/problem.h"
#include "dnn/reference/evaluate.h"

namespace tiercel::check {

// An operand in a device's memory, with a poison byte in its gaps and all round it.
class GuardedTensor {
 public:
  GuardedTensor(Device& device, const Operand& operand, std::byte poison);

  // With no values, the elements are poisoned too.
  Status Upload(const reference::HostTensor* values);
  void* address() const { return memory_.data() + origin_; }

  // The elements, as a list of the storage type. Fails if any other byte has changed.
  Result<reference::HostTensor> Download() const;
  Status RequireUnchanged() const;

 private:
  // Calls visit(i, position) with the byte position of each element, in row-major order.
  template <class Visit>
  void ForEachElement(Visit visit) const;
  Status Compare(const std::vector<std::byte>& found) const;

  Device& device_;
  TensorDesc desc_;
  int64_t origin_ = 0;
  std::vector<std::byte> image_;  // What was uploaded.
  Buffer memory_;
};

}  // namespace tiercel::check
