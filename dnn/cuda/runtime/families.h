#pragma once

#include <cstdint>

// The one table of which kernels serve which GPUs.

namespace tiercel::cuda {

enum class OperatorClass : uint8_t { kSimt, kTensorCore, kWarpGroup };

// Both ends of the range of compute capabilities are included.
struct Family {
  OperatorClass operator_class;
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
inline constexpr Family kSimtFamily = {OperatorClass::kSimt, kLowestCapability,
                                       kAnyLaterCapability};
// cuBLASLt and cuDNN.
inline constexpr Family kLibraryFamily = {OperatorClass::kTensorCore, kLowestCapability,
                                          kAnyLaterCapability};
// mma.sync on 8-bit integers.
inline constexpr Family kIntegerMmaFamily = {OperatorClass::kTensorCore, kLowestCapability,
                                             kAnyLaterCapability};
// mma.sync of shape 16x8x16, fed by cp.async.
inline constexpr Family kMmaFamily = {OperatorClass::kTensorCore, 80, kAnyLaterCapability};
// wgmma, which exists only in sm_90a.
inline constexpr Family kHopperFamily = {OperatorClass::kWarpGroup, 90, 90};

}  // namespace tiercel::cuda
