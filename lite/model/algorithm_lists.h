#pragma once

#include <span>

#include "dnn/core/problem.h"

namespace tiercel::lite {

// The algorithms that a Model's plans choose from.
struct AlgorithmLists {
  // The device's, but for those named. "*" names all, and a name that it lacks is an error.
  static Result<AlgorithmLists> Without(std::span<const char* const> names, const Device& device,
                                        BumpAllocator& pool);

  std::span<const Algorithm> single;
  std::span<const GroupAlgorithm> groups;
};

}  // namespace tiercel::lite
