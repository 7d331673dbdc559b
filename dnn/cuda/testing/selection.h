#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "dnn/cuda/runtime/algorithm_list.h"

namespace tiercel::cuda {

// The algorithms that a test's device has.
class Selection {
 public:
  Selection() = default;
  // Picks the backend's algorithms whose names match a shell pattern, in their usual order. Throws
  // if a pattern matches none.
  Selection(std::initializer_list<const char*> patterns);

  // Gives a copy that ends with these too.
  Selection With(std::span<const Offer<Algorithm>> algorithms,
                 std::span<const Offer<GroupAlgorithm>> group_algorithms = {}) const;

  // It borrows from this.
  AlgorithmList list() const;

 private:
  std::vector<Offer<Algorithm>> algorithms_;
  std::vector<Offer<GroupAlgorithm>> group_algorithms_;
};

}  // namespace tiercel::cuda
