// How many cores there are to use, and how much memory.

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "dnn/platform/memory.h"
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
  int64_t first = 0;
  int64_t second = 0;
};

Numbers ReadNumbers(FILE* file) {
  if (file == nullptr) return {};
  Numbers numbers;
  char line[64];
  if (std::fgets(line, sizeof(line), file) != nullptr) {
    char* rest = nullptr;
    numbers.first = std::strtoll(line, &rest, 10);
    numbers.second = std::strtoll(rest, nullptr, 10);
  }
  std::fclose(file);
  return numbers;
}

int64_t OwnQuota(const char* root, const char* group, bool version2) {
  const auto read = [&](const char* mount, const char* name) {
    return ReadNumbers(OpenFile(root, mount, group, name));
  };
  const auto [quota, period] = version2
                                   ? read("/sys/fs/cgroup", "cpu.max")
                                   : Numbers{read("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us").first,
                                             read("/sys/fs/cgroup/cpu", "cpu.cfs_period_us").first};
  if (quota <= 0 || period <= 0) return 0;
  return std::min<int64_t>((quota - 1) / period + 1, INT_MAX);
}

int64_t OwnMemory(const char* root, const char* group, bool version2) {
  FILE* file = version2 ? OpenFile(root, "/sys/fs/cgroup", group, "memory.max")
                        : OpenFile(root, "/sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
  return std::max<int64_t>(ReadNumbers(file).first, 0);
}

template <class T>
T Tighter(T a, T b) {
  return a == 0 || b == 0 ? a + b : std::min(a, b);
}

bool Lists(char* controllers, const char* wanted) {
  while (const char* controller = strsep(&controllers, ",")) {
    if (std::strcmp(controller, wanted) == 0) return true;
  }
  return false;
}

// Of the limits that this process's cgroup and its ancestors have, where 0 is none.
int64_t TightestLimit(const char* root, const char* controller,
                      int64_t (*own)(const char* root, const char* group, bool version2)) {
  FILE* memberships = OpenFile(root, "/proc/self", "", "cgroup");
  if (memberships == nullptr) return 0;
  int64_t limit = 0;
  char line[PATH_MAX];
  while (std::fgets(line, sizeof(line), memberships) != nullptr) {
    // Each line is "id:controllers:path", with no controllers under version 2.
    char* rest = line;
    strsep(&rest, ":");
    char* controllers = strsep(&rest, ":");
    char* group = strsep(&rest, "\n");
    if (group == nullptr) continue;
    const bool version2 = *controllers == '\0';
    if (!version2 && !Lists(controllers, controller)) continue;
    // Walking up also finds a container's own group, which is mounted at the top.
    while (true) {
      limit = Tighter(limit, own(root, group, version2));
      char* last_slash = std::strrchr(group, '/');
      if (last_slash == nullptr) break;
      *last_slash = '\0';
    }
  }
  std::fclose(memberships);
  return limit;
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

int CgroupCores(const char* root) { return static_cast<int>(TightestLimit(root, "cpu", OwnQuota)); }

uint64_t UsableMemory(const char* root) {
  const int64_t machine = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return Tighter(machine > 0 ? machine : INT64_MAX, TightestLimit(root, "memory", OwnMemory));
}

int FastCoresAmong(uint32_t cores, const char* root) {
  int64_t capacities[kMaxMixedCores] = {};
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
  int64_t least = INT64_MAX;
  for (const int64_t capacity : capacities)
    least = capacity > 0 ? std::min(least, capacity) : least;
  const int64_t bar = least < std::ranges::max(capacities) / 5 * 3 ? least : 0;
  return static_cast<int>(std::ranges::count_if(capacities, [&](int64_t c) { return c > bar; }));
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
