// How many cores there are to use.

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "dnn/platform/processor.h"
#include "dnn/platform/sysctl.h"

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

#ifdef __linux__

// One cpu_set_t is too short for a kernel built for over 1,024 cores.
struct Affinity {
  Affinity() {
    if (sched_getaffinity(0, sizeof(mask), mask) != 0) CPU_ZERO_S(sizeof(mask), mask);
  }
  int count() const { return CPU_COUNT_S(sizeof(mask), mask); }

  cpu_set_t mask[8];
};

#endif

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

int FastCoresAmong(uint32_t cores, const char* root) {
  long capacities[kMaxMixedCores] = {};
  for (int core = 0; core < kMaxMixedCores; ++core) {
    if ((cores >> core & 1) == 0) continue;
    char folder[16];
    std::snprintf(folder, sizeof(folder), "/cpu%d", core);
    capacities[core] =
        ReadNumbers(OpenFile(root, "/sys/devices/system/cpu", folder, "cpu_capacity")).first;
    if (capacities[core] <= 0) return 0;
  }
  // A step waits for its last task, and a slow core's is late. The slowest kind is left out if it
  // is far behind; a middle kind stays, even beside a much faster one.
  long least = LONG_MAX;
  for (const long capacity : capacities) least = capacity > 0 ? std::min(least, capacity) : least;
  const long bar = least < std::ranges::max(capacities) / 5 * 3 ? least : 0;
  return static_cast<int>(std::ranges::count_if(capacities, [&](long c) { return c > bar; }));
}

#if defined(__linux__)

int UsableCores() { return std::max(1, Tighter(Affinity().count(), CgroupCores())); }

int FastCores() {
  const Affinity affinity;
  uint32_t cores = 0;
  for (int core = 0; core < kMaxMixedCores; ++core) {
    if (CPU_ISSET_S(core, sizeof(affinity.mask), affinity.mask)) cores |= 1U << core;
  }
  const bool may_be_mixed = std::popcount(cores) == affinity.count();
  return Tighter(may_be_mixed ? FastCoresAmong(cores) : 0, UsableCores());
}

#elif defined(__APPLE__)

int UsableCores() { return std::max(1, static_cast<int>(Sysctl("hw.activecpu"))); }

int FastCores() {
  return Tighter(static_cast<int>(Sysctl("hw.perflevel0.logicalcpu")), UsableCores());
}

#else

int UsableCores() { return std::max(1, static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN))); }
int FastCores() { return UsableCores(); }

#endif

}  // namespace tiercel::platform
