#include "dnn/cpu/core_count.h"

#include <sched.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace tiercel::cpu {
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

}  // namespace tiercel::cpu
