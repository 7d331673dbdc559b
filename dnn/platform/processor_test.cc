#include "dnn/platform/processor.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "dnn/platform/memory.h"

namespace tiercel::platform {
namespace {

std::filesystem::path RootWith(const std::map<std::string, std::string>& files) {
  std::filesystem::path root = testing::TempDir() + "/system_root";
  std::filesystem::remove_all(root);
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  return root;
}

int CoresGiven(const std::map<std::string, std::string>& files) {
  return CgroupCores(RootWith(files).c_str());
}

int FastCoresGiven(const std::vector<int>& capacities, uint32_t allowed = 0xff) {
  std::map<std::string, std::string> files;
  for (size_t core = 0; core < capacities.size(); ++core) {
    files["sys/devices/system/cpu/cpu" + std::to_string(core) + "/cpu_capacity"] =
        std::to_string(capacities[core]) + "\n";
  }
  return FastCoresAmong(allowed, RootWith(files).c_str());
}

TEST(FastCores, LeavesOutOnlyTheSlowestKind) {
  EXPECT_EQ(FastCoresGiven({400, 400, 400, 400, 400, 400, 1024, 1024}), 2);
  EXPECT_EQ(FastCoresGiven({160, 160, 160, 160, 498, 498, 1024, 1024}), 4);
}

TEST(FastCores, KeepsCoresThatAreNearlyAsFast) {
  EXPECT_EQ(FastCoresGiven({790, 790, 790, 790, 790, 790, 1024, 1024}), 8);
  EXPECT_EQ(FastCoresGiven(std::vector(8, 1024)), 8);
}

TEST(FastCores, ComparesOnlyTheCoresThatAreAllowed) {
  const std::vector<int> capacities = {300, 300, 300, 300, 800, 800, 800, 1024};
  EXPECT_EQ(FastCoresGiven(capacities, 0x0f), 4);
  EXPECT_EQ(FastCoresGiven(capacities, 0x7f), 3);
}

TEST(FastCores, IsZeroUnlessEveryCoreIsRated) {
  EXPECT_EQ(FastCoresGiven({}), 0);
  EXPECT_EQ(FastCoresGiven({300, 1024}), 0);
}

TEST(CgroupCores, TakesTheTightestAncestorAndRoundsUp) {
  EXPECT_EQ(CoresGiven({{"proc/self/cgroup", "0::/a/b/c\n"},
                        {"sys/fs/cgroup/a/cpu.max", "250000 100000\n"},
                        {"sys/fs/cgroup/a/b/cpu.max", "800000 100000\n"},
                        {"sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n"}}),
            3);
}

TEST(CgroupCores, FindsAContainersVersionOneQuota) {
  EXPECT_EQ(CoresGiven({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            2);
}

TEST(UsableMemory, IsTheLeastOfTheMachinesAndOfEachAncestors) {
  const auto given = [](const std::map<std::string, std::string>& files) {
    return UsableMemory(RootWith(files).c_str());
  };
  EXPECT_EQ(given({{"proc/self/cgroup", "0::/a/b/c\n"},
                   {"sys/fs/cgroup/a/memory.max", "5000000\n"},
                   {"sys/fs/cgroup/a/b/memory.max", "8000000\n"},
                   {"sys/fs/cgroup/a/b/c/memory.max", "max\n"}}),
            5000000U);
  EXPECT_EQ(given({{"proc/self/cgroup", "5:cpu:/\n4:memory:/docker/1f\n"},
                   {"sys/fs/cgroup/memory/memory.limit_in_bytes", "7000000\n"}}),
            7000000U);
  EXPECT_EQ(given({{"proc/self/cgroup", "4:memory:/\n"},
                   {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"}}),
            given({}));
  EXPECT_LT(given({}), uint64_t{1} << 50);
}

TEST(CgroupCores, IsZeroWithoutAQuota) {
  EXPECT_EQ(CoresGiven({}), 0);
  EXPECT_EQ(CoresGiven({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/cpu.max", "max 100\n"}}),
            0);
  EXPECT_EQ(CoresGiven({{"proc/self/cgroup", "1:cpu:/\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"},
                        {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"}}),
            0);
}

TEST(UsableCores, FollowsTheAffinityMask) {
  const std::jthread confined([] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    ASSERT_EQ(sched_setaffinity(0, sizeof(mask), &mask), 0);
    EXPECT_EQ(UsableCores(), 1);
    EXPECT_EQ(FastCores(), 1);
  });
}

}  // namespace
}  // namespace tiercel::platform
