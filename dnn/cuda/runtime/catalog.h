#pragma once

#include <span>

#include "dnn/core/problem.h"
#include "dnn/cuda/runtime/families.h"
#include "dnn/cuda/runtime/nvrtc.h"

namespace tiercel::cuda {

// An algorithm, and the family that its kernels belong to.
template <class Entry>
struct Offer {
  Family family;
  Entry algorithm;
};

// What one folder of kernels can run, in order of preference. Static.
struct Catalog {
  std::span<const Offer<Algorithm>> algorithms = {};
  std::span<const Offer<GroupAlgorithm>> group_algorithms = {};
  Includes includes = {};
};

// In order of preference.
using Catalogs = std::span<const Catalog* const>;

}  // namespace tiercel::cuda
