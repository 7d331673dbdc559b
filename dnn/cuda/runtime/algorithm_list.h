#pragma once

#include <span>

#include "dnn/core/problem.h"
#include "dnn/cuda/runtime/families.h"
#include "dnn/gpu/source.h"

namespace tiercel::cuda {

// An algorithm, and the family that its kernels belong to.
template <class Entry>
struct Offer {
  Family family;
  Entry algorithm;
};

// What a device may run, in order of preference, and the files that NVRTC needs for it. The names
// and the files outlive the device.
struct AlgorithmList {
  std::span<const Offer<Algorithm>> algorithms = {};
  std::span<const Offer<GroupAlgorithm>> group_algorithms = {};
  gpu::Includes includes = {};
};

}  // namespace tiercel::cuda
