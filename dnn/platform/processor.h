#pragma once

#include <cstdint>

namespace tiercel::platform {

// The cores' worth of time, rounded up, that this process's cgroup and its ancestors allow, under
// version 1 or 2; 0 if none sets a quota. `root` is put before /proc and /sys.
int CgroupCores(const char* root = "");

// The cores in the calling thread's affinity mask, or CgroupCores if that is fewer. At least 1.
int UsableCores();

// Those of them that are not much slower than the rest, such as a phone's big cores. At least 1.
int FastCores();

// FastCores on Linux, among the cores whose bits are set; 0 if the system does not rate them.
// `root` is put before /sys. Larger machines than this are taken to have one kind of core.
inline constexpr int kMaxMixedCores = 32;
int FastCoresAmong(uint32_t cores, const char* root = "");

// Of one core. 0 or less if the system does not tell.
int64_t Level2CacheBytes();

// Whether the processor has an instruction set, and all those before it, and the system supports
// it.
#ifdef __x86_64__
bool HasAvx2();
bool HasAvx512();
bool HasVnni();
bool HasBf16();
bool IsZen4();      // Or a later core of AMD's.
bool HasAvxVnni();  // This needs only AVX2, and none of the others implies it.
#elif defined(__aarch64__)
bool HasDotProduct();
bool HasFp16();
bool HasFp16Product();  // That is added to a float32.
bool HasMatrixProduct();
bool HasBf16();
bool HasSme2();
#endif

// This thread's settings for rounding and for flushing to zero.
uint64_t FloatMode();
void SetFloatMode(uint64_t mode);

}  // namespace tiercel::platform
