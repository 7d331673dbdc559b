#pragma once

#include <span>

#include "dnn/core/problem.h"
#include "dnn/gpu/source.h"

// The one table of which kernels serve which GPUs.

namespace tiercel::cuda {

// Both ends of the range of compute capabilities are included.
struct KernelFamily {
  int lowest;
  int highest;

  constexpr bool Serves(int capability) const {
    return lowest <= capability && capability <= highest;
  }
};

inline constexpr int kLowestCapability = 75;
// Generated kernels and NVIDIA's libraries carry over to GPUs newer than this code.
inline constexpr int kAnyLaterCapability = 9999;

// Plain generated kernels.
inline constexpr KernelFamily kSimtFamily = {kLowestCapability, kAnyLaterCapability};
// cuBLASLt and cuDNN.
inline constexpr KernelFamily kLibraryFamily = {kLowestCapability, kAnyLaterCapability};
// mma.sync on 8-bit integers.
inline constexpr KernelFamily kIntegerMmaFamily = {kLowestCapability, kAnyLaterCapability};
// mma.sync of shape 16x8x16, fed by cp.async.
inline constexpr KernelFamily kMmaFamily = {80, kAnyLaterCapability};
// wgmma, which exists only in sm_90a.
inline constexpr KernelFamily kHopperFamily = {90, 90};

// An algorithm, and the family that its kernels belong to.
template <class Entry>
struct Offer {
  KernelFamily family;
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
