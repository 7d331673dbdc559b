#include "dnn/platform/processor.h"

#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace tiercel::platform {
namespace {

FILE* OpenFile(const char* root, const char* mount, const char* group, const char* name) {
  char path[PATH_MAX];
  const int length = std::snprintf(path, sizeof(path), "%s%s%s/%s", root, mount, group, name);
  return length < static_cast<int>(sizeof(path)) ? std::fopen(path, "re") : nullptr;
}

// A file's first two numbers. What is absent, or is a word such as "max", reads as 0.
struct Numbers {
  long first = 0;
  long second = 0;
};

Numbers ReadNumbers(FILE* file) {
  if (file == nullptr) return {};
  Numbers numbers;
  char line[64];
  if (std::fgets(line, sizeof(line), file) != nullptr) {
    char* rest = nullptr;
    numbers.first = std::strtol(line, &rest, 10);
    numbers.second = std::strtol(rest, nullptr, 10);
  }
  std::fclose(file);
  return numbers;
}

int OwnQuota(const char* root, const char* group, bool version2) {
  const auto read = [&](const char* mount, const char* name) {
    return ReadNumbers(OpenFile(root, mount, group, name));
  };
  const auto [quota, period] = version2
                                   ? read("/sys/fs/cgroup", "cpu.max")
                                   : Numbers{read("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us").first,
                                             read("/sys/fs/cgroup/cpu", "cpu.cfs_period_us").first};
  if (quota <= 0 || period <= 0) return 0;
  return static_cast<int>(std::min<long>((quota - 1) / period + 1, INT_MAX));
}

int Tighter(int a, int b) { return a == 0 || b == 0 ? a + b : std::min(a, b); }

bool ListsCpu(char* controllers) {
  while (const char* controller = strsep(&controllers, ",")) {
    if (std::strcmp(controller, "cpu") == 0) return true;
  }
  return false;
}

}  // namespace

int CgroupCores(const char* root) {
  FILE* memberships = OpenFile(root, "/proc/self", "", "cgroup");
  if (memberships == nullptr) return 0;
  int cores = 0;
  char line[PATH_MAX];
  while (std::fgets(line, sizeof(line), memberships) != nullptr) {
    // Each line is "id:controllers:path", with no controllers under version 2.
    char* rest = line;
    strsep(&rest, ":");
    char* controllers = strsep(&rest, ":");
    char* group = strsep(&rest, "\n");
    if (group == nullptr) continue;
    const bool version2 = *controllers == '\0';
    if (!version2 && !ListsCpu(controllers)) continue;
    // Walking up also finds a container's own group, which is mounted at the top.
    while (true) {
      cores = Tighter(cores, OwnQuota(root, group, version2));
      char* last_slash = std::strrchr(group, '/');
      if (last_slash == nullptr) break;
      *last_slash = '\0';
    }
  }
  std::fclose(memberships);
  return cores;
}

int UsableCores() {
  cpu_set_t mask[8];  // One cpu_set_t is too short for a kernel built for over 1,024 cores.
  const bool known = sched_getaffinity(0, sizeof(mask), mask) == 0;
  return std::max(1, Tighter(known ? CPU_COUNT_S(sizeof(mask), mask) : 0, CgroupCores()));
}

int64_t Level2CacheBytes() { return sysconf(_SC_LEVEL2_CACHE_SIZE); }

#ifdef __x86_64__

// These also ask whether the operating system saves the wide registers.
bool HasAvx2() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("f16c") && __builtin_cpu_supports("bmi") &&
         __builtin_cpu_supports("bmi2");
}

bool HasAvx512() {
  return HasAvx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

bool HasVnni() { return HasAvx512() && __builtin_cpu_supports("avx512vnni"); }

bool HasBf16() { return HasVnni() && __builtin_cpu_supports("avx512bf16"); }

uint64_t FloatMode() {
  constexpr uint32_t kExceptionFlags = 0x3f;  // The part of MXCSR that is no setting.
  return __builtin_ia32_stmxcsr() & ~kExceptionFlags;
}

void SetFloatMode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(mode)); }

#else

bool HasDotProduct() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

bool HasFp16Product() {
  constexpr unsigned long kFhm = 1 << 23;  // HWCAP_ASIMDFHM, which older headers lack.
  return HasDotProduct() && (getauxval(AT_HWCAP) & kFhm) != 0;
}

bool HasMatrixProduct() {
  constexpr unsigned long kI8mm = 1 << 13;  // HWCAP2_I8MM, which older headers lack.
  return HasFp16Product() && (getauxval(AT_HWCAP2) & kI8mm) != 0;
}

uint64_t FloatMode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

void SetFloatMode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }

#endif

}  // namespace tiercel::platform
