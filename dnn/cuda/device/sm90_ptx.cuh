#pragma once

#include <cstdint>

#include "dnn/cuda/device/ptx.cuh"

// The clusters, mbarriers, TMA copies and wgmma control of sm_90, for nvcc and NVRTC alike. Shared
// memory is named by 32-bit addresses throughout.

namespace tiercel::cuda {

// True in one lane of a converged warp.
__device__ __forceinline__ bool ElectOne() {
  uint32_t elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

// ---- Clusters ----

__device__ __forceinline__ int ClusterIndex() {
  int index;
  asm("mov.u32 %0, %%clusterid.x;" : "=r"(index));
  return index;
}
__device__ __forceinline__ int RankInCluster() {
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}
// The same place in the shared memory of another block.
__device__ __forceinline__ uint32_t InBlock(uint32_t address, int rank) {
  uint32_t mapped;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address), "r"(rank));
  return mapped;
}
// Orders no memory accesses, except those behind PublishBarriers.
__device__ __forceinline__ void SyncClusterRelaxed() {
  asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::
                   : "memory");
}

// ---- Barriers ----

__device__ __forceinline__ void InitBarrier(uint32_t barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}
__device__ __forceinline__ void PublishBarriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}
__device__ __forceinline__ void Arrive(uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}
// Arrives, and holds the phase open until copies have brought that many bytes.
__device__ __forceinline__ void ArriveExpecting(uint32_t barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}
// `barrier` comes from InBlock.
__device__ __forceinline__ void ArriveIf(bool condition, uint32_t barrier) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared::cluster.b64 _, [%0]; }" ::
          "r"(barrier),
      "r"(static_cast<uint32_t>(condition))
      : "memory");
}
// Waits until the phase of that parity is over.
__device__ __forceinline__ void Wait(uint32_t barrier, int parity) {
  asm volatile(
      "{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
      " @!p bra again; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}
__device__ __forceinline__ void WaitForBoth(uint32_t one, int one_parity, uint32_t other,
                                            int other_parity) {
  asm volatile(
      "{ .reg .pred p, q; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
      " mbarrier.try_wait.parity.shared::cta.b64 q, [%2], %3; and.pred p, p, q; @!p bra again; }" ::
          "r"(one),
      "r"(one_parity), "r"(other), "r"(other_parity)
      : "memory");
}
// Likewise, for what other blocks stored with StoreToBlock.
__device__ __forceinline__ void WaitForCluster(uint32_t barrier, int parity) {
  asm volatile(
      "{ .reg .pred p;"
      " again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%0], %1;"
      " @!p bra again; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}
template <int kName, int kThreads>
__device__ __forceinline__ void SyncNamed() {
  asm volatile("bar.sync %0, %1;" ::"n"(kName), "n"(kThreads) : "memory");
}
template <int kName, int kThreads>
__device__ __forceinline__ void ArriveNamed() {
  asm volatile("bar.arrive %0, %1;" ::"n"(kName), "n"(kThreads) : "memory");
}

// ---- TMA copies, which count their bytes on a barrier ----
// With several sharers, the data and the count land at the same addresses in each of them.

__device__ __forceinline__ uint16_t RankMask(int sharers) { return (1 << sharers) - 1; }

__device__ __forceinline__ void LoadBytes(uint32_t target, const void* source, int bytes,
                                          uint32_t barrier, int sharers) {
  if (sharers == 1) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(target),
        "l"(source), "r"(bytes), "r"(barrier)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        " [%0], [%1], %2, [%3], %4;" ::"r"(target),
        "l"(source), "r"(bytes), "r"(barrier), "h"(RankMask(sharers))
        : "memory");
  }
}

__device__ __forceinline__ void LoadBox(uint32_t target, const void* map, int column, int row,
                                        uint32_t barrier, int sharers) {
  if (sharers == 1) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3}], [%4];" ::"r"(target),
        "l"(map), "r"(column), "r"(row), "r"(barrier)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(target),
        "l"(map), "r"(column), "r"(row), "r"(barrier), "h"(RankMask(sharers))
        : "memory");
  }
}

// Coordinates are innermost first. What lies outside the tensor arrives as zeros.
__device__ __forceinline__ void LoadBox(uint32_t target, const void* map, int4 corner,
                                        uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(target),
      "l"(map), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(corner.w), "r"(barrier)
      : "memory");
}

struct Pixel {
  int image;
  int y;
  int x;
};

// Loads the map's count of pixels from `first` on, each moved by (dx, dy).
__device__ __forceinline__ void LoadPixels(uint32_t target, const void* map, int channel,
                                           Pixel first, uint16_t dx, uint16_t dy, uint32_t barrier,
                                           int sharers) {
  if (sharers == 1) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};" ::"r"(target),
        "l"(map), "r"(channel), "r"(first.x), "r"(first.y), "r"(first.image), "r"(barrier), "h"(dx),
        "h"(dy)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8}, %9;" ::"r"(target),
        "l"(map), "r"(channel), "r"(first.x), "r"(first.y), "r"(first.image), "r"(barrier), "h"(dx),
        "h"(dy), "h"(RankMask(sharers))
        : "memory");
  }
}

struct Voxel {
  int image;
  int z;
  int y;
  int x;
};

// As LoadPixels, from a map of rank 5.
__device__ __forceinline__ void LoadVoxels(uint32_t target, const void* map, int channel,
                                           Voxel first, uint16_t dx, uint16_t dy, uint16_t dz,
                                           uint32_t barrier, int sharers) {
  if (sharers == 1) {
    asm volatile(
        "cp.async.bulk.tensor.5d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5, %6}], [%7], {%8, %9, %10};" ::"r"(target),
        "l"(map), "r"(channel), "r"(first.x), "r"(first.y), "r"(first.z), "r"(first.image),
        "r"(barrier), "h"(dx), "h"(dy), "h"(dz)
        : "memory");
  } else {
    asm volatile(
        "cp.async.bulk.tensor.5d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        ".multicast::cluster [%0], [%1, {%2, %3, %4, %5, %6}], [%7], {%8, %9, %10}, %11;" ::"r"(
            target),
        "l"(map), "r"(channel), "r"(first.x), "r"(first.y), "r"(first.z), "r"(first.image),
        "r"(barrier), "h"(dx), "h"(dy), "h"(dz), "h"(RankMask(sharers))
        : "memory");
  }
}

__device__ __forceinline__ void PrefetchTensorMap(const void* map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

// Both addresses come from InBlock.
__device__ __forceinline__ void StoreToBlock(uint32_t target, float4 value, uint32_t barrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32"
      " [%0], {%1, %2, %3, %4}, [%5];" ::"r"(target),
      "f"(value.x), "f"(value.y), "f"(value.z), "f"(value.w), "r"(barrier)
      : "memory");
}

// ---- One thread's copies ----

// Copies `bytes`, at most 16, and fills up to 16 with zeros.
__device__ __forceinline__ void CopyBytesAsync(uint32_t target, const void* source, int bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source),
               "r"(bytes)
               : "memory");
}
__device__ __forceinline__ void WaitForAllCopies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
}

__device__ __forceinline__ uint4 LoadShared(uint32_t address) {
  uint4 value;
  asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
               : "r"(address)
               : "memory");
  return value;
}
__device__ __forceinline__ void LoadSharedFloats(uint32_t address, float* four) {
  asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(four[0]), "=f"(four[1]), "=f"(four[2]), "=f"(four[3])
               : "r"(address)
               : "memory");
}
__device__ __forceinline__ void StoreShared(uint32_t address, uint4 value) {
  asm volatile("st.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(value.x),
               "r"(value.y), "r"(value.z), "r"(value.w)
               : "memory");
}
// For data that is read once. Leaves `value` as it is if not `condition`.
__device__ __forceinline__ void StreamGlobalIf(bool condition, const void* source, uint4& value) {
  asm volatile(
      "{ .reg .pred p; setp.ne.u32 p, %5, 0;"
      " @p ld.global.L1::no_allocate.L2::128B.v4.u32 {%0, %1, %2, %3}, [%4]; }"
      : "+r"(value.x), "+r"(value.y), "+r"(value.z), "+r"(value.w)
      : "l"(source), "r"(static_cast<uint32_t>(condition))
      : "memory");
}
// Orders this thread's accesses to shared memory before those of wgmma and TMA.
__device__ __forceinline__ void FenceForAsyncUnits() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// ---- Moving registers between warp groups ----

template <int kRegisters>
__device__ __forceinline__ void ShrinkRegisters() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
__device__ __forceinline__ void GrowRegisters() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// ---- Ordering wgmma, which runs asynchronously ----

__device__ __forceinline__ void BeginMultiplies() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void CommitMultiplies() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int kStillPending>
__device__ __forceinline__ void WaitForMultiplies() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kStillPending) : "memory");
}

}  // namespace tiercel::cuda
