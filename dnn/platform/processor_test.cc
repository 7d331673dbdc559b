#include "dnn/platform/processor.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <thread>

namespace tiercel::platform {
namespace {

int CoresGiven(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root = testing::TempDir() + "/cgroup_root";
  std::filesystem::remove_all(root);
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  }
  return CgroupCores(root.c_str());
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
  });
}

}  // namespace
}  // namespace tiercel::platform
