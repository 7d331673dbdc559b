#include "dnn/cpu/runtime/threads.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

namespace tiercel::cpu {
namespace {

// Waits, for at most half a minute, until `condition` holds.
bool Eventually(FunctionRef<bool()> condition) {
  for (int i = 0; i < 30'000 && !condition(); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return condition();
}

// Whether each task of a job can wait for all the others, which takes that many threads.
bool RunsTogether(int threads) {
  std::atomic<int> arrived = 0;
  std::atomic<bool> met = true;
  ParallelFor(threads, threads, [&](int64_t index, int slot) {
    ++arrived;
    if (!Eventually([&] { return arrived == threads; }) || slot != index) met = false;
  });
  return met;
}

// The scheduler's letter for each of the pool's threads: 'S' when asleep.
std::string WorkerStates() {
  std::string states;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string id, name, state;
    std::ifstream(task.path() / "stat") >> id >> name >> state;
    if (name == "(tiercel)") states += state;
  }
  return states;
}

bool CoversEachIndexOnce(int threads, int64_t count) {
  std::vector<std::atomic<int>> visits(count);
  std::vector<std::atomic<int>> users(threads);
  std::atomic<bool> slots_are_private = true;
  ParallelRanges({threads, 1}, count, [&](int64_t begin, int64_t end, int slot) {
    if (++users.at(slot) != 1) slots_are_private = false;
    for (int64_t i = begin; i < end; ++i) ++visits.at(i);
    --users[slot];
  });
  return slots_are_private && std::ranges::all_of(visits, [](const auto& n) { return n == 1; });
}

TEST(Threads, CoverEachIndexOnce) {
  const ThreadPoolClaim claim(5);
  for (int threads = 1; threads <= 7; ++threads) {
    for (const int64_t count : {0, 1, 2, 5, 41, 1000}) {
      EXPECT_TRUE(CoversEachIndexOnce(threads, count)) << threads << " threads, " << count;
    }
  }
}

TEST(Threads, ServeManyCallersAtOnce) {
  std::atomic<int> failures = 0;
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&] {
      for (int round = 0; round < 10; ++round) {
        const ThreadPoolClaim claim(3);
        for (int job = 0; job < 200; ++job) failures += CoversEachIndexOnce(3, job) ? 0 : 1;
      }
    });
  }
  callers.clear();
  EXPECT_EQ(failures, 0);
}

TEST(Threads, SleepWhenIdleWakeAgainAndEndWithTheLastClaim) {
  {
    const ThreadPoolClaim claim(3);
    ASSERT_TRUE(RunsTogether(3));
    EXPECT_TRUE(Eventually([] { return WorkerStates() == "SS"; })) << WorkerStates();
    EXPECT_TRUE(RunsTogether(3));
  }
  EXPECT_TRUE(Eventually([] { return WorkerStates().empty(); }));
}

TEST(Threads, WorkInAForkedChild) {
  const ThreadPoolClaim claim(3);
  ASSERT_TRUE(RunsTogether(3));
  const pid_t child = fork();
  if (child == 0) _exit(RunsTogether(3) ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(RunsTogether(3));
}

}  // namespace
}  // namespace tiercel::cpu
