#pragma once

#include "dnn/core/allocator.h"
#include "dnn/core/backend.h"
#include "dnn/core/status.h"
#include "dnn/cpu/runtime/cpu_device.h"

namespace tiercel::cpu {

AlgorithmTable Algorithms();

// The host's processor. Its kernels use up to `threads` threads, the caller's among them; 0 means
// as many as the affinity mask and the cgroup quota allow. `host` is the device's memory and
// outlives it. The environment variable TIERCEL_CPU_ISA may name the instruction set to use.
Result<Owned<Device>> OpenDevice(Allocator& host, int threads);

}  // namespace tiercel::cpu
