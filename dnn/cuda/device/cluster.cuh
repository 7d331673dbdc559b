#pragma once

#include "dnn/cuda/device/sm80_mma.cuh"

// Clusters of blocks, from sm_90 on. Code for an older GPU may name these but never reaches them.

namespace tiercel::cuda {

// Afterwards each block sees what the others stored before it, and their loads are over. A block
// must not exit while others read its memory, so a kernel that uses LoadFromBlock ends with this. A
// relaxed barrier would not do there: a thread passes it with its loads still on their way.
inline void SyncCluster() {
  asm volatile("barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned;" ::: "memory");
}

inline Floats<float, 4> LoadFromBlock(int offset, int rank) {
  Floats<float, 4> loaded;
  float* four = loaded.storage.items;
  asm volatile(
      "{ .reg .u32 mapped; mapa.shared::cluster.u32 mapped, %4, %5;"
      " ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [mapped]; }"
      : "=f"(four[0]), "=f"(four[1]), "=f"(four[2]), "=f"(four[3])
      : "r"(SharedAddress(offset)), "r"(rank)
      : "memory");
  return loaded;
}

}  // namespace tiercel::cuda
